"""Random formulas over switches, zeros and infinities: intervals hold the values, and rewrites keep them."""

import numpy as np
import pytest

from pybugs import algebra as a
from pybugs.algebra import Expr, Graph, store
from pybugs.algebra.calculus import gradient, linear_parts
from pybugs.engine.evaluator import Evaluator
from pybugs.library.special import phi

LANES, STATES = 6, 40
SWITCH, COUNT, REAL, POSITIVE, SHARE = range(5)
ENDS = [(0, 1), (0, 49), (-np.inf, np.inf), (0, np.inf), (0, 1)]
DATA = [0, 0, 1, 2, -1, 0.5, 0.1, 1.5, -0.3, 49]


def with_total(x, y):
    return (x * y).sum()[None] / 3 + x


SATURATING = [lambda x, y: a.log(1 - phi(x)), lambda x, y: a.exp(x) / (1 + a.exp(x))]
SMOOTH = [
    lambda x, y: x + y,
    lambda x, y: x - y,
    lambda x, y: x * y,
    lambda x, y: x * y,
    lambda x, y: (1 - x) * y,
    lambda x, y: x / y,
    lambda x, y: x / (1 + abs(y)),
    lambda x, y: x**y,
    lambda x, y: a.maximum(x, 0) ** y,
    lambda x, y: x**2 + abs(y) ** -0.5,
    lambda x, y: a.minimum(x, y),
    lambda x, y: a.sqrt(x),
    lambda x, y: a.log(x),
    lambda x, y: a.exp(x),
    lambda x, y: a.exp(y * a.log(x)),
    lambda x, y: a.ilogit(y * a.log(x)),
    lambda x, y: a.log(a.ilogit(x)),
    with_total,
    *SATURATING,
]
JUMPS = [
    lambda x, y: x <= y,
    lambda x, y: x > 0,
    lambda x, y: x == 1,
    lambda x, y: a.floor(x),
    lambda x, y: a.where(x == 0, y, x),
]


class Case:
    """`exact[k]` are the values of `formulas[k]`, worked out one operation at a time on constants."""

    def __init__(self, seed):
        operations = SMOOTH + JUMPS
        rng, self.graph = np.random.default_rng(seed), Graph()
        kinds = [self.graph.leaves(LANES, *ENDS[k], store.WHOLE * (k <= COUNT)) for k in range(len(ENDS))]
        self.leaves, size = np.concatenate(kinds), (STATES, LANES)
        draws = rng.integers(2, size=size), rng.choice([0, 1, 2, 3, 49], size), rng.normal(size=size)
        self.states = np.hstack([*draws, rng.exponential(size=size), rng.random(size)])
        data = rng.choice(DATA, LANES)
        self.formulas = [*(Expr.of(self.graph, leaves) for leaves in kinds), Expr(data)]
        exact = [[*map(Expr, np.split(state, len(ENDS))), Expr(data)] for state in self.states]
        self.steps = [(operations[rng.integers(len(operations))], *rng.integers(6 + k, size=2)) for k in range(7)]
        for operation, i, j in self.steps:
            for row in exact:
                row.append(operation(row[i], row[j]))
        self.exact = np.array([[x.known() for x in row] for row in exact])

    def nodes(self):
        formulas = list(self.formulas)
        for operation, i, j in self.steps:
            formulas.append(operation(formulas[i], formulas[j]))
        return np.array([x.nodes(self.graph) for x in formulas])

    def values(self, nodes):
        return Evaluator(self.graph, nodes, self.leaves)(self.states)

    def comparable(self):
        """Where no step on the way is NaN, except one that a zero switches off, or has lost its digits."""
        size = np.abs(self.exact)
        sound = ~(((size > 1e6) & (size < np.inf)) | ((size < 1e-6) & (size > 0)))
        signed_zero = (size == 0) & np.signbit(self.exact)  # the graph has one zero, so 1 / -0 is not defined
        for k, (operation, i, j) in enumerate(self.steps, len(self.formulas)):
            inputs = sound[:, i] & sound[:, j] & ~(np.maximum(size[:, i], size[:, j]) % np.inf > 50)
            if operation in JUMPS:
                inputs &= ~np.isnan(size[:, i] + size[:, j])
            if operation in SATURATING:
                inputs &= size[:, i] < 5
            inputs &= (size[:, k] < np.inf) | ~(signed_zero[:, i] | signed_zero[:, j])
            sound[:, k] &= inputs.all(1, keepdims=True) if operation is with_total else inputs
        return sound & ~np.isnan(self.exact)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("seed", range(80))
def test_a_formula_as_written_has_every_digit_of_the_same_formula_on_data(seed):
    case = Case(seed)
    with case.graph.as_written():
        nodes = case.nodes()
    graph, sound = case.graph, case.comparable()
    np.testing.assert_array_equal(case.values(nodes)[sound], case.exact[sound])
    assert ((graph.lo[nodes] <= case.exact) & (case.exact <= graph.hi[nodes]))[sound].all()
    # Any of the unknowns may later become data.
    given = np.random.default_rng(seed).random(case.leaves.size) < 0.5
    fixed = graph.substitute(nodes, case.leaves[given], graph.constants(case.states[0, given]))
    np.testing.assert_array_equal(case.values(fixed)[0][sound[0]], case.exact[0][sound[0]])


@pytest.mark.parametrize("seed", range(80))
def test_rewrites_keep_values_and_intervals_hold_them(seed):
    case = Case(seed)
    graph, sound = case.graph, case.comparable() & np.isfinite(case.exact)
    with graph.as_written():
        written = case.nodes()
    nodes = graph.relax(written)
    np.testing.assert_allclose(case.values(nodes)[sound], case.exact[sound], rtol=1e-7, atol=1e-7)
    slack = 1e-12 * np.abs(case.exact)
    assert ((graph.lo[nodes] <= case.exact + slack) & (case.exact - slack <= graph.hi[nodes]))[sound].all()
    for leaves in np.split(case.leaves, len(ENDS)):
        parts = linear_parts(graph, nodes, leaves, offsets=True)
        rebuilt = (parts.coefficients * Expr.of(graph, parts.atoms)).sum_by(parts.rows, nodes.size)
        found = case.values(rebuilt.nodes(graph).reshape(nodes.shape))
        np.testing.assert_allclose(found[sound], case.exact[sound], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("seed", range(80))
def test_a_gradient_is_a_number_wherever_the_density_is(seed):
    """Or else a Hamiltonian move would never go there. The last term is a mixture with an impossible component."""
    case = Case(seed)
    graph, leaves = case.graph, case.leaves[2 * LANES :]
    x, y = (Expr.of(graph, nodes) for nodes in case.nodes()[-2:])
    total = (-a.square(x[0]) + a.logaddexp(y[0], 0.0)).nodes(graph)
    step = np.append(np.zeros(2 * LANES), 1e-6 * np.cos(np.arange(leaves.size)))
    evaluate = Evaluator(graph, total, case.leaves)
    below, here, above = (evaluate(case.states + k * step) for k in (-1, 0, 1))
    smooth = (np.abs(here) < 1e3) & (np.abs(above + below - 2 * here) < 1e-9)
    smooth &= (np.abs(case.exact[:, :, 0]) % np.inf < 1e3).all(1, where=np.isfinite(case.exact[:, :, 0]))
    slope = case.values(gradient(graph, total[None], 1.0, leaves)) @ step[2 * LANES :]
    np.testing.assert_allclose(slope[smooth], ((above - below) / 2)[smooth], rtol=1e-4, atol=1e-10)
