"""What these distributions share: a value that is a record of visits, and variants that differ in arguments' axes."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from pybugs.algebra import Expr, log
from pybugs.library.add_ons import add_on
from pybugs.library.discrete import Count
from pybugs.library.distribution import COUNT, PROBABILITY, Domain, Mask
from pybugs.library.function import describe_shape

Shape = tuple[int, ...]
AXES = {"s": 0, "v": 1, "m": 2}  # the letters that end the variants' names
LENGTH = {"len": COUNT}


def chances(letter: str) -> Domain:
    return replace(PROBABILITY, ndim=AXES[letter]) if AXES[letter] else PROBABILITY


def variant(family: type["Record"], name: str, parameters: dict[str, Domain], **traits: Any) -> None:
    fixed = tuple(role for role in parameters if role in family.fixed)
    own: dict[str, Any] = {"name": name, "parameters": parameters, "fixed": fixed}
    own |= {"__doc__": family.__doc__, "__module__": family.__module__}
    add_on(type(family.__name__, (family,), own | traits))


def padded(x: Expr, ndim: int) -> Expr:
    """An argument with axes of length 1 added, so that one number serves every visit."""
    return x.reshape(*x.shape, *(1,) * (ndim - x.ndim))


def log_detections(x: Expr, seen: Mask | Expr, p: Expr) -> Expr:
    """The log probability of the 0s and 1s along the last axis."""
    return ((x * seen) * log(p) + ((1 - x) * seen) * log(1 - p)).sum()


class Record(Count):
    ndim = 1
    fixed: ClassVar[tuple[str, ...]] = ("len",)
    may_be_longer: ClassVar[tuple[str, ...]] = ()  # along their last axis, whose end is then not used

    def needed(self, shape: Shape, *shapes: Shape) -> dict[str, Shape]:
        """The shapes of the arguments, in the variants where they are not single numbers."""
        return {role: shape[: domain.ndim] for role, domain in self.parameters.items()}

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        needed = self.needed(shape, *shapes)
        for role, given in zip(self.parameters, shapes, strict=True):
            if not given or given == (wanted := needed[role]):
                continue
            if role not in self.may_be_longer or given[:-1] != wanted[:-1] or given[-1] < wanted[-1]:
                raise ValueError(
                    f"for {describe_shape(shape)}, the argument {role} of {self.name} must be "
                    f"{describe_shape(wanted)}, not {describe_shape(given)}"
                )

    def check_sizes(self, shape: tuple[int, ...], *parameters: Expr) -> None:
        stated = dict(zip(self.parameters, parameters, strict=True))["len"].offset
        if (wrong := stated[(stated != 0) & (stated != shape[0])]).size:
            raise ValueError(f"len in {self.name} must be the number of elements, {shape[0]}, but is {wrong[0]:g}")

    def log_density(self, x: Expr, *parameters: Expr) -> Expr:
        return self.log_margin(x, np.ones(x.shape, bool), *parameters)
