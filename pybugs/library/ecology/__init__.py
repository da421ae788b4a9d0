"""The likelihoods of nimbleEcology, in which the hidden states are already summed out."""

from pybugs.library.ecology import abundance, capture, markov, occupancy  # noqa: F401
