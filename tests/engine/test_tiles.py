"""Tapes in tiles against plain ones, with tiles so small that small models have many; and the threads that help."""

import threading
import weakref

import numpy as np
import pytest
from test_algebra import random_pair

import pybugs
from pybugs.algebra import Expr, Graph
from pybugs.algebra.calculus import gradient
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.evaluator import Evaluator
from pybugs.engine.instructions import Tape, copy, repeat
from pybugs.engine.layout import Layout

SMALL_TILES = {
    "compiler.FEWEST_TO_TILE": 0,
    "tiles.TILE_SIZE": 0,
    "tiles.FEWEST_TILES": 0,
    "tiles.FEWEST_NODES": 120,
    "tiles.LARGEST_CLUSTER": 40,
    "tiles.FEWEST_USERS": (12, 5),
    "crew.WORTH_WAKING": 1,
    "weights.SHORTEST_SHARED": 8,
    "section.Section.most_edges": 200,
    "section.FEWEST_OF_A_FORM": 6,
    "section.FEWEST_TO_STRETCH": 5,
    "section.SHORTEST_STRETCH": 2,
    "section.LONG": 10,
}
N, J = 300, 30
EFFECTS = """
  for (j in 1:J) { z[j] ~ dnorm(0, 1); u[j] <- s * z[j]; w[j] ~ dnorm(0, t) }
  for (k in 1:5) { b[k] ~ dnorm(0, 0.1) }
  s ~ dunif(0, 3); t ~ dgamma(2, 2)"""
ROWS = {
    "nested": "y[i] ~ dbern(p[i]); logit(p[i]) <- b[1] + inprod(b[], X[i, ]) + w[sorted[i]]",
    "crossed": "y[i] ~ dpois(exp(inprod(b[], X[i, ]) + u[mixed[i]] + w[other[i]]))",
    "scaled": "v[i] ~ dt(inprod(b[], X[i, ]) + u[sorted[i]] - mean(u[]), t * exp(w[mixed[i]]), 4)",
    "as written": "v[i] ~ dnorm(step(b[1] * X[i, 1] + b[2] * X[i, 2] + u[sorted[i]]) + w[mixed[i]], t)",
    "looked up": "c[i] ~ dcat(q[]); v[i] ~ dnorm(b[c[i]] + u[mixed[i]] + w[sorted[i]], t)",
    "vectors": """for (k in 1:2) { m[i, k] <- b[k] * X[i, k] + u[sorted[i]] }
        P[i, 1, 1] <- 2 + t; P[i, 2, 2] <- 2 + exp(m[i, 1]); P[i, 1, 2] <- ilogit(m[i, 2]); P[i, 2, 1] <- P[i, 1, 2]
        v[i] ~ dnorm(logdet(P[i, , ]) + w[mixed[i]], 1)""",
}


def make_tiles_small(monkeypatch):
    for name, value in SMALL_TILES.items():
        monkeypatch.setattr(f"pybugs.engine.{name}", value)


