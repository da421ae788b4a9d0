"""From a posterior to chains: a plan made by matchers, its compiled sweep, and auditions of other plans."""

from pybugs.planning.sampler import Sampler

__all__ = ["Sampler"]
