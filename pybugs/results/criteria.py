"""Criteria for comparing models: DIC, WAIC and leave-one-out cross-validation (Vehtari, Gelman and Gabry 2017)."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pybugs.errors import UsageError
from pybugs.graph.wording import listed
from pybugs.results.blocks import Array, blocks
from pybugs.results.names import element_names
from pybugs.results.pareto import smooth
from pybugs.results.table import Table, format_number

LogLikelihood = Mapping[str, Array]
"""For each observed variable, shape (chains, draws, *shape), with NaN for elements that are not observed."""

UNSTABLE_VARIANCE = 0.4
MOST_NAMED = 5


class Criterion(Table):
    """A row for each observed variable, then `total`."""

    label, section = "variable", "Criteria"

    def __init__(
        self, title: str, names: Sequence[str], columns: Mapping[str, object], notes: Sequence[str] = ()
    ) -> None:
        # A model may itself have an observed variable called `total`.
        super().__init__([*(f"{name}[]" if name == "total" else name for name in names), "total"], columns, notes)
        self.title = title
        self.fixed_decimals = dict.fromkeys(columns, 2)

    def to_log(self, digits: int = 4, headings: Sequence[str] | None = None) -> str:
        """The tab-separated form of an OpenBUGS log, ending with a newline."""
        headings = headings or list(self.columns)
        figures = zip(self.names, *(self.column(heading).tolist() for heading in headings), strict=True)
        rows = [(name, *(format_number(x, digits) for x in row)) for name, *row in figures]
        return "".join("\t".join(row) + "\n" for row in [("", *headings, ""), *rows])


class Predictive(Criterion):
    """WAIC or LOO. `pointwise` has a row for each observation."""

    pointwise: Table

    def difference(self, other: "Predictive") -> tuple[float, float]:
        """This model's elpd less the other's, and its standard error. A positive difference favours this model."""
        if set(self.pointwise.names) != set(other.pointwise.names):
            odd = sorted(set(self.pointwise.names) ^ set(other.pointwise.names))
            raise UsageError(
                f"models are compared on the same observations, but only one has {listed(odd, MOST_NAMED)}"
            )
        gaps = self.pointwise.column("elpd") - [other.pointwise[name, "elpd"] for name in self.pointwise]
        return float(gaps.sum()), _error_of_sum(gaps)


def _no_data(title: str) -> UsageError:
    return UsageError(f"{title} needs observed nodes, and this model has none")


def dic(deviances: Mapping[str, tuple[Array | float, float]]) -> Criterion:
    """From each observed variable's deviance: its draws (or their mean), and its value at the posterior means."""
    if not deviances:
        raise _no_data("DIC")
    by_variable = np.array([(np.mean(draws), at_means) for draws, at_means in deviances.values()], float)
    dbar, dhat = np.vstack([by_variable, by_variable.sum(axis=0)]).T
    with np.errstate(invalid="ignore"):
        pd = dbar - dhat
    notes = []
    if not np.isfinite(pd[-1]):
        notes = ["The deviance is not finite at the posterior means, so DIC is undefined. Try WAIC or LOO."]
    elif pd[-1] < -0.005:
        notes = ["pD is negative: the posterior means describe this posterior poorly. Try WAIC or LOO."]
    return Criterion("DIC", list(deviances), {"Dbar": dbar, "Dhat": dhat, "DIC": dbar + pd, "pD": pd}, notes)


def _error_of_sum(terms: Array) -> float:
    with np.errstate(invalid="ignore"):
        return math.sqrt(len(terms) * terms.var(ddof=1)) if len(terms) > 1 else math.nan


def _log_sum_exp(x: Array) -> Array:
    top = x.max(axis=1)
    return np.where(np.isinf(top), top, top + np.log(np.exp(x - top[:, None]).sum(axis=1)))


def _pointwise(
    title: str,
    log_likelihood: LogLikelihood,
    estimate: Callable[[Array, Array], dict[str, Array]],
    groups: Sequence[str],
) -> tuple[Table, dict[str, slice]]:
    """A row for each observation, and the rows of each variable.

    `estimate` turns log likelihoods (observations, draws) and the logs of their mean densities into columns.
    """
    names: list[str] = []
    parts, spans = [], {}
    for variable, given in log_likelihood.items():
        values = np.asarray(given)
        if values.ndim < 2 or values.shape[0] * values.shape[1] < 2:
            raise UsageError(f"{title} needs at least two draws of {variable}, in the shape (chains, draws, ...)")
        every, first = groups or element_names(variable, values.shape[2:]), len(names)
        for at, block in blocks(np.moveaxis(values.reshape(*values.shape[:2], len(every)), 2, 0)):
            pooled = block.reshape(len(block), -1)
            observed = np.flatnonzero(~np.isnan(pooled).all(axis=1))
            names += [every[at.start + k] for k in observed]
            with np.errstate(all="ignore"):
                fit = _log_sum_exp(pooled[observed]) - math.log(pooled.shape[1])
                parts.append(estimate(pooled[observed], fit))
        if len(names) > first:
            spans[variable] = slice(first, len(names))
    if not names:
        raise _no_data(title)
    return Table(names, {heading: np.concatenate([part[heading] for part in parts]) for heading in parts[0]}), spans


