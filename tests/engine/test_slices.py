"""What spares the memory of large models, against the plain ways, with limits so low that small models reach it."""

import numpy as np
import pytest
from test_algebra import random_pair
from test_tiles import ROWS, make_tiles_small, model_of

from pybugs.algebra import Expr, Graph, exp, forks
from pybugs.algebra.calculus import gradient
from pybugs.analysis.terms import Terms, total
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.evaluator import Evaluator, Total
from pybugs.engine.instructions import Tape
from pybugs.engine.interpreter import Interpreter
from pybugs.engine.layout import Layout
from pybugs.moves.slices import sliced, with_slices

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")


def treat_all_as_large(monkeypatch):
    make_tiles_small(monkeypatch)
    for module in ("storage", "graph", "calculus"):
        monkeypatch.setattr(f"pybugs.algebra.{module}.LARGE", 0)
    monkeypatch.setattr("pybugs.algebra.storage.BEYOND_THE_HEAP", 0)
    monkeypatch.setattr("pybugs.algebra.forks.FEWEST_EDGES_SHARED", 0)
    monkeypatch.setattr("pybugs.analysis.structure.MOST_ROWS_AT_ONCE", 7)
    monkeypatch.setattr("pybugs.engine.evaluator.FEWEST_TO_SLICE", 0)
    monkeypatch.setattr("pybugs.engine.tiles.MOST_REPEATED", 10)
    monkeypatch.setattr("pybugs.moves.hamiltonian.FEWEST_TO_SLICE", 0)
    monkeypatch.setattr("pybugs.starts.starting.FEWEST_INTERPRETED", 0)


def outputs_of(terms, leaves):
    graph = terms.graph
    return [total(terms.parts(leaves, offsets=True)).nodes(graph), gradient(graph, terms.nodes, terms.weights, leaves)]


@pytest.mark.parametrize("outside", ["s", "b"])
@pytest.mark.parametrize("name", ["nested", "crossed", "as written", "vectors"])
def test_slices_give_the_whole_density_and_gradient(monkeypatch, name, outside):
    """`t` is a scale, and the variable `outside` changes only before a prelude."""
    posterior, rng = model_of(ROWS[name]).posterior, np.random.default_rng(1)
    graph, every = posterior.graph, posterior.leaves
    named = {unknown.name: unknown.coordinates.leaves.ravel() for unknown in posterior.unknowns}
    scales, others = named["t"], named.get(outside, every[:0])
    leaves, terms = np.setdiff1d(every, np.append(scales, others)), Terms.adding(graph, posterior.factors)
    plain = Evaluator(graph, np.append(*outputs_of(terms, leaves)), every)
    treat_all_as_large(monkeypatch)
    (slices, rest), layout = sliced(terms, leaves, scales), Layout(graph)
    assert len(slices) >= (1 if name == "as written" else 2)
    compiled = compile_tapes(layout, outputs_of(rest, leaves), np.append(leaves, scales))
    compiled, slots = with_slices(layout, compiled, slices, leaves, scales), layout.slots(every)
    memory = layout.new_memory()
    Tape.joining(*layout.setup)(memory)

    def change(some):
        memory[layout.slots(some)] = np.clip(rng.random(some.size) - 1, graph.lo[some] + 0.5, graph.hi[some])

    def check(tape, *which):
        tape(memory)
        expected = np.split(plain(memory[slots]), [1])
        for k in which:
            assert memory[compiled.offsets[k] :][: expected[k].size] == pytest.approx(expected[k], rel=1e-9, abs=1e-9)

    for some in (every, scales, others, leaves[-1:]):
        change(some)
        if some is every or some is others:
            compiled.prelude(memory)
        check(compiled.own[0], 0)
    # A remembered density must outlast the other tapes' visits to other states.
    before = memory[slots]
    for tape, which in ((compiled.own[1], [1]), (compiled.body, [0, 1])):
        change(leaves)
        check(tape, *which)
    memory[slots] = before
    check(compiled.own[0], 0)


@pytest.mark.parametrize("name", ROWS)
def test_a_total_in_slices_is_the_sum_of_its_nodes(monkeypatch, name):
    posterior = model_of(ROWS[name]).posterior
    graph, leaves = posterior.graph, posterior.leaves
    states = np.where(graph.whole[leaves], 2, np.random.default_rng(1).random((3, leaves.size)) - 1)
    weights = np.linspace(1, 2, posterior.factors.size)
    expected = Evaluator(graph, posterior.factors, leaves)(states) @ weights + 2 * weights.size
    treat_all_as_large(monkeypatch)
    summands = Expr.of(graph, posterior.factors) * weights + 2
    assert Total(graph, summands, leaves)(states) == pytest.approx(expected, rel=1e-10)


def test_rows_that_another_term_adds_up_are_not_sliced(monkeypatch):
    treat_all_as_large(monkeypatch)
    graph = Graph()
    leaves = graph.leaves(400)
    rows = exp(exp(Expr.of(graph, leaves)))
    assert sliced(Terms.adding(graph, exp(rows).nodes(graph)), leaves, leaves[:0])[0]
    joined = Terms.adding(graph, np.append(exp(rows).nodes(graph), exp(rows.sum()).nodes(graph)))
    assert not sliced(joined, leaves, leaves[:0])[0]


@pytest.mark.parametrize("sampler", [{}, {"b": "nuts", "w": "nuts"}], ids=["Hamiltonian", "NUTS"])
def test_slices_give_the_same_draws_on_any_threads_and_the_plain_ones_but_for_rounding(monkeypatch, sampler):
    def draws(threads):
        run = model_of(ROWS["nested"]).start(chains=1, seed=1, iterations=5, threads=threads, sampler=sampler)
        run.watch(["b", "t"])
        run.sample(3)  # with no burn-in, over which rounding errors would grow
        return run.values

    monkeypatch.setattr("pybugs.analysis.thresholds.MOST_TERMS_BACKED", 0)  # the rate of slice sampling follows costs
    plain, calls = draws(1), []
    treat_all_as_large(monkeypatch)
    monkeypatch.setattr("pybugs.moves.slices.with_slices", lambda *given: calls.append(1) or with_slices(*given))
    np.testing.assert_array_equal(alone := draws(1), draws(3))
    assert calls and alone == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_an_excerpt_and_the_interpreter_agree_with_tapes(seed):
    graph, leaves, nodes, _, x = random_pair(seed, 20)
    expected = Evaluator(graph, nodes, leaves)(x)
    other, originals = forks.excerpt(graph, np.append(nodes, leaves))
    copied = Evaluator(other, np.searchsorted(originals, nodes), np.searchsorted(originals, leaves))
    assert copied(x) == pytest.approx(expected, nan_ok=True)
    interpreter = Interpreter(graph, nodes, leaves)
    assert interpreter.able and interpreter(x) == pytest.approx(expected, nan_ok=True)


def test_the_interpreter_declines_functions_of_vectors():
    posterior = model_of(ROWS["looked up"]).posterior
    assert not Interpreter(posterior.graph, posterior.factors, posterior.leaves).able
