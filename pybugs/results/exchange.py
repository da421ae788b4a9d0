"""Handing draws to pandas and ArviZ."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pybugs.results.blocks import Array
from pybugs.results.named import NamedDraws
from pybugs.results.names import Nodes, element_names
from pybugs.system.extras import need
from pybugs.version import __version__

DATA_GROUPS = ("observed_data", "constant_data")
POINTWISE_GROUPS = ("log_likelihood", "observed_data", "posterior_predictive", "prior_predictive")


def to_pandas(draws: NamedDraws, nodes: Nodes) -> Any:
    pandas = need("pandas", "tables")
    rows = list(draws.rows(nodes))
    index = pandas.MultiIndex.from_product([range(1, draws.chains + 1), draws.iterations], names=["chain", "iteration"])
    pooled = np.asarray(draws.values[rows]).reshape(len(rows), len(index))
    return pandas.DataFrame(pooled.T, index, [draws.names[row] for row in rows], copy=False)


def to_arviz(
    draws: NamedDraws,
    log_likelihood: Mapping[str, Array] | None = None,
    observed: Mapping[str, Array] | None = None,
    *,
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    counts: Collection[str] = (),
    **other_groups: Mapping[str, Array] | NamedDraws | None,
) -> Any:
    """An InferenceData under ArviZ 0.x, and a DataTree under 1.x.

    Other groups, such as `posterior_predictive`, `prior` and `constant_data`, go by ArviZ's names. Elements are
    labelled from 1, as in the model, unless `dims` and `coords` name them. The variables in `counts` become integers.
    """
    arviz = need("arviz", "arviz")
    given = {"posterior": draws, "log_likelihood": log_likelihood, "observed_data": observed, **other_groups}
    groups = {group: {name: np.asarray(held[name]) for name in held} for group, held in given.items() if held}
    gaps = _gaps(groups)
    datasets = {group: _dataset(group, held, dims or {}, coords or {}, gaps, counts) for group, held in groups.items()}
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return need("xarray", "arviz").DataTree.from_dict(datasets)


def _absent(group: str, values: Array) -> Any:
    return np.isnan(values) if group in DATA_GROUPS else np.isnan(values).all(axis=(0, 1))


def _gaps(groups: Mapping[str, Mapping[str, Array]]) -> dict[str, Any]:
    """For each variable, the elements that are missing data: with neither a value nor a log likelihood."""
    gaps: dict[str, Any] = {}
    for group in ("log_likelihood", "observed_data"):
        for name, values in groups.get(group, {}).items():
            absent = _absent(group, values)
            other = gaps.get(name, absent)
            gaps[name] = absent & other if absent.shape == other.shape else np.False_
    return gaps


def _as_counts(values: Array) -> Any:
    exact = ((np.abs(values) < 2.0**63) & (values == np.floor(values))).all()
    return values.astype(np.int64) if exact else values


def _dataset(
    group: str,
    variables: Mapping[str, Array],
    dims: Mapping[str, Sequence[str]],
    coords: Mapping[str, Any],
    gaps: Mapping[str, Any],
    counts: Collection[str],
) -> Any:
    leading = [] if group in DATA_GROUPS else ["chain", "draw"]
    arrays = {}
    labels: dict[str, Any] = {}
    for name, values in variables.items():
        shape = values.shape[len(leading) :]
        axes = [*dims.get(name, ()), *(f"{name}_dim_{k}" for k in range(len(dims.get(name, ())), len(shape)))]
        axes = axes[: len(shape)]
        own: dict[str, Any] = {
            axis: coords.get(axis, np.arange(1, size + 1)) for axis, size in zip(axes, shape, strict=True)
        }
        # ArviZ takes every element for an observation, and pairs the groups up, so the gaps are closed in all.
        missing = _absent(group, values) if group == "log_likelihood" else gaps.get(name, np.False_)
        if group in POINTWISE_GROUPS and missing.shape == shape and missing.any():
            axes, values = [f"{name}_element"], values[..., ~missing]
            own = {axes[0]: np.array(element_names(name, shape))[~missing.ravel()]}
        if name in counts and group != "log_likelihood":
            values = _as_counts(values)
        labels |= own | {axis: np.arange(size) for axis, size in zip(leading, values.shape, strict=False)}
        arrays[f"{name}_" if name in ("chain", "draw") else name] = ([*leading, *axes], values)
    attributes = {"inference_library": "pybugs", "inference_library_version": __version__}
    return need("xarray", "arviz").Dataset(arrays, labels, attributes)