def _predictive(title: str, pointwise: Table, spans: Mapping[str, slice]) -> Predictive:
    elpd, penalty, rows = pointwise.column("elpd"), pointwise.column("p"), [*spans.values(), slice(None)]
    totals = np.array([elpd[row].sum() for row in rows])
    columns = {
        f"elpd_{title.lower()}": totals,
        "se": [_error_of_sum(elpd[row]) for row in rows],
        f"p_{title.lower()}": [penalty[row].sum() for row in rows],
        "LOOIC" if title == "LOO" else title: -2 * totals,
        "n": [len(elpd[row]) for row in rows],
    }
    result = Predictive(title, list(spans), columns)
    result.pointwise = pointwise
    return result


def _flag(result: Predictive, heading: str, limit: float, note: str, groups: Sequence[str]) -> Predictive:
    figures = result.pointwise.column(heading)
    worst = [result.pointwise.names[k] for k in np.argsort(-figures).tolist() if figures[k] > limit]
    if worst:
        where = f"{len(worst)} of {len(figures)} {'groups' if groups else 'observations'} ({listed(worst, MOST_NAMED)})"
        result.notes = (note.format(limit=f"{limit:.2g}", where=where),)
    return result


def waic(log_likelihood: LogLikelihood, groups: Sequence[str] = ()) -> Predictive:
    """`groups` names the elements, where the one variable holds the log likelihoods of groups."""

    def estimate(pooled: Array, fit: Array) -> dict[str, Array]:
        variance = np.where(np.isinf(pooled).any(axis=1), np.inf, pooled.var(axis=1, ddof=1))
        return {"elpd": fit - variance, "p": variance}

    note = "WAIC may be unreliable: the log likelihood's variance is over {limit} for {where}. Try LOO."
    result = _predictive("WAIC", *_pointwise("WAIC", log_likelihood, estimate, groups))
    return _flag(result, "p", UNSTABLE_VARIANCE, note, groups)


def loo(log_likelihood: LogLikelihood, groups: Sequence[str] = (), rival: LogLikelihood | None = None) -> Predictive:
    """By Pareto-smoothed importance sampling. `pointwise` has each observation's Pareto k.

    `rival` gives other weights for the same estimates, in the same form. Each estimate takes the better.
    """
    limit = 0.7

    def estimate(pooled: Array, fit: Array) -> dict[str, Array]:
        nonlocal limit
        limit = min(1 - 1 / math.log10(pooled.shape[1]), limit)
        weights = pooled.min(axis=1, keepdims=True) - pooled
        shapes = np.array([smooth(row) for row in weights])
        elpd = _log_sum_exp(weights + pooled) - _log_sum_exp(weights)
        elpd[np.isneginf(pooled).any(axis=1)] = -np.inf
        return {"elpd": elpd, "p": fit - elpd, "k": shapes}

    pointwise, spans = _pointwise("LOO", log_likelihood, estimate, groups)
    if rival is not None:
        ours, theirs = pointwise.columns, _pointwise("LOO", rival, estimate, groups)[0].columns
        # Weights that miss their tail give too high an elpd, so of two that disagree the lower is the better.
        gap = ours["elpd"] - theirs["elpd"]
        better = np.where(np.abs(gap) > 1, gap > 0, theirs["k"] < ours["k"])
        theirs["p"] = ours["p"] + gap
        ours |= {heading: np.where(better, theirs[heading], ours[heading]) for heading in ours}
    result = _predictive("LOO", pointwise, spans)
    note = "LOO may be unreliable: Pareto k is over {limit} for {where}. " + (
        "Run longer, or refit without them to score them."
        if groups
        else "Such observations sway the fit. If each has its own random effect, score them as groups (--by), "
        "which allows for that. Otherwise refit without them to score them."
    )
    return _flag(result, "k", limit, note, groups)
