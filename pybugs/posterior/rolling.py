"""Rolls the parts of a family of statements into one, so that they are weighed and planned as a loop would be.

A rolled part has the name and the place of its first member, so no message may be worded from it.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pybugs.algebra import Expr, Nodes, concatenate
from pybugs.library.distribution import Coordinates
from pybugs.posterior.density import Origin
from pybugs.posterior.parts import Array, Part
from pybugs.posterior.target import Unknown

Item = TypeVar("Item")


def _expressions(part: Part) -> list[Expr | None]:
    return [part.value, *part.parameters, part.lower, part.upper, *(part.truncation or (None, None))]


def kind_of(part: Part, coordinates: Coordinates | None) -> Hashable | None:
    """Parts of one kind can be rolled together. None for a part that stays alone."""
    if (
        not part.plate.family
        or part.private
        or part.distribution.fixed
        or (part.distribution.pools and not coordinates)
    ):
        return None
    shapes = tuple(None if x is None else (x.shape[1:], x.is_constant) for x in _expressions(part))
    form = coordinates and (coordinates.form, coordinates.leaves.shape[1:])
    law = type(part.distribution), *map(id, vars(part.distribution).values())
    return part.plate.family, law, part.role, part.ordered, part.reported, shapes, form


def alike(items: Iterable[Item], kind: Callable[[Item], Hashable | None]) -> list[list[Item]]:
    """In the order of their first members."""
    found: dict[Hashable, list[Item]] = {}
    for number, item in enumerate(items):
        found.setdefault(kind(item) or number, []).append(item)
    return list(found.values())


def _joined(values: Sequence[Expr], lanes: Sequence[int]) -> Expr:
    return concatenate(
        [
            x.broadcast_to((count, *x.shape[1:])) if x.shape[0] != count else x
            for x, count in zip(values, lanes, strict=True)
        ],
        0,
    )


def _argument(values: Sequence[Expr], lanes: Sequence[int]) -> Expr:
    """With one lane for all, if they agree."""
    first = values[0]
    own = [(x.offset if x.graph is None else x.nodes(x.graph)).tobytes() for x in values]
    return first if first.shape[0] == 1 and len(set(own)) == 1 else _joined(values, lanes)


def rolled_part(parts: Sequence[Part]) -> Part:
    first, lanes = parts[0], [part.lanes.size for part in parts]
    columns = zip(*([x for x in _expressions(part)[1:] if x is not None] for part in parts), strict=True)
    values = iter([_joined([part.value for part in parts], lanes), *(_argument(own, lanes) for own in columns)])
    stated = np.concatenate([part.plate.value[part.lanes] for part in parts])
    plate = replace(first.plate, value=stated, positions=np.broadcast_to(first.positions[:1], stated.shape))
    return first.mapped(lambda _: next(values), plate=plate, lanes=np.arange(len(stated)))


def rolled_coordinates(members: Sequence[Coordinates]) -> Coordinates:
    lanes = [len(member.leaves) for member in members]
    ends = np.cumsum(lanes)

    def free(value: Expr) -> Expr:
        return concatenate(
            [x.free(value[end - count : end]) for x, count, end in zip(members, lanes, ends, strict=True)], 0
        )

    fields = [
        name for name in ("value", "log_jacobian", "normaliser", "inverse") if getattr(members[0], name) is not None
    ]
    joined = {name: _joined([getattr(member, name) for member in members], lanes) for name in fields}
    return Coordinates(members[0].form, np.concatenate([member.leaves for member in members]), free=free, **joined)


def rolled_limits(parts: Sequence[Part], limits: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    lo, hi = (
        np.concatenate([np.broadcast_to(own[side], part.value.shape) for part, own in zip(parts, limits, strict=True)])
        for side in (0, 1)
    )
    return lo, hi


def unrolled_factors(members: Sequence[Part], nodes: Nodes, lanes: Nodes) -> Iterable[tuple[Nodes, Origin]]:
    """The factors of a rolled part, each with its own member and lane."""
    order, firsts = np.argsort(lanes, kind="stable"), np.cumsum([0, *(part.lanes.size for part in members)])
    nodes, lanes = nodes[order], lanes[order]
    cuts = np.searchsorted(lanes, firsts).tolist()
    for part, first, start, stop in zip(members, firsts.tolist(), cuts, cuts[1:], strict=False):
        if start < stop:
            yield nodes[start:stop], (part, lanes[start:stop] - first)


def rolled_unknowns(unknowns: Iterable[Unknown], apart: Collection[str]) -> list[Unknown]:
    """For the moves. Those whose names are to be kept `apart` are rolled only with others of the same name."""

    def kind(x: Unknown) -> Hashable | None:
        own = kind_of(x.part, x.coordinates)
        return own and (own, x.helper, x.name in apart and x.name)

    def rolled(members: list[Unknown]) -> Unknown:
        part, coordinates = rolled_part([x.part for x in members]), rolled_coordinates([x.coordinates for x in members])
        return replace(members[0], plate=part.plate, lanes=part.lanes, coordinates=coordinates, part=part)

    return [rolled(members) if len(members) > 1 else members[0] for members in alike(unknowns, kind)]
