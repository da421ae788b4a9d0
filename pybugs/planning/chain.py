"""One Markov chain: its memory, its burn-in and its draws. No decision here depends on the clock."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pybugs.engine.instructions import Tape
from pybugs.engine.layout import TUNING
from pybugs.engine.recorder import PHASE, Recorder, store_draws, trace
from pybugs.moves.mixture import Mixture
from pybugs.moves.tuning.phases import FIRST_SCHEDULE, SHORT_SCHEDULE, SHORTEST_FIRST, Phase, Schedule, Window
from pybugs.native.jit import address_of
from pybugs.native.random import STATE_SIZE, seed_memory
from pybugs.planning.sampler import Sampler

CHUNK_COST = 2e7  # nanoseconds between returns to Python
MOST_TRACED, FEWEST_ROWS, MOST_ROWS = 4_000_000, 16, 4000
# A first burn-in tunes for at least some sweeps, and for more within each of two allowances of nanoseconds.
FEWEST_TUNING, USUAL_TUNING, LONGEST_TUNING = 20, 1000, 6000
USUAL_ALLOWANCE, SMALL_ALLOWANCE = 2e8, 4e6


def _tuning_sweeps(asked: int, sampler: Sampler) -> int:
    """Cheap models tune for longer than asked, since that costs milliseconds and their draws mix better for it."""
    if sampler.posterior.held:  # one of a batch's many fits
        return int(max(asked, FEWEST_TUNING, min(USUAL_TUNING // 2, USUAL_ALLOWANCE / sampler.cost)))
    usual, longer = (
        min(USUAL_TUNING, USUAL_ALLOWANCE / sampler.cost),
        min(LONGEST_TUNING, SMALL_ALLOWANCE / sampler.cost),
    )
    return int(max(asked, FEWEST_TUNING, usual, longer))


class Chain:
    def __init__(self, sampler: Sampler, start: NDArray[np.float64], seed: np.random.SeedSequence) -> None:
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
        self.recent, self.recent_thin = np.empty((0, 0)), 1  # the watched leaves, late in the last burn-in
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

    def chunks(self, count: int, sweeps_each: int = 1) -> Iterator[tuple[int, int]]:
        size = max(1, int(CHUNK_COST / (self.sampler.cost * sweeps_each)))
        return ((first, min(first + size, count)) for first in range(0, count, size))

    def burn(self, iterations: int, brief: bool = False) -> Iterator[float]:
        """Tune the moves and burn in, yielding the share done. The moves are then fixed until the next call.

        Unless it is to be `brief`, a cheap model's first burn-in is longer than asked.
        """
        first_time, self._burnt = not self._burnt, True
        total = (
            _tuning_sweeps(iterations, self.sampler) if first_time and not brief and self.sampler.adapts else iterations
        )
        try:
            with np.errstate(all="ignore"):
                for tuner in self.sampler.tuners if first_time else ():
                    tuner.begin(self.memory)
            done, self.recent = 0.0, self.recent[:0]
            for phase, share, gain in self._schedule(total, first_time):
                self.memory[TUNING] = gain
                for part in self._window(phase, max(2, math.ceil(share * total)) if self.sampler.adapts else total):
                    yield min(done + share * part, 1.0)
                done += share
        finally:
            self.memory[TUNING] = 0

    def _schedule(self, sweeps: int, first_time: bool) -> Schedule:
        if not sweeps:
            return ()
        if not self.sampler.adapts:
            return ((Phase.LAST_FIT, 1.0, 0.0),)
        return FIRST_SCHEDULE if first_time and sweeps >= SHORTEST_FIRST else SHORT_SCHEDULE

    def _window(self, phase: Phase, sweeps: int) -> Iterator[float]:
        """Sweep, yielding the share done, and let the tuners learn from it."""
        tuners, watched = self.sampler.tuners, self.sampler.watched_slots
        slots = np.concatenate(
            [*(tuner.traced for tuner in tuners), watched[: watched.size * (phase == Phase.LAST_FIT)]]
        )
        most = max(FEWEST_ROWS, min(MOST_ROWS, MOST_TRACED // max(slots.size, 1)))
        thin = -(-sweeps // most) if self.sampler.adapts else 1
        # Without tuning, only the end is of interest.
        for first, last in self.chunks(0 if self.sampler.adapts else sweeps - min(sweeps // 2, most)):
            self.advance(last - first)
            yield last / sweeps
        seen = np.empty((-(-sweeps // thin) if self.sampler.adapts else min(sweeps // 2, most), slots.size))
        for first, last in self.chunks(len(seen), thin):
            trace(self.memory, self.sampler.sweep.words, thin, slots.size, slots, last - first, seen[first:last])
            yield 1 - (len(seen) - last) * thin / (sweeps + thin)
        window = Window(len(seen) * thin, phase, self.sampler.cost, thrifty=bool(self.sampler.posterior.held))
        if phase == Phase.LAST_FIT:
            self.recent, self.recent_thin = seen[:, slots.size - watched.size :].copy(), thin
        with np.errstate(all="ignore"):
            for tuner in tuners:
                tuner.learn(self.memory, seen[:, : tuner.traced.size], window)
                seen = seen[:, tuner.traced.size :]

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
