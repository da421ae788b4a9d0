"""What shows which program a model was written for: syntax that only some accept, and the form of its data."""

from collections.abc import Iterator
from typing import NamedTuple

from pybugs.errors import Place
from pybugs.library import keywords
from pybugs.library.registry import DISTRIBUTIONS, FUNCTIONS, R_FUNCTIONS
from pybugs.read.model import nodes_of, opens_as_jags
from pybugs.read.syntax import (
    PART,
    Bounds,
    Call,
    Chain,
    Conditional,
    Dialect,
    Inputs,
    Logical,
    Node,
    Program,
    Stochastic,
)

NAMES: dict[Dialect, str] = {"bugs": "BUGS", "jags": "JAGS", "jags3": "JAGS 3", "nimble": "NIMBLE"}

Family = tuple[Dialect, ...]
BUGS: Family = ("bugs",)
JAGS: Family = ("jags",)
NIMBLE: Family = ("nimble",)

_GROUPS = {
    "^ %*% %% < <= > >= == != && || ! dinterval length c rep": JAGS + NIMBLE,
    "%/% ifelse dsum dround dim dmnorm.vcov": JAGS,
    "dflat car.normal car.proper": BUGS + NIMBLE,
    "cut ranked dloglik car.l1 mv.car spatial.exp spatial.disc cumulative integral solution": BUGS,
    "dconstraint dcar_normal dcar_proper dhalfflat dinvgamma dinvwish dlkj_corr_cholesky": NIMBLE,
}
_CALLS = {name: family for names, family in _GROUPS.items() for name in names.split()}


class Mark(NamedTuple):
    place: Place
    words: str
    family: Family


class Clues(NamedTuple):
    """`reason` follows "because". `nimble` says that something in the text is NIMBLE's alone."""

    dialect: Dialect | None
    reason: str
    nimble: bool


def _call_mark(call: Call) -> Mark | None:
    name = call.function
    if call.names:
        return Mark(call.place, "named arguments", NIMBLE)
    if name == PART:
        return Mark(call.place, "subscripts on an expression", NIMBLE)
    family = _CALLS.get(name)
    if not family and name not in FUNCTIONS and name not in DISTRIBUTIONS:
        family = NIMBLE if name in R_FUNCTIONS or keywords.is_nimbles(name, after_tilde=True) else None
    return Mark(call.place, f"'{name}'", family) if family and not keywords.is_users(name) else None


def _mark(node: Node) -> Mark | None:
    match node:
        case Call():
            return _call_mark(node)
        case Stochastic(link=str()):
            return Mark(node.place, "a link on the left of '~'", NIMBLE)
        case Stochastic():
            formula = next((each for each in node.distribution.arguments if isinstance(each, Call | Chain)), None)
            return Mark(formula.place, "an expression as an argument", JAGS + NIMBLE) if formula else None
        case Conditional():
            return Mark(node.place, "'if'", NIMBLE)
        case Bounds(around=True):
            return Mark(node.place, "bounds around a distribution", NIMBLE)
        case Bounds(kind="C"):
            return Mark(node.place, "C(,)", BUGS)
        case Logical(link="D"):
            return Mark(node.place, "D(,)", BUGS)
    return None


def _marks(program: Program) -> Iterator[Mark]:
    if program.notation and program.notation.equals_sign:
        yield Mark(program.notation.equals_sign, "'=' for '<-'", JAGS)
    yield from filter(None, map(_mark, nodes_of(program)))


def weigh(inputs: Inputs) -> Clues:
    program, notation = inputs.program, inputs.program.notation
    marks = sorted(_marks(program), key=lambda mark: (len(mark.family), mark.place.line))
    nimble = any(mark.family == NIMBLE for mark in marks)
    if notation and opens_as_jags(notation.text, notation.block) and not nimble:
        return Clues("jags", "it opens with a var line or a data block", nimble)
    left = [each for each in BUGS + JAGS + NIMBLE * nimble if all(each in mark.family for mark in marks)]
    if len(left) == 1:
        place, words, family = marks[0]
        who = " and ".join(NAMES[each] for each in family)
        return Clues(left[0], f"only {who} accept{'s' * (len(family) == 1)} {words} (line {place.line})", nimble)
    # Data are written alike for JAGS and for NIMBLE.
    if inputs.forms and not nimble:
        if inputs.forms == {"dump"}:
            return Clues("jags", "its data are an R dump", nimble)
        if "dump" not in inputs.forms:
            form = "an .odc document" if "odc" in inputs.forms else f"a BUGS {min(inputs.forms)}"
            return Clues("bugs", f"its data are in {form}", nimble)
    return Clues(None, "", nimble)
