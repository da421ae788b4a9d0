"""Turns Python objects into arrays of values: mappings of arrays, lists and numbers, and pandas objects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pybugs.errors import Place, ReadError
from pybugs.read.arrays import Array, Unusable, check_size, from_columns, measured
from pybugs.read.syntax import Datum, Values


def _floats(value: Any, name: str, place: Place | None) -> Array:
    if hasattr(value, "isna"):  # pandas, whose own missing values NumPy cannot convert
        array = value.to_numpy()
        value = np.where(np.asarray(value.isna()), None, array) if array.dtype == object else array
    if hasattr(value, "mask") and isinstance(value, np.ndarray):
        return np.where(np.ma.getmaskarray(value), np.nan, _floats(np.asarray(value), name, place))
    if isinstance(value, list | tuple) and any(hasattr(item, "mask") for item in value):
        value = [_floats(item, name, place) for item in value]
    array = np.asarray(value)
    check_size(array.shape, name, place)
    if array.dtype.kind not in "biufO" or (array.dtype == object and any(isinstance(x, str) for x in array.flat)):
        raise TypeError
    return array.astype(np.float64)  # a copy, since the caller may go on to change the original


def to_datum(name: str, value: Any, place: Place | None = None) -> Datum:
    if isinstance(value, Datum):
        return value
    try:
        values = _floats(value, name, place)
    except (TypeError, OverflowError):
        return Unusable.because(f"{name} holds text, dates or something else that is not a real number", place)
    except (ValueError, RecursionError):
        advice = "Make its rows equally long, with None or NaN (null in JSON) where there is no value."
        raise ReadError(f"{name} is not a rectangular array of numbers", place, advice) from None
    return measured(values, place)


def from_mapping(mapping: Mapping[Any, Any]) -> Values:
    if strays := [name for name in mapping if not isinstance(name, str)]:
        raise ReadError(f"the names of data must be strings, but one is {strays[0]!r}")
    return {name: to_datum(name, value) for name, value in mapping.items()}


def from_frame(frame: Any) -> Values:
    return from_columns((str(name).strip(), to_datum(str(name), column)) for name, column in frame.items())
