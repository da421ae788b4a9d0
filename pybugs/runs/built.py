"""A model as its runs see it: inputs, graph and posterior, and the samplers built for it so far."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from pybugs.errors import ModelError, Source, collecting_warnings
from pybugs.graph import build
from pybugs.graph.dag import Dag
from pybugs.planning import Sampler
from pybugs.planning.plan import Choice
from pybugs.posterior import Posterior, derive
from pybugs.read.model import read_as
from pybugs.read.syntax import Inputs, Program, Values
from pybugs.runs.definitions import Definitions
from pybugs.runs.monitors import Monitors, choose_monitors
from pybugs.runs.readings import Built, with_other_reading, worked_out
from pybugs.runs.settings import seed_or_new
from pybugs.starts.starting import Starter
from pybugs.system import FilePath, room


class BuiltModel:
    """Users get the subclass `pybugs.Model`, which adds the methods that make runs."""

    def __init__(
        self, inputs: Inputs, full_conditionals: bool = False, pick: Sequence[int] = (), seed: int | None = None
    ) -> None:
        self.inputs = inputs
        self.full_conditionals = bool(full_conditionals)
        self.pick = tuple(pick)
        self.seed = seed_or_new(seed)
        self.dag, self.posterior = worked_out(inputs, self._build)
        self.inputs = replace(inputs, program=read_as(inputs.program, self.dag.program.dialect))
        self.definitions = Definitions(self.inputs.program)
        self._samplers: dict[object, Sampler] = {}

    def _build(self, program: Program) -> Built:
        dag = build(program, self.inputs.data, self.seed)
        with room.building(program.place):
            return dag, self.derived(dag)

    def derived(self, dag: Dag) -> Posterior:
        return derive(dag, self.full_conditionals)

    @classmethod
    def rebuilt(cls, definitions: Definitions | None, *arguments: Any) -> Self:
        """From the constructor's arguments, without the warnings that were given the first time. Pickles name this."""
        with collecting_warnings(), definitions.applied() if definitions else nullcontext():
            model = cls(*arguments)
        model.definitions = definitions or model.definitions
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        """Tapes hold addresses, so a copy is built afresh. The user's own functions and distributions go along."""
        return self.rebuilt, (self.definitions, self.inputs, self.full_conditionals, self.pick, self.seed)

    @property
    def source(self) -> Source:
        return self.inputs.program.place.source

    @cached_property
    def starter(self) -> Starter:
        return Starter(self.posterior)

    def sampler(self, overrides: Mapping[str, str] | None = None, choices: Sequence[Choice] = ()) -> Sampler:
        """The updates planned for this model. `overrides` maps a variable's name to a kind of update.

        `choices` are those of an audition.
        """
        key = tuple(sorted((overrides or {}).items())), tuple(choices)
        if key not in self._samplers:
            with room.building(self.inputs.program.place):
                self._samplers[key] = Sampler(self.posterior, overrides, choices)
        return self._samplers[key]

    def monitors(self, texts: Sequence[str]) -> Monitors:
        return choose_monitors(self.posterior, texts)

    def explained(self, error: ModelError, inits: Sequence[Values]) -> ModelError:
        """An error in starting a run, with a word on any other dialect in which the model would start."""
        return with_other_reading(error, replace(self.inputs, inits=tuple(inits)), self._build)

    def plot(self, path: FilePath | None = None) -> Any:
        """A Matplotlib figure of the model's graph, with its plates. It is saved if there is a path."""
        from pybugs.results.diagram import draw_graph

        return draw_graph(self.dag.program, self.inputs.data.keys(), path)
