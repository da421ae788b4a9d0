"""GeoBUGS: distributions on maps of areas and on points in the plane."""

from pybugs.library.spatial import convolution, intrinsic, kriging, proper, walk  # noqa: F401
