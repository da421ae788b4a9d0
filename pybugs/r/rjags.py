"""The work behind the stand-in for rjags. Results are built here as rjags's classes, ready for R."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pybugs.errors import Source, UsageError, collecting_warnings, warn
from pybugs.jags import IMITATED_VERSION, seeds
from pybugs.jags.chains import Chains, data_of
from pybugs.jags.monitors import AnyMonitor, NodeMonitor, new_monitor
from pybugs.model import load
from pybugs.r.requests import Reply, Request
from pybugs.r.values import by_chain, mcmc_list, seed_entries, values_in
from pybugs.r.wire import Vector
from pybugs.read import parse_model, read_values
from pybugs.read.files import read_source
from pybugs.read.sources import names_of
from pybugs.runs.settings import MOST_CHAINS, whole


def _source(request: Request) -> Source:
    return Source(request["name"], "\n".join(request.strings("text")))


def _changed(chains: Chains, value: Any = None, **more: Any) -> Reply:
    kept = {"states": chains.states(), "iteration": float(chains.iteration), "adapting": chains.adapting}
    return Reply(value, chains, kept | {"reported": tuple(chains.reported)} | more)


def _built(request: Request, inits: Sequence[Vector | None], data_seed: int | None) -> Chains:
    seed = seeds.seed_from([seed_entries(each) for each in inits])
    data = values_in(request.raw["given"], "data")
    if data_seed is None:
        own = seed_entries(request.raw["given"])
        data_seed = seeds.seed_from([own]) if own else seed
    model = load(_source(request), data, dialect="jags", seed=data_seed)
    starts = [read_values(values_in(each, "starting values"), "inits") for each in inits]
    chains = Chains(model, starts, seed, request["threads"])
    chains.steered.started().progress.wanted = bool(request["progress"])
    return chains


def names(request: Request) -> Reply:
    """Those that the model may want from an environment."""
    return Reply(tuple(sorted(names_of(parse_model(_source(request), "jags")))))


def new(request: Request) -> Reply:
    count = whole("n.chains", request["chains"], 1, MOST_CHAINS)
    inits = by_chain(request.raw["inits"]) or [request.raw["inits"]] * count
    if len(inits) != count:
        raise UsageError(f"there are starting values for {len(inits)} chains, but n.chains is {count}")
    chains = _built(request, inits, None)
    model = chains.model
    used = names_of(model.inputs.program)
    data = {name: values for name, values in data_of(model).items() if name in used}
    variables = tuple({**data, **model.dag.variables})
    return _changed(chains, data=data, variables=variables, data_seed=float(model.seed))


def revive(request: Request) -> Reply:
    """The chains start where they stood, and are tuned again."""
    with collecting_warnings():
        chains = _built(request, request.raw["states"].items, request["data_seed"])
    chains.iteration, chains.adapting = request["iteration"], request["adapting"]
    chains.reported = set(request.strings("reported"))
    return Reply(None, chains)


def _chains(request: Request) -> Chains:
    chains: Chains = request.held
    chains.steered.started().progress.wanted = bool(request["progress"])
    return chains


def recompile(request: Request) -> Reply:
    """JAGS begins to count and to adapt again. What the chains have learned is worth keeping."""
    chains = _chains(request)
    chains.iteration, chains.adapting = 0, True
    return _changed(chains)


def adapt(request: Request) -> Reply:
    chains = _chains(request)
    enough = chains.adapt(request["iterations"])
    chains.adapting &= not request["end"]
    return _changed(chains, enough or not chains.adapting)


def update(request: Request) -> Reply:
    chains = _chains(request)
    chains.update(request["iterations"])
    return _changed(chains)


def _sample(request: Request, wanted: Sequence[tuple[str, str]]) -> list[AnyMonitor]:
    """As in rjags, the monitors are sorted by name, and those that cannot be set are dropped while any remain."""
    chains, thin = _chains(request), whole("thin", request["thin"], 1)
    iterations = whole("n.iter", request["iterations"], thin)
    monitors, faults = [], []
    for text, kind in sorted(set(wanted)):
        try:
            monitors.append(new_monitor(chains.steered, text, kind, chains.iteration + thin, thin))
        except UsageError as fault:
            faults.append(UsageError(f"{text} cannot be monitored: {fault.cause}", advice=fault.advice))
    if not monitors or (faults and request["operation"] == "rjags.dic_samples"):
        raise faults[0] if faults else UsageError("there is nothing to monitor: give variable.names")
    for each in faults:
        warn(each.cause, advice=each.advice)
    chains.update(iterations - iterations % thin, monitors)
    chains.warn_of_problems(monitors)
    return monitors


def coda_samples(request: Request) -> Reply:
    monitors = _sample(request, [(text, "trace") for text in request.strings("variables")])
    names: list[str] = []
    parts = []
    for monitor in monitors:
        if not isinstance(monitor, NodeMonitor):
            raise UsageError(f"{monitor.text} belongs to no one chain", advice="Get it from jags.samples.")
        names += monitor.defined_names if request["drop_undefined"] else monitor.names
        parts.append(monitor.values if request["drop_undefined"] else monitor.padded)
    return _changed(request.held, mcmc_list(names, np.concatenate(parts), monitors[0].first, monitors[0].thin))


def _mcarray(monitor: AnyMonitor) -> Vector:
    if isinstance(monitor, NodeMonitor):
        values = np.moveaxis(monitor.padded, 1, -1)
        shape, margins = (*monitor.shape, *values.shape[1:]), ("iteration", "chain")[3 - values.ndim :]
    else:
        values = monitor.values
        shape, margins = ((1, values.size), ("iteration",)) if monitor.kind == "trace" else (values.shape, ())
    span = np.array([monitor.first, monitor.due - monitor.thin, monitor.thin], float)
    attributes = {
        "dim": Vector(np.array(shape), {"names": ("",) * (len(shape) - len(margins)) + margins}),
        "class": "mcarray",
        "varname": monitor.text,
        "type": monitor.kind,
        "iterations": Vector(span, {"names": ("start", "end", "thin")}),
        "valuenames": tuple(monitor.names),
    }
    return Vector(values, attributes)


def jags_samples(request: Request) -> Reply:
    texts, kinds = request.strings("variables"), request.strings("types")
    if len(kinds) not in (1, len(texts)):
        raise UsageError(f"there are {len(kinds)} types for {len(texts)} variable.names")
    monitors = _sample(request, list(zip(texts, kinds * len(texts), strict=False)))
    by_kind = {kind: {x.text: _mcarray(x) for x in monitors if x.kind == kind} for kind in kinds}
    return _changed(request.held, by_kind if len(by_kind) > 1 or request["as_list"] else by_kind[kinds[0]])


def dic_samples(request: Request) -> Reply:
    monitors = {x.text: x for x in _sample(request, [("deviance", "mean"), (request["type"], "mean")])}
    if taken := [text for text, monitor in monitors.items() if isinstance(monitor, NodeMonitor)]:
        raise UsageError(f"the model has a variable called {taken[0]}", advice="Rename it, to use dic.samples.")
    deviance, penalty = (
        Vector(monitors[text].values, {"names": tuple(monitors[text].names), "class": "mcarray"})
        for text in ("deviance", request["type"])
    )
    dic = {"deviance": deviance, "penalty": penalty, "type": request["type"]}
    return _changed(request.held, Vector(dic, {"class": "dic"}))


def samplers(request: Request) -> Reply:
    updates = _chains(request).samplers()
    return Reply(Vector([nodes for _, nodes in updates], {"names": tuple(how for how, _ in updates)}))


def read_data(request: Request) -> Reply:
    source = read_source(request["path"])
    return Reply({name: datum.values for name, datum in read_values(source).items()} | seeds.entries_in(source.text))


def new_seeds(request: Request) -> Reply:
    count, seed = whole("nchain", request["chains"], 1, None), seeds.seed_from([])
    return Reply([seeds.entries_for(seed, chain) for chain in range(count)])


def version(request: Request) -> Reply:
    return Reply(IMITATED_VERSION)
