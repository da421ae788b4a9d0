"""The kernels of a particle filter. Each node has a block of memory, with one value for each particle.

A filter is a tape whose instructions all take the number of particles first. That is set as it runs.
"""

import math

from pybugs.native.jit import (
    Floats,
    Ints,
    Longs,
    Memory,
    Own,
    choose,
    fma,
    inline,
    jump,
    kernel,
    local_floats,
    local_ints,
    local_longs,
)
from pybugs.native.maths import exp, log
from pybugs.native.random import exponential, uniform

MOST = 1024  # particles, and the size of a block
MOST_WORDS = 16
# A filter's state: the number of particles, whether the first keeps to the present path, and the log of its estimate.
COUNT, CONDITIONAL, ESTIMATE, LOG_WEIGHTS = range(4)


@kernel
def fill(count: int, out: Own, source: Own) -> int:
    value = source[0]
    for k in range(count):
        out[k] = value
    return 0


@kernel
def combine(v: Memory, count: int, out: Own, size: int, blocks: Ints, weights: Floats) -> int:
    for k in range(count):
        out[k] = 0.0
    for j in range(size):
        block, weight = v + blocks[j], weights[j]
        for k in range(count):
            out[k] += weight * block[k]
    return 0


@kernel
def settle(count: int, out: Own, drawn: Own, present: Own, lo: float, hi: float, state: Own) -> int:
    """A draw beyond its leaf's limits is not kept, and ends its particle."""
    logs = state + LOG_WEIGHTS
    drawn[0] = present[0] if state[CONDITIONAL] else drawn[0]
    for k in range(count):
        inside = (lo <= drawn[k]) & (drawn[k] <= hi)
        out[k], logs[k] = choose(inside, drawn[k], present[0]), choose(inside, logs[k], -math.inf)
    return 0


@inline
def _weights(count: int, logs: Floats, weights: Floats) -> tuple[float, float, float]:
    """Their total, their effective number, and the log of their mean."""
    peak, total, squares = -math.inf, 0.0, 0.0
    for k in range(count):
        peak = max(peak, logs[k])
    for k in range(count):
        weights[k] = choose(logs[k] > -math.inf, exp(logs[k] - peak), 0.0)
    for k in range(count):
        total, squares = total + weights[k], fma(weights[k], weights[k], squares)
    return total, total * total / squares, peak + log(total / count)


@kernel
def weigh(v: Memory, count: int, terms: Own, paths: Own, length: int, state: Own) -> int:
    """Resamples the first `length` leaves if the weights are uneven. Returns whether every particle has ended."""
    logs, weights, spare, parents = state + LOG_WEIGHTS, local_floats(MOST), local_floats(MOST), local_ints(MOST)
    for k in range(count):
        logs[k] = choose(abs(terms[k]) < math.inf, logs[k] + terms[k], -math.inf)
    total, effective, log_mean = _weights(count, logs, weights)
    if not total > 0.0:
        return 1
    if 2.0 * effective > count:
        return 0
    # Sorted uniforms, from the gaps between them.
    first, reached = int(state[CONDITIONAL]), 0.0
    for k in range(first, count):
        reached += exponential(v)
        spare[k] = reached
    scale, parent, running = total / (reached + exponential(v)), 0, weights[0]
    parents[0] = 0
    for k in range(first, count):
        while running < spare[k] * scale and parent < count - 1:
            parent += 1
            running += weights[parent]
        parents[k] = parent
    for leaf in range(length):
        block = paths + leaf * MOST
        for k in range(count):
            spare[k] = block[parents[k]]
        for k in range(count):
            block[k] = spare[k]
    for k in range(count):
        logs[k] = 0.0
    state[ESTIMATE] += log_mean
    return 0


@kernel
def run_filter(
    v: Memory, tape: Longs, conditional: int, state: Own, others: Own, paths: Own, length: int, path: Own
) -> int:
    """Leaves the estimate, with the other terms added, and one particle's path."""
    count, logs, words, weights = int(state[COUNT]), state + LOG_WEIGHTS, local_longs(MOST_WORDS), local_floats(MOST)
    state[CONDITIONAL], state[ESTIMATE] = conditional, others[0]
    for k in range(count):
        logs[k] = 0.0
    ended = not others[0] > -math.inf
    while tape[0] and not ended:
        words[0] = count
        for k in range(3, tape[1]):
            words[k - 2] = tape[k]
        ended = jump(tape[0], v, words) != 0
        tape = tape + tape[1]
    total, _, log_mean = _weights(count, logs, weights)
    if ended or not total > 0.0:
        state[ESTIMATE] = -math.inf
        return 0
    state[ESTIMATE] += log_mean
    target, chosen = uniform(v) * total, 0
    while chosen < count - 1 and target > weights[chosen]:
        target -= weights[chosen]
        chosen += 1
    for leaf in range(length):
        path[leaf] = paths[leaf * MOST + chosen]
    return 0
