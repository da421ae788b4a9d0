"""Every distribution and function of the language, each defined once."""

from pybugs.library import (  # noqa: F401
    categories,
    continuous,
    covariances,
    discrete,
    ecology,
    extremes,
    mixtures,
    multivariate,
    observable,
    pareto,
    partitions,
    polygons,
    reliability,
    rfunctions,
    series,
    spatial,
    stable,
    wiener,
    zipf,
)
from pybugs.library.distribution import Distribution
from pybugs.library.extending import distribution as define_distribution
from pybugs.library.extending import function as define_function
from pybugs.library.function import Function
from pybugs.library.registry import DISTRIBUTIONS, find_distribution, find_function, find_link

__all__ = [
    "DISTRIBUTIONS",
    "Distribution",
    "Function",
    "define_distribution",
    "define_function",
    "find_distribution",
    "find_function",
    "find_link",
]
