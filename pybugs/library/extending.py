"""Decorators that add a user's own function or distribution to the language."""

import inspect
import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pybugs.algebra import Expr, as_expr
from pybugs.errors import UsageError
from pybugs.library.add_ons import ADD_ONS
from pybugs.library.distribution import REAL, Distribution, Domain
from pybugs.library.function import Function, describe_shape
from pybugs.library.registry import DISTRIBUTIONS, FUNCTIONS, add, register

Body = TypeVar("Body", bound=Callable[..., Any])
_OWN: list[Distribution | Function] = []


def is_own(entry: Distribution | Function) -> bool:
    """Whether the user defined it."""
    return any(entry is own for own in _OWN)


def _claim(table: dict[str, list[Any]], name: str) -> None:
    """A user's earlier definition makes way, as when a notebook's cell is run again. The core language does not."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", name):
        raise UsageError(f"{name!r} cannot be a name in a model", advice='Give one, as in name="my.name".')
    if name not in ADD_ONS and any(entry.name == name and not is_own(entry) for entry in table.get(name, ())):
        raise UsageError(f"{name} is already part of the language", advice='Choose another, as in name="my.name".')
    table.pop(name, None)


def _traced(name: str, body: Callable[..., Any]) -> Callable[..., Expr]:
    def call(*arguments: Any) -> Expr:
        try:
            result = body(*arguments)
        except TypeError as error:
            advice = "Write it with the operators and the functions of pybugs.math"
            raise ValueError(f"{name} cannot be compiled: {error}. {advice}") from error
        if result is None:
            raise ValueError(f"{name} returns nothing")
        return as_expr(result)

    return call


def _parameter_names(body: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(body).parameters)


def function(body: Any = None, /, *, name: str | None = None, axes: Sequence[int] | None = None) -> Any:
    """Let models call a function. It acts on each element, unless `axes` counts each argument's dimensions."""

    def decorate(body: Body) -> Body:
        called, parameters = name or body.__name__, _parameter_names(body)
        if axes is not None and len(axes) != len(parameters):
            raise UsageError(f"axes needs one number for each of the {len(parameters)} arguments of {called}")
        _claim(FUNCTIONS, called)
        entry = Function(called, parameters, _traced(called, body), "", None if axes is None else tuple(axes))
        _OWN.append(add(FUNCTIONS, entry))
        return body

    return decorate if body is None else decorate(body)


class _OwnArray(Distribution):
    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        """Only the user's formula knows which shapes fit, so it is tried on some lanes of ones."""
        lengths = {*shape, *(length for own in shapes for length in own)}
        lanes = next(count for count in itertools.count(2) if count not in lengths)  # so no axis passes for them
        given = ", ".join(f"{role} is {describe_shape(own)}" for role, own in zip(self.parameters, shapes, strict=True))
        try:
            result = self.log_density(*(Expr(np.broadcast_to(1.0, (lanes, *own))) for own in (shape, *shapes)))
        except (ValueError, IndexError) as error:
            raise ValueError(f"{self.name} fails for {describe_shape(shape)}, where {given}: {error}") from error
        if result.shape != (lanes,):
            advice = "Add up its terms with .sum(), and write a single number beside a vector as in tau[:, None]."
            raise ValueError(f"{self.name} must give one log density for the whole of its value\n{advice}")


def distribution(
    log_density: Any = None,
    /,
    *,
    name: str | None = None,
    support: tuple[float, float] | Callable[..., tuple[Any, Any]] = (-math.inf, math.inf),
    discrete: bool = False,
    axes: int = 0,
    log_margin: Callable[..., Any] | None = None,
    log_cdf: Callable[..., Any] | None = None,
    log_survival: Callable[..., Any] | None = None,
    draw: Callable[..., Any] | None = None,
    **domains: Domain,
) -> Any:
    """Let models use a distribution, given as its log density. Other keywords give parameters' domains."""

    def decorate(body: Body) -> Body:
        called, parameters = name or body.__name__, _parameter_names(body)[1:]
        for key, domain in domains.items():
            if key not in parameters or not isinstance(domain, Domain):
                raise UsageError(
                    f"{key}= must name a parameter of {called} ({', '.join(parameters)}) and give its domain",
                    advice="The domains are in pybugs.math: POSITIVE, PROBABILITY and others.",
                )
        if axes not in (0, 1, 2):
            raise UsageError(f"axes must be 0, 1 or 2: the number of dimensions of a value of {called}")
        if (log_cdf or log_survival) if axes else log_margin:
            raise UsageError("log_cdf and log_survival are for single numbers, and log_margin is for axes=1 or 2")
        _claim(DISTRIBUTIONS, called)
        given = {"log_density": body, "log_cdf": log_cdf, "log_survival": log_survival, "draw": draw}
        given["log_margin"] = log_margin
        members: dict[str, Any] = {key: staticmethod(_traced(called, part)) for key, part in given.items() if part}
        members["support"] = staticmethod(support if callable(support) else lambda *parameters: support)
        members |= {"name": called, "discrete": discrete, "parameters": dict.fromkeys(parameters, REAL) | domains}
        # Journals are keyed by these members, so an option that is not used must add none.
        members |= {"ndim": axes} if axes else {}
        register(type(called, (_OwnArray if axes else Distribution,), members))
        _OWN.extend(DISTRIBUTIONS[called])
        return body

    return decorate if log_density is None else decorate(log_density)
