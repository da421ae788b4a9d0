"""The work behind R's `pybugs::run`, and behind the methods of the fit that it returns."""

from __future__ import annotations

import inspect
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pybugs.errors import Source, UsageError
from pybugs.model import load, resume
from pybugs.r.requests import Reply, Request
from pybugs.r.values import argument, by_chain, call, for_r, members, values_in
from pybugs.r.wire import Vector
from pybugs.results.table import Table
from pybugs.runs.samples import Samples

_LOST = "this table is from another R session, so make it again from its fit"
_ONLY_FOR_PYTHON = {"checkpointer", "locate", "rows", "to_arviz", "to_pandas", "warn_of_problems"}


def _given(item: Vector | None, role: str) -> Any:
    """Text names files, alone or as unnamed items of a list."""
    if item is not None and isinstance(item.items, tuple):
        return list(item.items)
    if item is not None and isinstance(item.items, list):
        parts = [_given(each, role) for name, each in members(item) if not name]
        named = [(name, each) for name, each in members(item) if name]
        own = Vector([each for _, each in named], {"names": Vector(tuple(name for name, _ in named))})
        return [*parts, values_in(own, role)]
    return values_in(item, role)


def _inits(inits: Vector | None) -> Any:
    if inits is None or isinstance(inits.items, tuple):
        return argument(inits)
    chains = by_chain(inits) or ([inits] if len(inits.items) else [])
    return [_given(chain, "starting values") for chain in chains]


def _fit(samples: Samples) -> Reply:
    """R keeps a checkpoint with each fit, which is how one outlives this process."""
    with tempfile.TemporaryDirectory() as folder:
        samples.save(path := Path(folder, "fit"))
        checkpoint = path.read_bytes()
    fit = {
        "table": for_r(samples.summary(diagnostics=True)),
        "mcmc": for_r(samples),
        "converged": samples.converged,
        "problems": tuple(map(str, samples.problems)),
        "interrupted": samples.interrupted,
        "seed": float(samples.seed),
    }
    return Reply(Vector(fit, {"class": "pybugs_fit"}), samples, {"checkpoint": checkpoint})


def _arguments(request: Request, name: str) -> list[tuple[str, Any]]:
    """A table among them comes as its key."""

    def meant(item: Vector) -> Any:
        if "pybugs_key" in item.attribute("class"):
            return request.lookup(item.items[0], UsageError(_LOST))
        if isinstance(item.items, list) and not item.attribute("names"):
            return [meant(each) for _, each in members(item)]
        return argument(item)

    return [(own, meant(item)) for own, item in members(request.raw[name])]


def run(request: Request) -> Reply:
    source = request["path"] or Source("<model>", request["text"])
    data, inits = _given(request.raw["data"], "data"), _inits(request.raw["inits"])
    model = load(source, data, inits, **request["model_options"])
    return _fit(call(model.sample, _arguments(request, "options")))


def revive(request: Request) -> Reply:
    if not request["checkpoint"]:
        raise UsageError(_LOST)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "this fit")).write_bytes(request["checkpoint"])
        return Reply(None, resume(path, threads=request["threads"], progress=request["progress"]))


def _public(thing: Any, besides: Iterable[str] = ()) -> list[str]:
    return sorted({name for name in dir(thing) if not name.startswith("_")}.difference(besides))


def methods(request: Request) -> Reply:
    """Every method of `Samples` is one of a fit, so a new one needs no code here or in R."""
    return Reply(tuple(x for x in _public(Samples, _ONLY_FOR_PYTHON) if inspect.isfunction(getattr(Samples, x))))


def _table(table: Table) -> Reply:
    """R reaches what a kind of table adds to `Table` in the same way."""
    added = _public(table, dir(Table((), {})))
    functions = tuple(name for name in added if inspect.isfunction(getattr(type(table), name, None)))
    return Reply(for_r(table), table if added else None, {"members": tuple(added), "methods": functions})


def member(request: Request) -> Reply:
    """R's objects do not change, so a method that changes the run gives a new fit. The old one has its checkpoint."""
    name = request["name"]
    owner = request.release() if name in ("extend", "complete") else request.held
    if inspect.ismethod(result := getattr(owner, name)):
        result = call(result, _arguments(request, "arguments"))
    if isinstance(result, Samples):
        return _fit(result)
    return _table(result) if isinstance(result, Table) else Reply(for_r(result))
