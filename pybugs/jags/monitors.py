"""JAGS's monitors: what each one watches, at which iterations, and what it keeps of the draws."""

from __future__ import annotations

import numpy as np

from pybugs.errors import UsageError
from pybugs.graph.selection import select
from pybugs.posterior.likelihood import DEVIANCE
from pybugs.results.draws import Draws
from pybugs.results.names import element_names, variable_of
from pybugs.runs.derived import observations
from pybugs.runs.ensemble import Floats
from pybugs.runs.monitors import select_nodes
from pybugs.runs.penalty import Penalties
from pybugs.runs.settings import whole
from pybugs.runs.steering import SteeredRun

KINDS = ("trace", "mean", "variance")
# The monitors of JAGS's dic module that pool the chains, and the figure of `Penalties` that each one keeps.
POOLED = {
    (DEVIANCE, "mean"): "deviance",
    ("pD", "mean"): "pd",
    ("popt", "mean"): "popt",
    ("WAIC", "mean"): "waic",
    ("pD", "trace"): "pd_by_draw",
}


class Monitor:
    """It takes the iterations `first`, `first + thin`, and so on, and has had `count` of them."""

    names: list[str]

    def __init__(self, text: str, kind: str, first: int, thin: int) -> None:
        self.text, self.kind, self.first, self.thin = text, kind, first, thin
        self.count = 0
        self._pieces: list[Floats] = []

    @property
    def due(self) -> int:
        return self.first + self.count * self.thin

    def _own(self, iterations: range) -> slice:
        """Its share of the draws from these iterations, which begin no later than it is due."""
        return slice((self.due - iterations.start) // iterations.step, None, self.thin // iterations.step)

    def _trace(self) -> Floats:
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces, axis=2)]
        return self._pieces[0]


class NodeMonitor(Monitor):
    """`names` are those of all the elements in `shape`, with the first subscript running fastest, as in R.

    Only those that are `defined` have draws, and `positions` are theirs in the flattened variable.
    """

    def __init__(self, steered: SteeredRun, text: str, kind: str, first: int, thin: int) -> None:
        super().__init__(text, kind, first, thin)
        nodes, chosen = select_nodes(steered.model.posterior, [text])
        ((self.variable, defined),) = chosen.items()
        whole_shape = nodes[self.variable].shape
        grid = select(text, {self.variable: whole_shape})[1]
        is_whole, flat = text == variable_of(text), grid.reshape(-1, order="F")
        self.shape = (grid.shape if is_whole else grid.squeeze().shape) or (1,)
        self.names = [text] if flat.size == 1 else element_names(self.variable, whole_shape, flat)
        self.defined = np.isin(flat, defined)
        self.positions = flat[self.defined]
        self._mean, self._squares = np.zeros((2, self.positions.size, steered.chains))

    def take(self, values: Floats, rows: np.ndarray, iterations: range) -> None:
        """`values` is (nodes, chains, iterations), and has its elements in `rows`."""
        own = values[rows, :, self._own(iterations)]
        if not (added := own.shape[2]):
            return
        if self.kind == "trace":
            self._pieces.append(own)
        else:
            shift, share = own.mean(2) - self._mean, added / (self.count + added)
            self._squares += added * own.var(2) + shift**2 * self.count * share
            self._mean += shift * share
        self.count += added

    @property
    def values(self) -> Floats:
        """For the defined elements: (elements, chains, draws) of a trace, and otherwise (elements, chains)."""
        if self.kind == "trace":
            return self._trace()
        return self._mean if self.kind == "mean" else self._squares / (self.count - 1 or np.nan)

    @property
    def padded(self) -> Floats:
        """The same for all elements."""
        if self.defined.all():
            return self.values
        padded = np.full((self.defined.size, *self.values.shape[1:]), np.nan)
        padded[self.defined] = self.values
        return padded

    @property
    def defined_names(self) -> list[str]:
        return [self.names[at] for at in np.flatnonzero(self.defined).tolist()]

    def draws(self) -> Draws:
        return Draws(self.defined_names, self.values, {}, self.first, self.thin)


class PooledMonitor(Monitor):
    """A mean has a value for each observed node, and a trace one for each draw."""

    def __init__(self, steered: SteeredRun, text: str, kind: str, first: int, thin: int) -> None:
        super().__init__(text, kind, first, thin)
        observations(steered.model, text)
        if text in ("pD", "popt") and steered.chains < 2:
            raise UsageError(f"{text} compares chains, so it needs two or more")
        self.names, self._total = [text], np.zeros(())

    def take(self, penalties: Penalties, iterations: range) -> None:
        figures, own = getattr(penalties, POOLED[self.text, self.kind]), self._own(iterations)
        if self.kind == "trace":
            self._pieces.append(figures[None, None, own])
        elif iterations[own]:
            self.names, self._total = penalties.names, self._total + len(iterations[own]) * figures
        self.count += len(iterations[own])

    @property
    def values(self) -> Floats:
        return self._trace()[0, 0] if self.kind == "trace" else self._total / self.count


AnyMonitor = NodeMonitor | PooledMonitor


def new_monitor(steered: SteeredRun, text: str, kind: str, first: int, thin: int) -> AnyMonitor:
    """A variable of the model comes before a pooled monitor of the same name."""
    if kind not in KINDS:
        raise UsageError(f"there is no type of monitor called {kind}", advice=f"Choose from {', '.join(KINDS)}.")
    dag, text = steered.model.dag, "".join(text.split())
    is_pooled = (text, kind) in POOLED and text not in dag.variables and text not in dag.data
    return (PooledMonitor if is_pooled else NodeMonitor)(steered, text, kind, first, whole("thin", thin, 1))
