"""Dataclasses that are quick to define. Each method that `dataclass` writes is compiled anew in every process."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def read_only(cls: type[T]) -> type[T]:
    """A dataclass with only an `__init__`, for internal records that are never compared by value or printed.

    It is the type checker that refuses an assignment to a field.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would write one, which takes as long as all the rest
    return dataclass(cls, eq=False, repr=False)
