"""Random numbers for kernels. The generator is SFC64, and its state is the first words of a chain's memory."""

import math

import numpy as np

from pybugs.native.jit import (
    Memory,
    as_longs,
    inline,
    routine,
    shift_right,
    wrapping_add,
    wrapping_multiply,
)
from pybugs.native.maths import exp, log

STATE_SIZE = 4
LAYERS = 256
NORMAL_TAIL, EXPONENTIAL_TAIL = 3.6541528853610088, 7.69711747013105


def seed_memory(memory: np.ndarray, seed: np.random.SeedSequence) -> None:
    memory[:STATE_SIZE].view(np.uint64)[:] = np.random.SFC64(seed).state["state"]["state"]


def _ziggurat(tail: float, power: int, beyond: float) -> tuple[np.ndarray, np.ndarray]:
    """Widths and heights of equal-area layers under exp(-x^power / power) (Marsaglia and Tsang 2000)."""
    height = math.exp(-(tail**power) / power)
    area = tail * height + beyond
    widths, heights = [area / height, tail], [0.0, height]
    for _ in range(LAYERS - 2):
        heights.append(heights[-1] + area / widths[-1])
        widths.append((-power * math.log(heights[-1])) ** (1 / power))
    return np.array([*widths, 0.0]), np.array([*heights, 1.0])


NORMAL_WIDTH, NORMAL_HEIGHT = _ziggurat(NORMAL_TAIL, 2, math.sqrt(math.pi / 2) * math.erfc(NORMAL_TAIL / 2**0.5))
EXPONENTIAL_WIDTH, EXPONENTIAL_HEIGHT = _ziggurat(EXPONENTIAL_TAIL, 1, math.exp(-EXPONENTIAL_TAIL))


@inline
def next_bits(v: Memory) -> int:
    state = as_longs(v)
    a, b, c, counter = state[0], state[1], state[2], state[3]
    result = wrapping_add(wrapping_add(a, b), counter)
    state[0] = b ^ shift_right(b, 11)
    state[1] = wrapping_multiply(c, 9)
    state[2] = wrapping_add((c << 24) | shift_right(c, 40), result)
    state[3] = counter + 1
    return result


@inline
def uniform(v: Memory) -> float:
    """Strictly between 0 and 1."""
    return (shift_right(next_bits(v), 12) + 0.5) * 2.0**-52


@routine
def _normal_outside_core(v: Memory, layer: int, x: float) -> float:
    while True:
        if layer == 0:
            while True:
                excess = -log(uniform(v)) / NORMAL_TAIL
                if -2.0 * log(uniform(v)) > excess * excess:
                    return math.copysign(NORMAL_TAIL + excess, x)
        below = NORMAL_HEIGHT[layer]
        if below + uniform(v) * (NORMAL_HEIGHT[layer + 1] - below) < exp(-0.5 * x * x):
            return x
        bits = next_bits(v)
        layer = bits & (LAYERS - 1)
        x = (bits >> 11) * 2.0**-52 * NORMAL_WIDTH[layer]
        if abs(x) < NORMAL_WIDTH[layer + 1]:
            return x


@inline
def normal(v: Memory) -> float:
    bits = next_bits(v)
    layer = bits & (LAYERS - 1)
    x = (bits >> 11) * 2.0**-52 * NORMAL_WIDTH[layer]
    return x if abs(x) < NORMAL_WIDTH[layer + 1] else _normal_outside_core(v, layer, x)


@routine
def exponential(v: Memory) -> float:
    while True:
        bits = next_bits(v)
        layer = bits & (LAYERS - 1)
        x = (shift_right(bits, 12) + 0.5) * 2.0**-52 * EXPONENTIAL_WIDTH[layer]
        if x < EXPONENTIAL_WIDTH[layer + 1]:
            return x
        if layer == 0:
            return EXPONENTIAL_TAIL - log(uniform(v))
        below = EXPONENTIAL_HEIGHT[layer]
        if below + uniform(v) * (EXPONENTIAL_HEIGHT[layer + 1] - below) < exp(-x):
            return x


@routine
def _gamma_above_one(v: Memory, shape: float) -> float:
    """Marsaglia and Tsang's squeeze."""
    d = shape - 1.0 / 3.0
    c = 1.0 / math.sqrt(9.0 * d)
    while True:
        x = normal(v)
        t = 1.0 + c * x
        if t > 0.0:
            cube, square, u = t * t * t, x * x, uniform(v)
            if u < 1.0 - 0.0331 * square * square or log(u) < 0.5 * square + d * (1.0 - cube + log(cube)):
                return d * cube


@inline
def gamma(v: Memory, shape: float) -> float:
    """Rate 1."""
    if not 0.0 < shape < math.inf:
        return 0.0 if shape == 0.0 else math.nan
    return (
        _gamma_above_one(v, shape) if shape >= 1.0 else _gamma_above_one(v, shape + 1.0) * exp(-exponential(v) / shape)
    )


@inline
def log_gamma(v: Memory, shape: float) -> float:
    """The log of a gamma draw, which stays finite for shapes so small that the draw itself underflows."""
    if not 0.0 < shape < math.inf:
        return -math.inf if shape == 0.0 else math.nan
    if shape >= 1.0:
        return log(_gamma_above_one(v, shape))
    return log(_gamma_above_one(v, shape + 1.0)) - exponential(v) / shape


@routine
def draw_on_slope(v: Memory, slope: float, lo: float, hi: float) -> float:
    """From exp(slope x) on [lo, hi]. The result is not finite if that has no integral."""
    if abs(slope) * (hi - lo) < 1e-100 or slope == 0.0:
        return lo + uniform(v) * (hi - lo)
    fall = math.log1p(uniform(v) * math.expm1(-abs(slope) * (hi - lo)))
    return (hi if slope > 0.0 else lo) + fall / slope
