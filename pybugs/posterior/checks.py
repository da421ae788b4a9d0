"""Faults that the data alone reveal, each reported once with its element, its value and the rule."""

from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import NoReturn

import numpy as np

from pybugs.algebra import Expr
from pybugs.errors import ModelError
from pybugs.graph.wording import and_others
from pybugs.library.distribution import Domain
from pybugs.posterior.parts import Array, Mask, Part, by_lane, constant_limits, pick

MOST_SHOWN = 6
EDGE_ADVICE = "A value on the very edge of the range, such as 0, must be moved inside it, or treated as censored."


def shown(values: Array) -> str:
    flat = np.reshape(values, -1)
    words = ["unknown" if np.isnan(x) else f"{x:.10g}" for x in flat[:MOST_SHOWN]]
    return words[0] if flat.size == 1 else f"({', '.join(words)}{', ...' * (flat.size > MOST_SHOWN)})"


def named_parameters(part: Part) -> Iterator[tuple[tuple[str, Domain], Expr]]:
    """Any arguments beyond the named ones are like the last."""
    named = list(part.distribution.parameters.items())
    return zip(chain(named, repeat(named[-1])) if named else (), part.parameters, strict=False)


def call_shown(part: Part, values: list[Array]) -> str:
    arguments = (
        f"{name} = {shown(value)}" for ((name, _), _), value in zip(named_parameters(part), values, strict=True)
    )
    return f"{part.distribution.name}({', '.join(arguments)})"


def _call(part: Part, lane: int) -> str:
    return call_shown(part, [pick(x, [lane]).known() for x in part.parameters])


def _element(part: Part, faulty: Mask) -> tuple[tuple[int, ...], str]:
    at = tuple(np.argwhere(faulty)[0].tolist())
    return at, part.plate.variable.element(int(part.positions[at]))


def _flat_advice(part: Part, value: Array) -> str | None:
    improper = part.distribution.vague_at_zero and np.all(value == 0)
    if not improper or part.value.is_constant or not all(x.is_constant for x in part.parameters):
        return None
    return "For a vague prior write a small number, such as 0.001, and for a flat one dflat()."


def _refuse_parameter(part: Part, number: int, name: str, rule: str, faulty: Mask) -> NoReturn:
    at = tuple(np.argwhere(faulty)[0].tolist())
    parameter, call = part.parameters[number], part.plate.statement.distribution
    value = parameter.known()[at if faulty.shape == parameter.shape else at[0]]
    if np.isnan(value).all() and not parameter.is_constant and parameter[at[0]].graph is not None:
        fact = "can never be"
    else:
        fact = "is not a number, as after log(-1) or 0/0" if np.isnan(value).all() else f"is {shown(value)}"
    raise ModelError(
        f"{part.name(at[0])} ~ {call.function}: the argument {name} must be {rule}, but {fact}"
        + and_others(int(by_lane(faulty).any(1).sum())),
        call.arguments[number].place if number < len(call.arguments) else call.place,
        part.distribution.argument_advice(*(pick(x, [at[0]]) for x in part.parameters))
        or _flat_advice(part, value)
        or "Check the data and the formulas that this argument comes from.",
    )


def parameter_conditions(part: Part, stricter: Mapping[str, Domain] | None = None) -> list[Expr]:
    """Raises for constant arguments that are invalid, and returns the conditions that depend on unknowns."""
    conditions = []
    for number, ((name, domain), parameter) in enumerate(named_parameters(part)):
        if parameter.is_constant and (undefined := np.isnan(parameter.offset)).any():
            _refuse_parameter(part, number, name, domain.rule, undefined)
        domain = (stricter or {}).get(name, domain)
        holds = domain.holds(parameter)
        if (faulty := holds.known() == 0).any():
            _refuse_parameter(part, number, name, domain.rule, faulty)
        conditions.append(holds)
    for rule, holds in part.distribution.conditions(*part.parameters):
        if (faulty := np.atleast_1d(holds.known() == 0)).any():
            lane, (rule, _, advice) = int(faulty.argmax()), rule.partition("\n")
            raise ModelError(
                f"{part.name(lane)} ~ {_call(part, lane)}: {rule}{and_others(int(faulty.sum()))}",
                part.plate.statement.distribution.place,
                advice or "Check the arguments and their order.",
            )
        conditions.append(holds)
    return [holds for holds in conditions if not holds.is_constant]


def range_shown(lo: float, hi: float) -> str:
    if np.isinf(lo) or np.isinf(hi):
        return f"at least {lo:.10g}" if np.isinf(hi) else f"at most {hi:.10g}"
    return f"from {lo:.10g} to {hi:.10g}"


