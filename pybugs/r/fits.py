"""The work behind R's `pybugs::run`, and behind the methods of the fit that it returns."""

from __future__ import annotations

import inspect
import tempfile
from pathlib import Path
from typing import Any

from pybugs.errors import Source, UsageError
from pybugs.model import load, resume
from pybugs.r.requests import Reply, Request
from pybugs.r.values import argument, by_chain, call, for_r, members, values_in
from pybugs.r.wire import Vector
from pybugs.runs.samples import Samples

_ONLY_FOR_PYTHON = {"checkpointer", "rows", "to_arviz", "to_pandas", "warn_of_problems"}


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


def run(request: Request) -> Reply:
    options = request.raw["options"]
    source = request["path"] or Source("<model>", request["text"])
    model_options = {name: argument(item) for name, item in members(request.raw["model_options"])}
    model = load(source, _given(request.raw["data"], "data"), _inits(request.raw["inits"]), **model_options)
    return _fit(call(model.sample, options))


def revive(request: Request) -> Reply:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "this fit")).write_bytes(request["checkpoint"])
        return Reply(None, resume(path, threads=request["threads"], progress=request["progress"]))


def _methods() -> tuple[str, ...]:
    names = (name for name, _ in inspect.getmembers(Samples, inspect.isfunction))
    return tuple(name for name in names if not name.startswith("_") and name not in _ONLY_FOR_PYTHON)


def methods(request: Request) -> Reply:
    """Every method of `Samples` is one of a fit, so a new one needs no code here or in R."""
    return Reply(_methods())


def method(request: Request) -> Reply:
    """R's objects do not change, so a method that changes the run gives a new fit. The old one has its checkpoint."""
    name = request["name"]
    if name not in _methods():
        raise UsageError(f"a fit has no method {name}")
    samples = request.release() if name in ("extend", "complete") else request.held
    result = call(getattr(samples, name), request.raw["arguments"])
    return _fit(samples) if result is samples else Reply(for_r(result))
