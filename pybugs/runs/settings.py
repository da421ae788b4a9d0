"""What a run is asked to do, checked once and with the defaults filled in."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pybugs.errors import UsageError

DEFAULT_BURNIN = 1000
PRIOR_DRAWS = 4000
MOST_CHAINS = 1000
MOST_ITERATIONS = 10**15


def whole(name: str, value: Any, least: int, most: int | None = MOST_ITERATIONS) -> int:
    """A count that the user gave. `1e5` is as good as `100000`."""
    is_whole = isinstance(value, numbers.Integral) or (
        isinstance(value, numbers.Real) and math.isfinite(value) and value == math.floor(value)
    )
    if isinstance(value, bool) or not is_whole or value < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if most is not None and value > most:
        raise UsageError(f"{name} can be at most {most:,}, not {value!r}")
    return int(value)


def seed_or_new(seed: Any) -> int:
    return int.from_bytes(os.urandom(4)) if seed is None else whole("the seed", seed, 0, None)


@dataclass(frozen=True)
class Settings:
    """Everything that decides the draws. `iterations` and `burnin` are None where the run is left to choose."""

    chains: int
    seed: int
    iterations: int | None = None
    burnin: int | None = None
    thin: int = 1
    monitor: list[str] = field(default_factory=list)
    sampler: dict[str, str] = field(default_factory=dict)
    until_precise: float | None = None
    max_iterations: int | None = None
    keep_unknowns: bool = False

    def __post_init__(self) -> None:
        self._settle("chains", whole("the number of chains", self.chains, 1, MOST_CHAINS))
        self._settle("thin", whole("thin", self.thin, 1))
        if self.burnin is not None:
            self._settle("burnin", whole("the burn-in", self.burnin, 0))
        if self.max_iterations is not None:
            self._settle("max_iterations", whole("the cap on iterations", self.max_iterations, 100 * self.thin))
        if self.iterations is not None:
            self._settle("iterations", self._fixed_length())
        if not isinstance(self.sampler, Mapping):
            raise UsageError('sampler maps names to kinds of update, as in {"beta": "slice"}')
        self._settle("sampler", dict(self.sampler))
        if self.until_precise is not None:
            if not (isinstance(self.until_precise, numbers.Real) and 0 < self.until_precise < 1):
                advice = "It is the Monte Carlo error allowed, beside the posterior's spread. 0.05 is usual."
                raise UsageError(f"the precision must lie between 0 and 1, not {self.until_precise!r}", advice=advice)
            self._settle("until_precise", float(self.until_precise))

    def _settle(self, name: str, checked: object) -> None:
        object.__setattr__(self, name, checked)

    def _fixed_length(self) -> int:
        iterations = whole("the number of iterations", self.iterations, 1)
        if iterations < self.thin:
            advice = "Iterations are counted before thinning: run more, or thin less."
            raise UsageError(f"{iterations} iterations thinned by {self.thin} leave no draws", advice=advice)
        if self.until_precise is not None or self.max_iterations is not None:
            advice = "Give the number of iterations alone, or leave it out and let the run choose."
            raise UsageError("a run of fixed length takes no stopping rule and no cap", advice=advice)
        return iterations