def model_of(rows):
    rng, text = np.random.default_rng(0), f"model {{ for (i in 1:N) {{ {rows} }} {EFFECTS} }}"
    data = {"X": rng.normal(size=(N, 5)) * (rng.random((N, 5)) < 0.9), "v": rng.normal(size=N), "q": [0.2, 0.3, 0.5]}
    data |= {"sorted": np.arange(N) * J // N + 1, "mixed": rng.integers(J, size=N) + 1, "y": rng.integers(2, size=N)}
    data |= {"other": rng.integers(J, size=N) + 1, "N": N, "J": J}
    return pybugs.loads(text, {name: x for name, x in data.items() if f"{name}[" in text or name in "NJ"})


def results(graph, outputs, leaves, varying, states):
    """The outputs, each alone and then together, after the varying leaves have changed since the prelude."""
    layout = Layout(graph)
    slots, compiled = layout.slots(leaves), compile_tapes(layout, outputs, leaves[varying])
    memory, found = layout.new_memory(), []
    Tape.joining(*layout.setup)(memory)
    memory[slots] = states[0]
    compiled.prelude(memory)
    for k, state in enumerate(states[1:]):
        memory[slots[varying]] = state[varying]
        (compiled.shared + compiled.own[k] if k < len(outputs) else compiled.body)(memory)
        for at in [k] if k < len(outputs) else range(len(outputs)):
            found.append(memory[compiled.offsets[at] :][: outputs[at].size].copy())
    return np.concatenate(found), layout.crew


def compare(monkeypatch, graph, terms, leaves, states, masks):
    """Returns whether there were tiles."""
    outputs = [Expr.of(graph, terms).sum().nodes(graph).reshape(1), gradient(graph, terms, 1.0, leaves), terms[::2]]
    plain = [results(graph, outputs, leaves, varying, states)[0] for varying in masks]
    make_tiles_small(monkeypatch)
    tiled = [results(graph, outputs, leaves, varying, states) for varying in masks]
    for expected, (found, _) in zip(plain, tiled, strict=True):
        assert np.isfinite(expected).all()
        assert found == pytest.approx(expected, rel=1e-10, abs=1e-10)
    return any(crew for _, crew in tiled)


@pytest.mark.parametrize("seed", range(20))
def test_random_expressions_have_the_same_values_in_tiles(monkeypatch, seed):
    graph, leaves, nodes, _, x = random_pair(seed, 150)
    masks = [np.ones(x.size, bool), np.arange(x.size) < 150]
    compare(monkeypatch, graph, nodes, leaves, [np.roll(x, k) for k in range(5)], masks)


@pytest.mark.parametrize("name", ROWS)
def test_models_have_the_same_density_and_gradient_in_tiles(monkeypatch, name):
    posterior, rng = model_of(ROWS[name]).posterior, np.random.default_rng(1)
    graph, leaves = posterior.graph, posterior.leaves
    states = np.where(graph.whole[leaves], rng.integers(1, 4, (5, leaves.size)), rng.random((5, leaves.size)) - 1)
    states = np.clip(states, graph.lo[leaves] + 0.5 * (graph.whole[leaves] == 0), graph.hi[leaves])
    masks = [np.ones(leaves.size, bool), *(np.isin(leaves, x.coordinates.leaves) for x in posterior.unknowns)]
    assert compare(monkeypatch, graph, posterior.factors, leaves, states, masks)


@pytest.mark.parametrize("rows", [40, 600])
def test_an_infinite_coefficient_spares_the_rows_that_lack_it(rows):
    graph, rng = Graph(), np.random.default_rng(2)
    leaves, table = graph.leaves(9), rng.normal(size=(rows, 9)) * (rng.random((rows, 9)) < 0.7)
    sums, x = (Expr.of(graph, leaves) * table).sum().nodes(graph), rng.normal(size=9)
    found = Evaluator(graph, sums, leaves)(np.where(np.arange(9) == 2, np.inf, x))
    assert found == pytest.approx(np.where(table[:, 2] == 0, table @ x, np.copysign(np.inf, table[:, 2])))


@pytest.fixture
def helpers(monkeypatch):
    """The helpers' threads, as they are started."""
    make_tiles_small(monkeypatch)
    started, start = [], threading.Thread.start

    def noting(thread):
        started.extend([thread] * ("_serve" in repr(getattr(thread._target, "function", ""))))
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", noting)
    return started


def draws_of(model, chains, threads):
    run = model.start(chains=chains, seed=3, iterations=40, threads=threads)
    run.watch(["b", "t"])
    for _ in run.ensemble.burn(30, brief=True):
        pass
    run.sample(40)
    return run.values, [chain.memory.tobytes() for chain in run.ensemble.chains]


@pytest.mark.parametrize(("name", "chains"), [("nested", 1), ("crossed", 2)])
def test_helpers_change_no_digit_and_come_only_for_spare_threads(helpers, name, chains):
    model = model_of(ROWS[name])
    expected, memories = draws_of(model, chains, 1)
    assert np.ptp(expected, axis=2).all()
    for threads in (chains, chains + 1, 7):
        assert not helpers
        found, others = draws_of(model, chains, threads)
        assert np.array_equal(found, expected) and others == memories
        assert bool(helpers) == (threads > chains) and not any(thread.is_alive() for thread in helpers)
        helpers.clear()


def test_helpers_end_when_a_chain_fails(helpers):
    crew = model_of(ROWS["nested"]).sampler().layout.crew
    with pytest.raises(KeyboardInterrupt), crew.helping(1, 3):
        raise KeyboardInterrupt
    assert len(helpers) == 2 and not any(thread.is_alive() for thread in helpers)


def test_a_tapes_words_keep_what_they_point_into():
    pairs = np.array([[0, 1]], np.int32)
    words, alive = (Tape() + Tape.calling(copy, None, 1, pairs)).words, weakref.ref(pairs)
    del pairs
    assert alive() is not None
    repeat(memory := np.array([1.0, 2.0]), 1, words)
    assert memory[0] == 2


@pytest.mark.parametrize("sums", [3, 5, 8, 13])
@pytest.mark.parametrize("last", [1.0, np.inf])
def test_long_sums_of_the_same_nodes_skip_one_whose_weight_is_zero(sums, last):
    graph, rng = Graph(), np.random.default_rng(3)
    leaves, table, x = graph.leaves(300), rng.normal(size=(sums, 300)), rng.normal(size=300)
    table[1:, 150], x[150] = 0, 0
    expected = table @ x
    x[150] = last
    expected[0] += table[0, 150] * last
    nodes = (Expr.of(graph, leaves) * table).sum().nodes(graph)
    assert Evaluator(graph, nodes, leaves)(x) == pytest.approx(expected)
