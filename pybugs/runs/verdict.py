"""Reasons not to trust a run: those that the draws show, and one that needs the model too."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pybugs.algebra import store
from pybugs.graph.wording import listed
from pybugs.posterior.target import Posterior
from pybugs.results.draws import Draws
from pybugs.results.problems import FEWEST_EFFECTIVE, MOST_NAMED, Problem, diagnose
from pybugs.runs.monitors import Monitors

if TYPE_CHECKING:
    from pybugs.results.diagnostics import Diagnostics

FEWEST_TO_JUDGE = 100
NEVER_MOVED_ADVICE = "Do not use these summaries. Try other starting values, or another update (--sampler NODE=slice)."


def continuous_rows(posterior: Posterior, monitors: Monitors) -> NDArray[np.intp]:
    """The monitored nodes that are sampled and continuous, and so cannot stay at one value."""
    continuous = np.zeros(len(posterior.graph), bool)
    for unknown in posterior.unknowns:
        plate = unknown.plate
        if unknown.name in monitors.shapes and not (unknown.helper or plate.distribution.discrete):
            continuous[posterior.values[unknown.name].reshape(-1)[plate.positions[unknown.lanes]]] = True
    return np.flatnonzero(continuous[monitors.nodes] & (posterior.graph.op[monitors.nodes] != store.CONSTANT))


def find_problems(
    draws: Draws,
    continuous: NDArray[np.intp],
    findings: Sequence[Sequence[Any]] = (),
    fewest_effective: int = FEWEST_EFFECTIVE,
    known: "Diagnostics | None" = None,
) -> list[Problem]:
    """Chains that are all stuck at one value look, from their draws alone, like a constant.

    `findings` are the problems that a look at the whole states found. Those that the draws show too are said once.
    """
    problems = diagnose(draws, fewest_effective=fewest_effective, known=known)
    if draws.length >= FEWEST_TO_JUDGE:
        values = draws.values
        suspects = continuous[(values[continuous, :, -1] == values[continuous, :1, 0]).all(axis=1)]
        if stuck := tuple(draws.names[row] for row in suspects if values[row].min() == values[row].max()):
            cause = f"no chain ever moved for {listed(stuck, MOST_NAMED)}"
            problems.insert(0, Problem("stuck", stuck, cause, NEVER_MOVED_ADVICE))
    shown = {problem.kind for problem in problems}
    shown |= {"unconverged"} if shown & {"modes", "stuck"} else set()
    return problems + [Problem(kind, tuple(nodes), *words) for kind, nodes, *words in findings if kind not in shown]
