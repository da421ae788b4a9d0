"""What R's objects mean as arguments, data and starting values, and what results look like in R."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pybugs.errors import UsageError
from pybugs.r.wire import INTEGER_NA, Vector
from pybugs.read.arrays import Unusable, merge
from pybugs.read.objects import to_datum
from pybugs.read.syntax import Datum, Values
from pybugs.results.draws import Draws
from pybugs.results.table import Table

_TIMES = {"Date", "POSIXt", "difftime"}  # their numbers depend on an origin and a unit that the user never chose


def members(vector: Vector | None) -> list[tuple[str, Any]]:
    """The names and items of a list, without those that are NULL. An item with no name has ""."""
    if vector is None:
        return []
    names = vector.attribute("names") or [""] * len(vector.items)
    return [(name or "", item) for name, item in zip(names, vector.items, strict=True) if item is not None]


def _numbers(vector: Vector) -> np.ndarray:
    items = vector.items
    if "integer64" in vector.attribute("class"):  # integers in the bits of reals
        return np.where(items.view("<i8") == np.iinfo(np.int64).min, np.nan, items.view("<i8"))
    return items if items.dtype.kind == "f" else np.where(items == INTEGER_NA, np.nan, items)


def argument(vector: Vector | None) -> Any:
    """As Python would have written it: a vector of one is a single value, and a list with names is a dict."""
    if vector is None or isinstance(vector.items, bytes):
        return vector and vector.items
    if isinstance(vector.items, list):
        items, names = [argument(x) for x in vector.items], vector.attribute("names")
        return dict(zip(names, items, strict=True)) if names else items
    if isinstance(vector.items, np.ndarray):
        kind = bool if vector.is_logical else int
        items = [kind(x) if x.is_integer() else x for x in _numbers(vector).tolist()]
    else:
        items = list(vector.items)
    if len(shape := vector.attribute("dim")) > 1:
        return np.reshape(items, shape, order="F")
    return items[0] if len(items) == 1 else items


def call(function: Callable[..., Any], arguments: Sequence[tuple[str, Any]]) -> Any:
    """Arguments with no name go by position. In names, a dot is as good as an underscore."""
    signature = inspect.signature(function)
    named = {name.replace(".", "_"): value for name, value in arguments if name}
    try:
        bound = signature.bind(*(value for name, value in arguments if not name), **named)
    except TypeError as error:
        advice = f"Its arguments are {', '.join(signature.parameters) or 'none'}."
        raise UsageError(f"{function.__name__}: {error}", advice=advice) from None
    return function(*bound.args, **bound.kwargs)


def _datum(name: str, vector: Vector) -> Datum:
    """A factor is its codes, and a data frame a matrix, as in rjags."""
    if "data.frame" in vector.attribute("class") and vector.items:
        columns = [_datum(name, column) for _, column in members(vector)]
        faulty = next((column for column in columns if isinstance(column, Unusable)), None)
        return faulty or to_datum(name, np.column_stack([column.values for column in columns]))
    if isinstance(vector.items, list):
        advice = "Make it a vector or matrix, with unlist() or as.matrix()."
        return Unusable.because(f"{name} is a list, not an array", None, advice)
    if isinstance(vector.items, tuple):
        with suppress(ValueError):  # rjags takes numbers that are written as text, and packages rely on that
            vector = replace(vector, items=np.array(["nan" if x is None else x for x in vector.items], float))
    if not isinstance(vector.items, np.ndarray) or _TIMES.intersection(vector.attribute("class")):
        advice = "Use factor() for categories, and as.numeric() for dates and times."
        return Unusable.because(f"{name} holds text, dates or something else that is not numbers", None, advice)
    shape = tuple(vector.attribute("dim")) or (() if vector.items.size == 1 else (-1,))
    return to_datum(name, _numbers(vector).reshape(shape, order="F"))


def values_in(vector: Vector | None, role: str) -> Values:
    """The arrays in a list or data frame, and in the unnamed ones within it. Empty ones and seeds are left out."""
    if vector is not None and not isinstance(vector.items, list):
        raise UsageError(f"the {role} must be a list with names, such as list(y = y, n = 10), or a data frame")
    sets = []
    for name, item in members(vector):
        if not name:
            sets.append(values_in(item, role))
        elif not name.startswith(".RNG.") and len(item.items):
            sets.append({name: _datum(name, item)})
    return merge(sets)


def seed_entries(vector: Vector | None) -> dict[str, Any]:
    seeds = [(name, item) for name, item in members(vector) if name.startswith(".RNG.")]
    return {name: _numbers(item) if isinstance(item.items, np.ndarray) else argument(item) for name, item in seeds}


def by_chain(inits: Vector | None) -> list[Vector | None] | None:
    """The items of a list with one for each chain, or None for a single set of starting values."""
    if inits is None or not isinstance(inits.items, list) or not inits.items:
        return None
    named, nested = any(inits.attribute("names")), all(x is None or isinstance(x.items, list) for x in inits.items)
    is_table = any(x and "data.frame" in x.attribute("class") for x in inits.items)
    return inits.items if not named or (nested and not is_table and any(inits.items)) else None


def mcmc_list(names: Sequence[str], values: np.ndarray, start: int, thin: int) -> Vector:
    """coda's object for values of shape (nodes, chains, draws)."""
    span = np.array([start, start + (values.shape[2] - 1) * thin, thin], float)
    attributes = {"dimnames": [None, tuple(names)], "mcpar": span, "class": "mcmc"}
    return Vector([Vector(values[:, chain].T, attributes) for chain in range(values.shape[1])], {"class": "mcmc.list"})


def for_r(result: Any) -> Any:
    """A result in a form that `wire` sends. What R has no use for, such as a figure, is NULL."""
    if isinstance(result, Draws):
        return mcmc_list(result.names, result.values, result.start, result.thin)
    if isinstance(result, Table):
        attributes = {"row.names": result.names, "notes": result.notes, "class": ("pybugs_table", "data.frame")}
        return Vector(result.columns, attributes)
    if isinstance(result, Mapping):
        return {str(name): for_r(item) for name, item in result.items()}
    if isinstance(result, list | tuple):
        if result and all(isinstance(item, float) for item in result):
            return np.array(result)
        return tuple(result) if all(isinstance(item, str) for item in result) else [for_r(item) for item in result]
    return result if isinstance(result, str | int | float | np.ndarray | np.generic) else None
