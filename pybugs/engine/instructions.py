"""The loop that runs a tape, and the instructions that move values.

A tape is an int64 array of instructions, ended by 0. Each is a kernel's address, its own length, and its words.
"""

from typing import Any

import numpy as np

from pybugs.native.jit import Floats, Ints, Kernel, Longs, Memory, Own, inline, jump, kernel, to_words


class _Words(np.ndarray):
    """They keep what they point into, so that a move which holds only a tape's words holds enough."""

    kept: tuple[object, ...]


class Tape:
    """Instructions, with the arrays that they point into and a rough cost in nanoseconds."""

    def __init__(self, words: Any = (), kept: tuple[object, ...] = (), cost: float = 0.0) -> None:
        self.words = _Words(len(words) + 1, np.int64)
        self.words[:-1], self.words[-1], self.words.kept = words, 0, kept
        self.kept, self.cost = kept, cost

    @classmethod
    def calling(cls, kernel: Kernel, *arguments: Any, kept: tuple[object, ...] = (), cost: float = 0.0) -> "Tape":
        """One instruction. Pass None for the kernel's `Memory`."""
        arrays = list(kept)
        words = to_words(kernel.kinds, list(arguments), arrays)
        return cls([kernel.address, len(words) + 2, *words], tuple(arrays), cost)

    @classmethod
    def joining(cls, *tapes: "Tape") -> "Tape":
        words = np.concatenate([tape.words[:-1] for tape in tapes]) if tapes else ()
        return cls(words, tuple(tape.kept for tape in tapes), sum(tape.cost for tape in tapes))

    def __add__(self, other: "Tape") -> "Tape":
        return Tape.joining(self, other)

    def __call__(self, memory: np.ndarray, times: int = 1) -> None:
        repeat(memory, times, self.words)


@inline
def run(v: Floats, tape: Longs) -> None:
    while tape[0]:
        jump(tape[0], v, tape + 2)
        tape = tape + tape[1]


@kernel
def repeat(v: Memory, times: int, tape: Longs) -> int:
    for _ in range(times):
        run(v, tape)
    return 0


@kernel
def copy(v: Memory, count: int, pairs: Ints) -> int:
    """Pairs are a target and a source."""
    for k in range(count):
        v[pairs[2 * k]] = v[pairs[2 * k + 1]]
    return 0


@kernel
def copy_stretches(v: Memory, count: int, stretches: Ints) -> int:
    """Each is a target, a source, a length, and whether the source moves on with the target or stays."""
    for stretch in range(count):
        own = stretches + 4 * stretch
        target, source, size = v + own[0], v + own[1], own[2]
        if own[3]:
            for k in range(size):
                target[k] = source[k]
        else:
            value = source[0]
            for k in range(size):
                target[k] = value
    return 0


@kernel
def copy_block(count: int, target: Own, source: Own) -> int:
    for k in range(count):
        target[k] = source[k]
    return 0


@kernel
def at_rate(v: Memory, pace: Own, tape: Longs) -> int:
    """Run a tape pace[0] times a call on average. pace[1] carries the fraction over."""
    pace[1] += pace[0]
    while pace[1] >= 1.0:
        pace[1] -= 1.0
        run(v, tape)
    return 0
