"""The forward algorithm: the probability of what was observed, summed over the paths of a hidden Markov chain."""

import numpy as np

from pybugs.algebra import Expr, concatenate, log, lookup, stack, where
from pybugs.library.draws import Random
from pybugs.library.matrices import matmul

STRIDE = 6  # steps between rescalings, which prevent underflow
LONG, MOST_HALVINGS = 64, 5


def _at(moves: Expr, step: int) -> Expr:
    return moves[:, min(step, moves.shape[1] - 1)]


def _paired(steps: Expr) -> tuple[Expr, Expr]:
    """Half as many matrices, which are products of neighbours, and the log of the factor that was taken out."""
    lanes, count, states, _ = steps.shape
    first, second = (steps[:, k : count - count % 2 : 2].reshape(-1, states, states) for k in (0, 1))
    products = matmul(first, second).reshape(lanes, -1, states, states)
    sizes = products.sum().sum()
    scaled = products * (1 / sizes)[..., None, None]
    return concatenate([scaled, steps[:, -1:]], 1) if count % 2 else scaled, log(sizes).sum()


def log_probability(first: Expr, moves: Expr, evidence: Expr) -> Expr:
    """`first` is (lanes, states), `moves` (lanes, steps or 1, from, to), and `evidence` (lanes, times, states)."""
    weights, logs, times = first * evidence[:, 0], Expr(0.0), evidence.shape[1]
    if times > LONG:  # then each call would do too little, and the graph would be too deep
        steps = moves[:, : times - 1] * evidence[:, 1:, None]
        for _ in range(min((times // LONG).bit_length(), MOST_HALVINGS)):
            steps, factor = _paired(steps)
            logs = logs + factor
        moves, evidence = steps, Expr(np.ones((1, steps.shape[1] + 1, 1)))
    for step in range(evidence.shape[1] - 1):
        # Where the state is certain the chain starts afresh, so records share each stretch that they have in common.
        possible = weights.known() != 0
        certain = possible.sum(1) == 1
        scale = where(certain | (step % STRIDE == STRIDE - 1), weights.sum(), 1.0)
        weights, logs = where(certain[:, None], possible, weights * (1 / scale)[:, None]), logs + log(scale)
        weights = (weights[:, :, None] * _at(moves, step)).sum(1) * evidence[:, step + 1]
    return logs + log(weights.sum())


def draw_path(rng: Random, first: Expr, moves: Expr) -> Expr:
    """States, counted from 1, for the first two axes of the generator's shape."""
    each = rng.shaped(rng.shape[0])
    path = [each.categorical(first)]
    for step in range(rng.shape[1] - 1):
        path.append(each.categorical(lookup(path[-1][:, None], _at(moves, step).swapaxes(1, 2))))
    return stack(path)


def two_states(to_first: Expr, from_second: Expr | float) -> Expr:
    """The moves of a chain, from the chances that the next state is the first, given each present one."""
    chances = stack([to_first, from_second])
    return stack([chances, 1 - chances])
