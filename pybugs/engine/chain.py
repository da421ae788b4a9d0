"""One Markov chain: its memory, its burn-in and its draws. No decision here depends on the clock."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pybugs.engine.instructions import Tape
from pybugs.engine.layout import TUNING
from pybugs.engine.recorder import PHASE, Recorder, store_draws, trace
from pybugs.moves.mixture import Mixture
from pybugs.moves.move import Window
from pybugs.native.jit import address_of
from pybugs.native.random import STATE_SIZE, seed_memory

if TYPE_CHECKING:
    from pybugs.moves.sampler import Sampler

CHUNK_COST = 2e7  # nanoseconds between returns to Python
MOST_TRACED = 4_000_000
# The windows of a first burn-in, and of a short or later one, as shares. The last refits nothing.
FIRST_WINDOWS = (0.01, 0.02, 0.03, 0.04, 0.06, 0.09, 0.15, 0.2, 0.3, 0.1)
FEW_WINDOWS = (0.1, 0.25, 0.5, 0.15)


def _tuning_sweeps(asked: int, sampler: "Sampler") -> int:
    """Cheap models tune for longer than asked, since that costs milliseconds and their draws mix better for it."""
    one_of_many = bool(sampler.posterior.held)
    return int(
        max(
            asked,
            20,
            min(500 if one_of_many else 1000, 2e8 / sampler.cost),
            0 if one_of_many else min(6000, 4e6 / sampler.cost),
        )
    )


class Chain:
    def __init__(self, sampler: "Sampler", start: NDArray[np.float64], seed: np.random.SeedSequence) -> None:
        self.sampler = sampler
        self.memory = sampler.layout.new_memory()
        own_seed, recorder_seed = (np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, k)) for k in (0, 1))
        seed_memory(self.memory, own_seed)
        self.memory[sampler.leaf_slots] = sampler.inside(start)
        sampler.setup(self.memory)
        self._recorder: Recorder | None = None
        self._recording = np.zeros(PHASE + 1)
        seed_memory(self._recording, recorder_seed)
        self._burnt = False
        self.take_jumps(None)

    def take_jumps(self, mixture: Mixture | None) -> None:
        """From now on, except while tuning, follow each sweep by jumps among the parts of this mixture."""
        self.mixture, self._sweep = mixture, self.sampler.sweep
        if mixture is not None:
            self._sweep += self.sampler.jumps(mixture)

    def move_to(self, state: NDArray[np.float64]) -> None:
        """Give the live leaves these values."""
        self.memory[self.sampler.glimpses.slots] = state
        self.memory[self.sampler.remembered] = 0

    def take_over(self, other: "Chain") -> None:
        """Stand where another chain does, and tuned as it is, but keep to one's own random stream."""
        self.memory[STATE_SIZE:], self._burnt = other.memory[STATE_SIZE:], True

    def walk(self, draws: int, thin: int = 1) -> NDArray[np.float64]:
        """Go on without recording, and give a row of the live leaves for each draw."""
        slots = self.sampler.glimpses.slots
        seen = np.empty((draws, slots.size))
        trace(self.memory, self._sweep.words, thin, slots.size, slots, draws, seen)
        return seen

    def _chunks(self, count: int, sweeps_each: int = 1) -> Iterator[tuple[int, int]]:
        size = max(1, int(CHUNK_COST / (self.sampler.cost * sweeps_each)))
        return ((first, min(first + size, count)) for first in range(0, count, size))

    def burn(self, iterations: int, brief: bool = False) -> Iterator[float]:
        """Tune the moves and burn in, yielding the share done. The moves are then fixed until the next call.

        Unless it is to be `brief`, a cheap model's first burn-in is longer than asked.
        """
        learners, first_time = self.sampler.learners, not self._burnt
        self._burnt = True
        if not learners:
            for first, last in self._chunks(iterations):
                self.advance(last - first)
                yield last / iterations
            return
        total = _tuning_sweeps(iterations, self.sampler) if first_time and not brief else iterations
        shares, done = FIRST_WINDOWS if first_time and total >= 200 else FEW_WINDOWS, 0.0
        slots = np.concatenate([move.traced for move in learners])
        splits = np.cumsum([move.traced.size for move in learners])[:-1]
        try:
            with np.errstate(all="ignore"):
                for move in learners if first_time else ():
                    move.begin(self.memory)
            for number, share in enumerate(shares if total else ()):
                remaining = len(shares) - 1 - number
                self.memory[TUNING] = min(1.0, 0.1 + 0.15 * remaining)
                sweeps = max(2, int(np.ceil(share * total)))
                thin = -(-sweeps // max(16, min(4000, MOST_TRACED // max(slots.size, 1))))
                seen = np.empty((-(-sweeps // thin), slots.size))
                for first, last in self._chunks(len(seen), thin):
                    trace(
                        self.memory, self.sampler.sweep.words, thin, slots.size, slots, last - first, seen[first:last]
                    )
                    yield min(done + share * last / len(seen), 1.0)
                done += share
                window = Window(len(seen) * thin, remaining, self.sampler.cost)
                with np.errstate(all="ignore"):
                    for move, own in zip(learners, np.split(seen, splits, axis=1), strict=True):
                        move.learn(self.memory, own, window)
        finally:
            self.memory[TUNING] = 0

    def advance(self, iterations: int) -> None:
        self._sweep(self.memory, iterations)

    def _memory_for(self, recorder: Recorder) -> NDArray[np.float64]:
        memory = recorder.layout.new_memory()
        memory[:STATE_SIZE] = self._recording[:STATE_SIZE]
        # The stream may stand at the start of a batch that has been partly used.
        memory[:1].view(np.uint64)[0] ^= np.uint64(0x9E3779B97F4A7C15)
        Tape.joining(*recorder.layout.setup)(memory)
        return memory

    def _store(self, r: Recorder, memory: NDArray[np.float64], out: NDArray[np.float64], thin: int) -> None:
        if out.dtype != np.float64 or len(out) != r.size or (out.size > len(out) and out.strides[1] != out.itemsize):
            raise ValueError("draws need a contiguous float64 row for each node")
        store_draws(
            self.memory,
            self._sweep.words,
            thin,
            self.sampler.glimpses.album,
            memory,
            r.plan,
            out.shape[1],
            address_of(out),
            out.strides[0] // 8,
        )

    def watch(self, recorder: Recorder) -> None:
        self._recorder, self._recording = recorder, self._memory_for(recorder)

    def draw(self, out: NDArray[np.float64], thin: int = 1) -> None:
        """Fill `out[node, draw]` with the watched nodes."""
        assert self._recorder
        self._store(self._recorder, self._recording, out, thin)

    def position(self) -> NDArray[np.float64]:
        """The values of the posterior's leaves. Those that the sweep integrates out are drawn afresh."""
        recorder = self.sampler.recorder(self.sampler.posterior.leaves)
        out = np.empty((recorder.size, 1))
        self._store(recorder, self._memory_for(recorder), out, 0)
        return out[:, 0]

    def state(self) -> dict[str, np.ndarray]:
        state = {"memory": self.memory.copy(), "recording": self._recording[: PHASE + 1].copy()}
        return state if self.mixture is None else state | self.mixture._asdict()

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Only for a state from a sampler with the same signature."""
        self.memory[:] = state["memory"]
        self._recording[: PHASE + 1] = state["recording"]
        self._burnt = True
        self.take_jumps(Mixture(*(state[name] for name in Mixture._fields)) if "means" in state else None)
