"""A compiled model's run, with the monitors that a BUGS script sets on it."""

from __future__ import annotations

from typing import Self

import numpy as np

from pybugs.algebra import store
from pybugs.errors import ReadError
from pybugs.posterior.likelihood import DEVIANCE
from pybugs.runs.checkpoint import Checkpoint, reading
from pybugs.runs.monitors import Positions
from pybugs.runs.steering import SteeredRun
from pybugs.scripts.record import Monitored


class Fit:
    def __init__(self, run: SteeredRun) -> None:
        self.run = run
        dag = run.model.dag
        shapes = {DEVIANCE: ()} | {name: values.shape for name, values in dag.data.items()}
        shapes |= {name: variable.nodes.shape for name, variable in dag.variables.items()}
        self.record = Monitored(shapes, run)

    def worth_monitoring(self, node: str) -> dict[str, Positions]:
        """Without data and constants such as `d[1] <- 0`. BUGS leaves them out, and R code counts on that.

        Constants inside the block that the others span are kept, since R's wrappers scramble an array with holes.
        """
        ((name, positions),) = self.run.elements(node).items()
        variable = self.run.model.dag.variables.get(name)
        if variable is None or positions.size == 1:
            return {name: positions}
        varies = self.run.model.dag.graph.op[variable.nodes.reshape(-1)[positions]] != store.CONSTANT
        spanned = [np.isin(index, index[varies]) for index in np.unravel_index(positions, variable.nodes.shape)]
        kept = varies | (np.all(spanned, axis=0) & ~variable.stochastic.reshape(-1)[positions])
        return {name: positions[kept] if kept.any() else positions}

    def update(self, updates: int, thin: int) -> None:
        self.run.store(self.run.monitors(self.record.monitored()), updates, thin, self.record.add)

    def save(self, path: str) -> None:
        self.run.save(path, self.record.arrays())

    @classmethod
    def load(cls, path: str, threads: int | None) -> Self:
        try:
            image = Checkpoint.open(path)
        except ReadError as error:
            advice = "Only images that pybugs wrote with modelExternalize can be opened, not those of OpenBUGS."
            raise ReadError(error.cause, advice=error.advice and advice) from None
        arrays = SteeredRun.saved_in(image)
        if arrays is None:
            raise ReadError(f"{path} was not written by modelExternalize", advice="Carry it on with pybugs resume.")
        fit = cls(SteeredRun.revived(image, threads))
        with reading(path):
            fit.record.restore(arrays)
        return fit
