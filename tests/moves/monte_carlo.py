"""Comparisons in units of Monte Carlo error."""

import numpy as np

LIMIT = 4.5


def error_of(draws):
    """The standard error of the mean of one chain, from 100 batches."""
    batches = draws[: draws.size // 100 * 100].reshape(100, -1).mean(1)
    return batches.std(ddof=1) / 10


def misses(draws, mean, sd):
    """How many errors the first two moments lie from their exact values."""
    draws = np.ravel(draws)
    squares = np.square(draws - mean)
    assert error_of(draws) < 0.05 * sd, "the chain mixes too slowly for the test to notice a fault"
    return max(abs(draws.mean() - mean) / error_of(draws), abs(squares.mean() - sd**2) / error_of(squares))


def moments(values, log_weights):
    weights = np.exp(log_weights - np.max(log_weights))
    values = np.broadcast_to(values, weights.shape)
    mean = np.average(values, weights=weights)
    return mean, np.sqrt(np.average(np.square(values - mean), weights=weights))


def grid_moments(rows, columns, weights):
    """The moments of the two nodes whose values label a table of weights."""
    with np.errstate(divide="ignore"):
        logs = np.log(weights)
    return moments(rows[:, None], logs), moments(columns, logs)
