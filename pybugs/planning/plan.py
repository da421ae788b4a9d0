"""A plan: the steps of a sweep, as plain data. It is made on a fork of the posterior's graph, which stays frozen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Graph, Nodes
from pybugs.algebra.forks import fork, grafted
from pybugs.analysis import thresholds
from pybugs.analysis.component import Component, alike_components
from pybugs.analysis.elimination import tighten
from pybugs.analysis.restating import Restatement, absorb_walls
from pybugs.analysis.stages import stages
from pybugs.analysis.terms import Group, Terms, leaves_of, value_counts
from pybugs.errors import UsageError
from pybugs.moves.chosen import KINDS
from pybugs.moves.cuts import below_cuts
from pybugs.moves.restated import Restated
from pybugs.moves.step import Draw, Repeated, Step
from pybugs.planning.matchers import MATCHERS
from pybugs.planning.styles import STYLES, USUAL
from pybugs.posterior.parts import Side
from pybugs.posterior.rolling import rolled_unknowns
from pybugs.posterior.target import Posterior
from pybugs.system.records import read_only


class Choice(NamedTuple):
    """A style for a component, whose steps run so many times in a sweep. A component with two runs both in turn."""

    component: int
    style: str
    repeats: int = 1


@read_only
class Plan:
    """`components` has the posterior's leaves in each. `start` runs once, on a new chain."""

    graph: Graph
    steps: tuple[Step, ...]
    components: list[Nodes]
    fixed: Nodes
    start: tuple[Step, ...] = ()

    def all_steps(self) -> Iterator[Step]:
        for step in self.steps:
            yield from step.family()

    @property
    def restatements(self) -> list[Restatement]:
        return [step.restatement for step in self.all_steps() if isinstance(step, Restated)]

    def outline(self) -> list[tuple[str, int, int]]:
        """Enough to tell two plans apart."""
        return [(step.kind, step.leaves.size, len(step.terms)) for step in self.all_steps() if step.kind]


def steps_for(component: Component, first: int = 0) -> list[Step]:
    """By the first of the matchers, from this one on, that takes the component."""
    if not (component.groups or component.asked_whole.size):
        return []
    for number in range(first, len(MATCHERS)):
        steps = MATCHERS[number](component, partial(steps_for, first=number + 1))
        if steps is not None:
            return steps
    raise AssertionError("the last matcher takes anything")


def _check_overrides(posterior: Posterior, overrides: Mapping[str, str]) -> None:
    names = sorted({unknown.name for unknown in posterior.unknowns})
    for name, kind in overrides.items():
        if kind not in KINDS:
            raise UsageError(f"there is no sampler called {kind}", advice=f"The kinds are {', '.join(KINDS)}.")
        if name not in names:
            advice = f"The variables that are sampled are {', '.join(names[:30])}." if names else None
            raise UsageError(f"{name} is not a variable that needs a sampler", advice=advice)


def _by_range(graph: Graph, groups: list[Group]) -> list[Group]:
    """Each discrete group is split into its states, which have few values, and its counts."""
    split = []
    for group in groups:
        few = value_counts(graph, group.flat) <= thresholds.MOST_VALUES
        mixed = group.form == "discrete" and few.any() and not few.all()
        split += [group[few], group[~few]] if mixed else [group]
    return split


def _part_of(entire: Component, groups: list[Group]) -> Component:
    terms = entire.terms if groups is entire.groups else entire.terms[entire.terms.touch(leaves_of(groups))]
    return replace(entire, terms=terms, density=terms, groups=groups, known={})


def _as_chosen(component: Component, choices: Sequence[Choice]) -> list[Step]:
    steps: list[Step] = []
    for choice in choices:
        style = STYLES[choice.style]
        # Plans that take turns must hold the same leaves.
        if len(choices) > 1:
            style = replace(style, restates=False)
        own = steps_for(replace(component, style=style, may_defer=len(choices) == 1, known={}))
        reason = f"burn-in found {style.name!r} quicker than the usual plan"
        kind = f"repeated {choice.repeats} times" if choice.repeats > 1 else ""
        steps.append(Repeated(*Step.basics(component, kind, reason, component.leaves), tuple(own), choice.repeats))
    return steps


def _in_stages(entire: Component, posterior: Posterior, fixed: Nodes) -> Plan:
    graph, cuts = entire.graph, posterior.cut_leaves
    sources = grafted(graph, posterior.without_cuts(cuts))
    copying = Draw(*Step.basics(entire, "", "", cuts), sources)
    steps: list[Step] = []
    for groups in stages(entire.terms, entire.groups, cuts, posterior.cut_sources) if entire.groups else [[]]:
        stage = replace(_part_of(entire, groups), style=replace(USUAL, restates=False), may_defer=False)
        stage = replace(stage, below_cut=bool(stage.terms.touch(cuts).any()))
        steps += [*below_cuts(stage, steps_for(stage), cuts), copying]
    return Plan(graph, tuple(steps), [], fixed, (copying,))


def make_plan(posterior: Posterior, overrides: Mapping[str, str], choices: Sequence[Choice] = ()) -> Plan:
    """`overrides` maps a variable's name to the user's kind of update."""
    _check_overrides(posterior, overrides)
    graph = fork(posterior.graph)
    groups = [Group.of(unknown) for unknown in rolled_unknowns(posterior.unknowns, {*overrides, *posterior.held})]
    fixed = leaves_of([group for group in groups if group.unknown.name in posterior.held])
    groups = [group for group in groups if group.unknown.name not in posterior.held]
    with np.errstate(all="ignore"):
        terms = Terms.adding(graph, posterior.factors)
        tighten(terms, leaves_of([group for group in groups if group.form == "discrete"]))
        terms = absorb_walls(terms, leaves_of([group for group in groups if group.form != "discrete"]))
        private = posterior.private_leaves, posterior.private_factors
        entire = Component(
            terms, _by_range(graph, groups), USUAL, terms, fixed=fixed, chosen=dict(overrides), private=private
        )
        entire = replace(entire, likelihood=lambda: posterior.factors[posterior.sides() == Side.LIKELIHOOD])
        if posterior.cut_leaves.size:
            return _in_stages(entire, posterior, fixed)
        if private[0].size or not groups:  # full conditionals join leaves that no term does
            return Plan(graph, tuple(steps_for(entire)), [], fixed)
        components = [_part_of(entire, members) for members, _ in alike_components(terms, entire.groups)]
        steps = []
        for number, component in enumerate(components):
            own = [choice for choice in choices if choice.component == number]
            steps += _as_chosen(component, own) if own else steps_for(component)
    return Plan(graph, tuple(steps), [component.leaves for component in components], fixed)
