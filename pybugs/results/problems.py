"""Finding the nodes whose summaries cannot be trusted, and saying what to try."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pybugs.graph.wording import listed
from pybugs.results.blocks import Array, blocks
from pybugs.results.names import Nodes

if TYPE_CHECKING:
    from pybugs.results.diagnostics import Diagnostics
    from pybugs.results.draws import Draws

LARGEST_RHAT = 1.05
# At 400 effective draws the Monte Carlo error of a mean is 5% of the posterior sd.
FEWEST_EFFECTIVE = 400
# Thinning can only lower the effective sample size, and barely lowers one that is small beside what is kept.
SCREENED_DRAWS, EXAMINED_DRAWS = 4096, 32768
SCREEN_BATCHES, SCREEN_MARGIN = 64, 2.5
# Chains this far apart, each of which mixes well alone, are in different modes.
MODES_RHAT, SETTLED_RHAT, MOST_CHECKED_FOR_MODES = 1.2, 1.1, 200
ROUNDING = 1e-14
MOST_NAMED = 6
APART = 3.0  # times the spread of the other chains' medians, and at least the width of their middle half
MODES_ADVICE = (
    "A longer run is unlikely to help. Look at the trace plots. If the modes are relabellings or changes of "
    "sign, add an order or sign constraint; otherwise try other starting values or more informative priors."
)


class Problem(NamedTuple):
    """`kind` is "audit", "unsolved", "stuck", "modes", "unconverged" or "imprecise".

    `nodes` holds every node affected, the worst first.
    """

    kind: str
    nodes: tuple[str, ...]
    cause: str
    advice: str

    def __str__(self) -> str:
        return f"{self.cause}\n{self.advice}"


def _thinned(values: Array, draws: int) -> Array:
    return values[:, :, :: max(values.shape[1] * values.shape[2] // draws, 1)]


def _suspects(values: Array, rows: Sequence[int], fewest_effective: float) -> list[int]:
    """The rows that batch means cannot clear. They are means of indicators, which heavy tails do not disturb."""
    values = _thinned(values, max(SCREENED_DRAWS, int(10 * fewest_effective)))
    _, chains, length = values.shape
    per_chain = max(SCREEN_BATCHES // chains, 2)
    size = length // per_chain
    suspect = np.zeros(len(rows), bool)
    for at, block in blocks(values, rows):
        ordered = np.sort(block.reshape(len(block), -1), axis=1)
        count = ordered.shape[1]
        least, low, median, high, most = ordered[:, [0, count // 20, count // 2, -1 - count // 20, -1]].T
        with np.errstate(invalid="ignore", over="ignore"):
            constant = (most == least) | (most - least < ROUNDING * np.abs(median))
        doubtful = np.full(len(block), size < 4)
        if size >= 4:
            x = block[:, :, : per_chain * size].reshape(len(block), -1, size)
            for side in (x <= low[:, None, None], x <= median[:, None, None], x >= high[:, None, None]):
                shares = side.sum(axis=2, dtype=np.int32) / size
                share = shares.mean(axis=1)
                wanted = SCREEN_MARGIN * max(fewest_effective, FEWEST_EFFECTIVE)
                doubtful |= shares.var(axis=1, ddof=1) * wanted > share * (1 - share) * shares.shape[1]
        suspect[at] = doubtful & ~constant & ~np.isnan(most)
    return [rows[k] for k in np.flatnonzero(suspect).tolist()]


def _effective(bulk: Array, tail: Array) -> Array:
    """Tail quantiles are asked for half as many effective draws, since their estimate is noisier."""
    return np.minimum(bulk, 2 * tail)


def slowest(values: Array, fewest_effective: float) -> tuple[int, float]:
    """The row with the fewest effective draws, and their number. That is infinite if all clearly have enough."""
    from pybugs.results.diagnostics import rank_diagnostics

    if not (suspects := _suspects(values, range(len(values)), fewest_effective)):
        return 0, math.inf
    _, bulk, tail = rank_diagnostics(_thinned(values, EXAMINED_DRAWS), suspects)
    sizes = np.nan_to_num(_effective(bulk, tail), nan=math.inf)
    return suspects[sizes.argmin()], float(sizes.min())


def apart_from_others(values: Array) -> str:
    """A clause that names the one chain that differs in these nodes, if the others agree."""
    chains = values.shape[1]
    for node in values if chains > 2 else ():
        low, middle, high = np.sort(node, axis=1)[:, np.array([1, 2, 3]) * node.shape[1] // 4].T
        odd = int(np.abs(middle - np.median(middle)).argmax())
        others = np.arange(chains) != odd
        distance = np.abs(middle[odd] - middle[others].mean())
        if distance > max(APART * np.ptp(middle[others]), (high - low)[others].mean()):
            return f"; chain {odd + 1} stands apart from the others"
    return ""


def _round_up(number: float) -> int:
    unit = 10 ** max(math.floor(math.log10(number)), 0)
    return int(math.ceil(number / unit) * unit)


def diagnose(
    draws: Draws,
    nodes: Nodes = None,
    largest_rhat: float = LARGEST_RHAT,
    fewest_effective: float = FEWEST_EFFECTIVE,
    known: Diagnostics | None = None,
) -> list[Problem]:
    """At most one problem of each kind, or none. `known` are the nodes' diagnostics, if the caller has them."""
    rows = draws.rows(nodes)
    if draws.length < 8:
        cause = f"{draws.length} draws in a chain are too few to summarise or to check"
        return [Problem("imprecise", tuple(draws.names[row] for row in rows), cause, "Run more iterations.")]
    screened = known is None and largest_rhat >= LARGEST_RHAT
    suspects = _suspects(draws.values, rows, fewest_effective) if screened else list(rows)
    if not suspects:
        return []
    from pybugs.results.diagnostics import rank_diagnostics

    values = _thinned(draws.values, max(EXAMINED_DRAWS, int(80 * fewest_effective)))
    rhat, bulk, tail = known or rank_diagnostics(values, suspects)
    shortfall = fewest_effective / _effective(bulk, tail)
    if not ((rhat > largest_rhat) | (shortfall > 1)).any():
        return []
    apart = [k for k in np.argsort(-rhat).tolist() if rhat[k] > largest_rhat]
    scarce = [k for k in np.argsort(-shortfall).tolist() if shortfall[k] > 1 and not rhat[k] > largest_rhat]
    far = [k for k in apart if rhat[k] > MODES_RHAT and draws.chains > 1][:MOST_CHECKED_FOR_MODES]
    alone = [rank_diagnostics(values[:, c : c + 1], [suspects[k] for k in far]) for c in range(draws.chains)]
    modes = [k for at, k in enumerate(far) if all(d.rhat[at] < SETTLED_RHAT and d.ess_bulk[at] > 50 for d in alone)]
    drifting = [k for k in apart if k not in modes]
    problems = []

    def add(kind: str, found: list[int], cause: str, advice: str) -> None:
        names = tuple(draws.names[suspects[k]] for k in found)
        figures = [f"ESS {min(bulk[k], tail[k]):.0f}" if kind == "imprecise" else f"R-hat {rhat[k]:.2f}" for k in found]
        named = listed([f"{name} ({figure})" for name, figure in zip(names, figures, strict=True)], MOST_NAMED)
        odd = "" if kind == "imprecise" else apart_from_others(values[[suspects[k] for k in found[:MOST_NAMED]]])
        problems.append(Problem(kind, names, f"{cause} {named}{odd}", advice))

    if modes:
        add("modes", modes, "the chains have settled in different places for", MODES_ADVICE)
    if drifting:
        advice = (
            "Do not use these summaries. Try a longer burn-in and more iterations. If that fails, check that the data "
            "identify these nodes, centre the covariates, or use more informative priors."
        )
        add("unconverged", drifting, "the run has not converged for", advice)
    if scarce:
        iterations = _round_up(1.5 * shortfall[scarce[0]] * draws.length * draws.thin)
        advice = f"Their summaries are rough. Run about {iterations} iterations in each chain."
        add("imprecise", scarce, "there are too few effective draws of", advice)
    return problems