def _data_advice(part: Part, value: float, lo: float, hi: float) -> str:
    if advice := part.distribution.range_advice(value, hi):
        return advice
    if part.distribution.discrete and value == 0 and lo == 1 and np.isfinite(hi):
        return "Categories are numbered from 1: add 1 to data that are coded from 0."
    return "Correct the value, write NA if it stands for a missing one, or choose another distribution."


def check_data(part: Part, floors: list[Expr], ceilings: list[Expr]) -> None:
    """The observed elements against the constant limits."""
    values, statement = part.value.known(), part.plate.statement
    for side, (floor, ceiling) in enumerate(((floors[:1], ceilings[:1]), (floors[1:], ceilings[1:]))):
        outside = [values < x.known() for x in floor] + [values > x.known() for x in ceiling]
        if any(faulty.any() for faulty in outside):
            faulty = np.logical_or.reduce(outside)
            at, name = _element(part, faulty)
            lo, hi = (limit[at] for limit in constant_limits(floor, ceiling, values.shape))
            source = "its bounds only allow" if side else f"{_call(part, at[0])} only gives"
            raise ModelError(
                f"{name} is {shown(values[at])}, but {source} values {'' if np.isfinite(lo + hi) else 'of '}"
                f"{range_shown(lo, hi)}{and_others(int(faulty.sum()))}",
                statement.bounds.place if side and statement.bounds else statement.place,
                "A censored value is written as NA, and an observed one needs bounds that hold it."
                if side
                else _data_advice(part, values[at], lo, hi),
            )
    needs_whole = part.distribution.discrete and not part.distribution.fractional_data
    if needs_whole and (faulty := values > np.floor(values)).any():
        at, name = _element(part, faulty)
        raise ModelError(
            f"{name} is {shown(values[at])}, but {part.distribution.name} only gives whole numbers"
            + and_others(int(faulty.sum())),
            statement.place,
            "Correct the value, or choose a continuous distribution.",
        )


def _impossible_advice(part: Part, lane: int) -> str:
    value, parameters = part.value[lane].known(), [pick(x, [lane]).known()[0] for x in part.parameters]
    if advice := part.distribution.impossible_advice(value, *parameters):
        return advice
    if any(np.isinf(x).any() for x in (value, *parameters)):
        return "Look for a division by zero or the log of zero, in the data and in the formulas for the arguments."
    if part.distribution.discrete or not np.isin(value, (0, 1)).any():
        return "Check the value, and the data, priors and formulas that the arguments come from."
    return EDGE_ADVICE


def refuse_impossible(part: Part, log_densities: Array) -> None:
    """Densities whose constant terms are not finite, so that no values of the unknowns can help."""
    if (faulty := ~np.isfinite(log_densities)).any():
        lane = int(faulty.argmax())
        value = part.value[lane].known()
        subject = "the range allowed for it" if np.isnan(value).all() else f"the value {shown(value)}"
        verdict = "an infinite density" if log_densities[lane] > 0 else "probability zero"
        raise ModelError(
            f"{part.name(lane)} ~ {_call(part, lane)} gives {verdict} to {subject}{and_others(int(faulty.sum()))}",
            part.plate.statement.place,
            _impossible_advice(part, lane),
        )


def refuse_edge_data(part: Part) -> None:
    """At such a value the density is finite only for a shape of exactly 1, where a chain would stay for ever."""
    for edge, number in part.distribution.shapes_at_edges.items():
        at_edge = part.value.known() == edge
        if at_edge.any() and (faulty := at_edge & np.isnan(part.parameters[number].known())).any():
            at, name = _element(part, faulty)
            raise ModelError(
                f"{name} is {edge}, where the density of {_call(part, at[0])} is zero or infinite"
                + and_others(int(faulty.sum())),
                part.plate.statement.place,
                EDGE_ADVICE,
            )


def refuse_empty(part: Part, empty: Mask, lo: Array, hi: Array) -> None:
    if empty.any():
        parameter_conditions(part)
        at, name = _element(part, empty)
        statement = part.plate.statement
        raise ModelError(
            f"{name} has no room: it must be at least {shown(lo[at])} and at most {shown(hi[at])}"
            + and_others(int(empty.sum())),
            statement.bounds.place if statement.bounds else statement.place,
            "Check its bounds, with the lower one first, against its distribution and the data.",
        )


def refuse_improper(part: Part) -> NoReturn:
    raise ModelError(
        f"{part.name(0)} has the improper distribution {part.distribution.name} and no data depend on it, "
        f"so it has no posterior{and_others(part.lanes.size)}",
        part.plate.statement.place,
        "Give it a proper prior or data, or remove it. If the data should depend on it, look for a misspelt name.",
    )
