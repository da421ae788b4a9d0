"""Several chains that move in step, in rounds short enough for a progress bar and for Ctrl-C.

The clock sets only the length of the rounds, which has no bearing on the draws.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pybugs.engine.recorder import Recorder
from pybugs.planning.chain import Chain
from pybugs.runs.threads import in_parallel, uninterrupted

if TYPE_CHECKING:
    from pybugs.planning import Sampler

ROUND_SECONDS = 0.15
FIRST_ROUND_NANOSECONDS = 2e7
Floats = NDArray[np.float64]
State = dict[str, NDArray[Any]]


def _sweep(chain: Chain, out: Floats, done: int, until: int, thin: int) -> None:
    """Take a chain from one count of sweeps to another. Draw k, from 0, is that of sweep (k + 1) * thin."""
    first, last = done // thin, until // thin
    if last > first and done % thin:
        chain.draw(out[:, first : first + 1], thin - done % thin)
        first += 1
        done = first * thin
    if last > first:
        chain.draw(out[:, first:last], thin)
        done = last * thin
    if until > done:
        chain.advance(until - done)


class Ensemble:
    """`sweeps` counts the iterations of each chain since the caller last set it to 0."""

    def __init__(
        self, sampler: Sampler, starts: Sequence[Floats], seeds: Sequence[np.random.SeedSequence], threads: int
    ) -> None:
        self.chains = [Chain(sampler, start, seed) for start, seed in zip(starts, seeds, strict=True)]
        self.threads, self._crew = threads, sampler.layout.crew
        self.sweeps = 0
        self._sweep_cost = sampler.cost
        self._turns = -(-len(self.chains) // threads)
        self._stride = 1

    def _in_parallel(self, take_turn: Callable[[int], None], chains: int) -> None:
        """Threads that have no chain of their own help with the tiles of a large model."""
        with self._crew.helping(chains, self.threads) if self._crew else nullcontext():
            in_parallel(take_turn, chains, self.threads)

    def watch(self, recorder: Recorder) -> None:
        for chain in self.chains:
            chain.watch(recorder)
        cost = self._turns * (self._sweep_cost + recorder.cost + 1)
        self._stride = max(1, int(FIRST_ROUND_NANOSECONDS / cost))

    def burn(self, iterations: int, brief: bool = False) -> Iterator[float]:
        """Tune and burn in, yielding the fraction done after each round."""
        burning = [chain.burn(iterations, brief) for chain in self.chains]
        fractions = [0.0] * len(burning)
        unfinished = list(range(len(burning)))
        finished = set()

        def take_turn(turn: int) -> None:
            index, deadline = unfinished[turn], time.perf_counter() + ROUND_SECONDS / self._turns
            for fraction in burning[index]:
                fractions[index] = fraction
                if time.perf_counter() > deadline:
                    return
            finished.add(index)

        while unfinished:
            with uninterrupted():
                self._in_parallel(take_turn, len(unfinished))
            unfinished[:] = [index for index in unfinished if index not in finished]
            yield sum(fractions) / len(fractions)

    def sample(self, out: Floats, until: int, thin: int) -> Iterator[None]:
        """Go on until `sweeps` reaches `until`, storing in `out[node, chain, draw]`. Yields after each round."""
        while self.sweeps < until:
            stride, began = min(self._stride, until - self.sweeps), time.perf_counter()
            self._round(out, self.sweeps + stride, thin)
            fitting = int(stride * ROUND_SECONDS / max(time.perf_counter() - began, 1e-6))
            self._stride = max(1, min(fitting, 8 * self._stride, 1 << 24))
            yield

    def _round(self, out: Floats, until: int, thin: int) -> None:
        def take_turn(index: int) -> None:
            _sweep(self.chains[index], out[:, index], self.sweeps, until, thin)

        with uninterrupted():
            self._in_parallel(take_turn, len(self.chains))
            self.sweeps = until

    def copy(self, chains: Sequence[Chain] = ()) -> Ensemble:
        """New chains that would go on as these do, or as its own."""
        chains = chains or self.chains
        starts, seeds = [chain.memory[chain.sampler.leaf_slots] for chain in chains], [np.random.SeedSequence(0)]
        other = Ensemble(chains[0].sampler, starts, seeds * len(chains), self.threads)
        other.restore([chain.state() for chain in chains])
        return other

    def walk(self, draws: int) -> Floats:
        """Go on without recording, and give the live leaves: (chains, draws, leaves)."""
        seen: list[list[Floats]] = [[] for _ in self.chains]
        stride = max(1, int(10 * FIRST_ROUND_NANOSECONDS / (self._turns * self._sweep_cost)))

        def take_turn(index: int) -> None:
            seen[index].append(self.chains[index].walk(min(stride, draws - stride * len(seen[index]))))

        for _ in range(0, draws, stride):
            with uninterrupted():
                self._in_parallel(take_turn, len(self.chains))
        return np.array([np.concatenate(own) for own in seen])

    def states(self) -> list[State]:
        return [chain.state() for chain in self.chains]

    def restore(self, states: Sequence[State]) -> None:
        with uninterrupted():
            for chain, state in zip(self.chains, states, strict=True):
                chain.restore(state)
