"""Unrolled models, evaluated at given unknowns and compared with plain NumPy."""

import warnings

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pybugs.algebra import store
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import BugsWarning, ModelError, Source, UsageError
from pybugs.graph import UNDEFINED, build
from pybugs.graph.selection import select
from pybugs.read import read


def unrolled(text, seed=None, **data):
    inputs = read(Source("m.bug", text if "model" in text else f"model{{\n{text}\n}}"), data)
    return build(inputs.program, inputs.data, seed)


def value(dag, name, **unknowns):
    leaves, values = [], []
    for other, given in unknowns.items():
        nodes = dag.variables[other].nodes.reshape(-1)
        unknown = (nodes != UNDEFINED) & (dag.graph.op[nodes] == store.LEAF)
        leaves += nodes[unknown].tolist()
        values += np.ravel(given)[unknown].tolist()
    return Evaluator(dag.graph, dag.variables[name].nodes, leaves)(values)


def test_a_regression_has_one_node_for_each_row_and_none_for_covariates():
    x = np.random.default_rng(1).normal(size=(500, 2))
    dag = unrolled(
        """for (i in 1:500) { y[i] ~ dnorm(m[i], 1); m[i] <- b[1] + b[2] * x[i,1] + b[3] * (x[i,2] - mean(x[,2])) }
        for (k in 1:3) { b[k] ~ dflat() }""",
        x=x,
        y=np.ones(500),
    )
    assert len(dag.graph) < 510 and list(dag.data) == ["x"]
    assert [p.shape for p in dag.plates[0].parameters] == [(500,), (1,)]
    assert_allclose(value(dag, "m", b=[1, 2, 3]), 1 + 2 * x[:, 0] + 3 * (x[:, 1] - x[:, 1].mean()))
    assert [(r.name, [loop.counter for loop in r.loops], r.parents) for r in dag.relations][1] == (
        "m",
        ["i"],
        ("b", "x"),
    )


def test_an_array_mixes_data_logical_stochastic_and_undefined_elements():
    given = np.array([5, nan, nan, nan, nan])
    dag = unrolled("logit(a[2]) <- a[3] + a[1]; a[3] ~ dpois(1); a[5] <- 2", a=given)
    a = dag.variables["a"]
    assert a.nodes[3] == UNDEFINED and dag.graph.op[a.nodes].tolist()[:3] == [store.CONSTANT, store.ILOGIT, store.LEAF]
    assert dag.graph.whole[a.nodes[2]] == store.WHOLE
    assert dag.select("a")[1].tolist() == [0, 1, 2, 4]
    assert np.isnan(given[1:]).all()


def test_transformed_data_are_observed():
    dag = unrolled("for (i in 1:2) { z[i] ~ dnorm(m, 1); z[i] <- sqrt(y[i]) } m ~ dflat()", y=[4, 9])
    assert_array_equal(dag.graph.lo[dag.plates[0].value], [2, 3])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("for (i in 1:n[3]) { r[i] <- i } for (k in 2:3) { n[k] <- n[k-1] + 1 } n[1] <- 1", [1, 2, 3]),
        ("r[1] <- 3; for (i in 2:r[1]) { r[i] <- 2 * r[i-1] }", [3, 6, 12]),
        ("for (t in 1:3) { r[t+1] <- sum(v[1:r[t]]) + 1 } r[1] <- 1; v <- 1:4", [1, 2, 4, 11]),
        ("for (t in 1:3) { r[t] <- r[t+1] + sum(r[r[4]:4]) } r[4] <- 4", [16, 12, 8, 4]),
        ("v <- c(1, 2, 3); r <- v[c(3, 1)] * 2 + length(v)", [9, 5]),
        ("for (i in c(3, 1, 2)) { r[i] <- i * i }", [1, 4, 9]),
        ("for (i in 1:2) { for (j in (1:i) + i - 1) { r[j] <- i } }", [1, 2, 2]),
        ("r[1,1:2] <- c(1, 2); for (t in 2:3) { r[t,] <- m[t,]; m[t,] <- 2 * r[t-1,] }", [[1, 2], [2, 4], [4, 8]]),
        ("for (i in 1:2) { r[i,] <- c(i, 5, 6) }", [[1, 5, 6], [2, 5, 6]]),
        ("for (i in 1:0) { q[i] <- absent[i] } r <- 1", 1),
        ("i <- 7; for (i in 1:2) { r[i] <- i } r[3] <- i", [1, 2, 7]),
        ("for (t in 1:3) { r[t] <- prod(v[1:t]) + mean(v[t:3]); v[t] <- t + 1 }", [5, 9.5, 28]),
        ("var r[2]; data { n <- 2; w <- c(3, 4) } model { r[] <- w * n }", [6, 8]),
        ("for (i in 1:2) { s[i] ~ dnorm(0, 1) } r <- dim(s)", [2]),
    ],
)
def test_constants(text, expected):
    assert_allclose(value(unrolled(text), "r"), expected)


def test_a_long_recursion_is_linear_in_size():
    dag = unrolled("for (t in 2:10000) { x[t] <- sqrt(m[t]); m[t] <- x[t-1] * x[t-1] + a } x[1] <- a; a ~ dexp(1)")
    assert len(dag.graph) < 10 * 10000
    assert_allclose(value(dag, "x", a=2), np.sqrt(4 + 2 * np.arange(10000)))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("sum(x[g,1:t])", lambda x, w, t: x[:t].sum()),
        ("mean(x[g,t:n[g]])", lambda x, w, t: x[t - 1 :].mean()),
        ("inprod(w[2:(t + 1)], x[g,1:t])", lambda x, w, t: w[1 : t + 1] @ x[:t]),
        ("sum(w[g] * exp(x[g,1:t]) - 1)", lambda x, w, t: (w[int(x.size < 300)] * np.exp(x[:t]) - 1).sum()),
        ("prod(1 + x[g,1:t] / 9)", lambda x, w, t: (1 + x[:t] / 9).prod()),
        ("max(x[g,t:n[g]])", lambda x, w, t: x[t - 1 :].max()),
        ("min(x[g,trunc(t / 3 + 1):t])", lambda x, w, t: x[t // 3 : t].min()),
    ],
)
def test_long_ranges_share_their_work(call, expected):
    rng, lengths = np.random.default_rng(3), [300, 211]
    x, w = rng.normal(size=(2, 300)), rng.normal(size=301)
    loops = f"for (g in 1:2) {{ for (t in 1:n[g]) {{ x[g,t] ~ dnorm(0, 1); s[g,t] <- {call} }} }}"
    data = {"n": lengths} | ({"w": w} if "w" in call else {})
    dag, known = unrolled(loops, **data), unrolled(loops, **data, x=x)
    assert dag.graph.start[len(dag.graph)] < 30 * sum(lengths)
    found = value(dag, "s", x=x)
    for g, n in enumerate(lengths):
        assert_allclose(found[g, :n], [expected(x[g, :n], w, t) for t in range(1, n + 1)], atol=1e-10)
    assert_array_equal(found, value(known, "s"))


def test_a_running_sum_is_added_from_the_left():
    x = np.random.default_rng(4).normal(size=200) * 10.0 ** np.tile([0, 8], 100)
    dag = unrolled("for (t in 1:200) { x[t] ~ dnorm(0, 1); s[t] <- sum(x[1:t]) }")
    assert_array_equal(value(dag, "s", x=x), x.cumsum())


def test_a_running_sum_may_feed_its_own_later_terms():
    dag = unrolled("x[1] ~ dnorm(0, 1); for (t in 2:100) { x[t] <- 0.1 * sum(x[1:(t - 1)]) }")
    assert_allclose(value(dag, "x", x=np.ones(100))[1:], 0.1 * 1.1 ** np.arange(99))


@pytest.mark.parametrize("length", [7, 1500])
def test_ragged_sums(length):
    rng = np.random.default_rng(2)
    x, w, first = rng.normal(size=(2, length)), rng.normal(size=length), rng.integers(1, np.arange(2, length + 2))
    dag = unrolled(
        """for (g in 1:2) { for (t in 1:T) { x[g,t] ~ dnorm(0, 1); s[g,t] <- sum(x[g,first[t]:t]) } }
        for (t in 1:T) { m[t] <- mean(w[1:t]) } for (t in 1:7) { p[t] <- inprod(x[1,1:t], w[(8-t):7]) }""",
        T=length,
        w=w,
        first=first,
    )
    assert dag.graph.start[len(dag.graph)] < 60 * 2 * length
    sums = [[row[a - 1 : t + 1].sum() for t, a in enumerate(first)] for row in x]
    assert_allclose(value(dag, "s", x=x), sums, atol=1e-10)
    assert_allclose(value(dag, "m"), np.cumsum(w) / np.arange(1, length + 1))
    assert_allclose(value(dag, "p", x=x), [x[0, :t] @ w[7 - t : 7] for t in range(1, 8)])


def test_a_summary_inside_other_loops_is_right_for_each_lane():
    x = np.random.default_rng(3).normal(size=(20000, 2))
    dag = unrolled("for (i in 1:20000) { for (j in 1:2) { z[i,j] <- x[i,j] - mean(x[,j]) } }", x=x)
    assert_allclose(value(dag, "z"), x - x.mean(0), atol=1e-12)


def test_unknown_subscripts():
    table = np.arange(12.0).reshape(2, 3, 2)
    dag = unrolled(
        "for (i in 1:2) { r[i,1:2] <- t[a[i], b[i], ]; a[i] ~ dcat(t[2,1,]); b[i] ~ dcat(t[2,,1]) }",
        t=table,
        a=[2, nan],
    )
    assert_array_equal(value(dag, "r", a=[2, 1], b=[3, 2]), [table[1, 2], table[0, 1]])
    for a, b in [(1, 4), (2, 0), (3, 1)]:
        assert np.isnan(value(dag, "r", a=[2, a], b=[1, b])[1]).all()


def test_ragged_and_partly_observed_plates():
    dag = unrolled(
        "for (i in 1:3) { y[i,1:n[i]] ~ dmnorm(m[1:n[i]], P[1:n[i],1:n[i]]) } b ~ dmnorm(m, P)",
        y=[[1, nan, nan], [1, 2, 3], [nan, 4, nan]],
        n=[2, 3, 2],
        m=np.zeros(3),
        P=np.eye(3),
    )
    assert [plate.positions.tolist() for plate in dag.plates] == [[[0, 1], [6, 7]], [[3, 4, 5]], [[0, 1, 2]]]
    assert dag.graph.op[dag.plates[0].value].tolist() == [[0, store.LEAF], [store.LEAF, 0]]


def test_cut_inside_a_recursion_has_final_sources():
    dag = unrolled("for (t in 2:3) { x[t] <- 2 * cut(x[t-1]) } x[1] <- a; a ~ dnorm(0, 1)")
    assert sorted(dag.cut_sources) == sorted(dag.variables["x"].nodes[:2])
    assert dag.graph.leaves_of(dag.variables["x"].nodes[1:]).tolist() == sorted(dag.cut_leaves)


def test_functions_of_a_distribution():
    dag = unrolled(
        """m ~ dnorm(0, 1); t ~ dnorm(m, 1) T(0,); e ~ dexp(2)
        for (i in 1:2) { y[i] ~ dnorm(m + i, 4); d[i] <- deviance(y[i], y[i]); c[i] <- cumulative(y[i], 1) }
        r <- c(density(t, 1), cumulative(t, 1), density(e, -1))""",
        y=[1, 3],
    )
    normal, truncated = stats.norm([1.5, 2.5], 0.5), stats.truncnorm(-0.5, np.inf, 0.5)
    assert_allclose(value(dag, "d", m=0.5), -2 * normal.logpdf([1, 3]))
    assert_allclose(value(dag, "c", m=0.5), normal.cdf(1))
    assert_allclose(value(dag, "r", m=0.5), [truncated.pdf(1), truncated.cdf(1), 0])


def test_replicates_are_hidden_plates():
    dag = unrolled("m ~ dnorm(0, 1); y ~ dnorm(m, 1); a <- replicate.post(y); b <- replicate.prior(y)", y=1)
    m, _, post, redrawn, prior = dag.plates
    assert post.value == dag.variables["a"].nodes and post.parameters[0].nodes(dag.graph) == m.value
    assert prior.value == dag.variables["b"].nodes and prior.parameters[0].nodes(dag.graph) == redrawn.value != m.value


def test_a_data_block_draws_from_its_seed():
    text = "data { for (i in 1:4000) { y[i] ~ dnorm(3, 4) } } model { for (i in 1:4000) { y[i] ~ dnorm(0, 1) } }"
    first, again, other = (value(unrolled(text, seed), "y") for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()
    assert abs(first.mean() - 3) < 5 * 0.5 / np.sqrt(4000)


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("tau.y ~ dexp(1)\ny ~ dnorm(0, tau_y)", {}, r"(?s)m.bug:3:14: tau_y is neither.*Did you mean tau.y"),
        ("for (i in 1:999) { y[i] <- b[g[i]] }", {"g": [0] * 999, "b": [1, 2]}, r"(?s)g\[1\] is 0.*998 more.*\+ 1"),
        ("for (i in 1:3) { y[i] ~ dnorm(0, 1) }", {"y": [1, 2]}, r"y\[3\] is needed when i = 3.*vector of 2"),
        ("for (i in 1:2) { y[i] <- x[i] }", {"x": [1, nan]}, r"x\[2\] is needed.*NA in the data"),
        ("b[2] <- 1; y <- sum(b[])", {}, r"b\[1\] is needed, but no statement defines it"),
        ("for (i in 1:2) { m <- i }", {}, r"(?s)m is defined twice.*Add i"),
        ("a[1] ~ dexp(1)\na[1] ~ dexp(2)", {}, r"a\[1\] is defined twice.*line 2"),
        ("a ~ dexp(1); b <- a; b ~ dexp(1)", {}, "b is defined twice"),
        ("a <- 1", {"a": 2}, "data also give it the value 2"),
        ("y <- v[k/2]", {"v": [1, 2], "k": 3}, "k / 2 is 1.5"),
        ("a <- b + 1; b <- c; c <- exp(a)", {}, r"\w needs \w, which needs \w, which needs \w"),
        ("for (t in 1:50) { x[t] <- x[51-t] }", {}, "in terms of itself"),
        ("for (t in 2:3) { x[t] <- v[x[t-1]] } x[1] <- 2", {"v": [1, 3]}, r"v\[3\] is needed"),
        ("n ~ dpois(3); for (i in 1:n) { y[i] <- 1 }", {}, "n is not known before sampling"),
        ("for (i in 1:a[1]) { a[i] <- 1 }", {}, "size of a"),
        ("y <- x[1,2]", {"x": [1, 2]}, "x has 2 subscripts here"),
        ("a <- 1; a[2] <- 3", {}, "a has no subscripts here"),
        ("y[1:2] <- x[]", {"x": [1, 2, 3]}, "right-hand side is a vector of 3"),
        ("y ~ dnorm(x, 1)", {"x": [1, 2]}, "must be a single value, but x is a vector"),
        ("y ~ dnorm(0, 1)", {"y": [1, 2]}, "y is a vector of 2"),
        ("y <- sum(x[2:1])", {"x": [1, 2]}, "range 2:1 is empty"),
        ("for (t in 1:3) { y[t] <- sum(x[1:t]) }", {"x": [1, 2]}, r"x\[3\] is needed when t = 3"),
        ("z ~ dbern(0.5); y <- x[z]", {"x": [1, 2]}, "gives 0 or 1"),
        ("k ~ dcat(p[]); y <- x[(k + 1) / 2]", {"p": [1, 1, 1], "x": [1, 2]}, r"(?s)not always a whole.*trunc\("),
        ("k ~ dpois(1); y <- x[k / 2]", {"x": [1, 2]}, "not always a whole"),
        ("var x[3]; model { y <- x[1] }", {"x": [1, 2]}, "declared as a vector of 3"),
        ("data { y ~ dnorm(0, -1) } model { y ~ dnorm(0, 1) }", {}, "y cannot be drawn"),
        ("for (i in 1:1e12) { x[i] <- 0 }", {}, "limit"),
        ("for (i in 1:1e5) { for (j in 1:1e5) { x[i,j] <- 0 } }", {}, "limit"),
        ("x <- sum(rep(0, 1e9))", {}, "rep needs 1,000,000,000 elements"),
        ("x <- sum((1:1e4) %*% t(1:1e4))", {}, "limit"),
        ("x ~ dpoisson(1)", {}, r"Did you mean dpois\?"),
        ("x ~ dcauchy(0, 1)", {}, r"Write dt\("),
        ("x <- ln(3)", {}, "Write log"),
        ("x <- 2 * pi", {}, "no built-in pi"),
        ("x[1e12] <- 0", {}, "limit"),
        ("x[1e300] <- 0", {}, "limit"),
        ("x[1e6,1e6] <- 0", {}, "limit"),
        ("x <- sum(1:1e12)", {}, "limit"),
        ("var x[1e6,1e6]; model { x[1,1] <- 0 }", {}, "limit"),
    ],
)
def test_faults(text, data, message):
    with pytest.raises(ModelError, match=message):
        unrolled(text, **data)


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("count ~ dpois(1)", {"counts": 1, "age": 2}, r"(?s)never uses counts and age.*Did you mean count"),
        ("for (i in 1:2) { y[i] ~ dnorm(0, 1) }", {"y": [1, 2, 3]}, r"only as far as y\[2\]"),
        ("b[1] <- 0; for (k in 1:2) { b[k] ~ dnorm(0, 1) }", {}, r"b\[1\] is set with"),
        ("k ~ dcat(p[]); y <- x[k]", {"p": [1, 1, 1], "x": [1, 2]}, "outside 1 to 2"),
        ("k ~ dbin(0.5, 2); y <- x[k + 1]", {"x": [1, 2]}, r"k \+ 1 is a subscript of x, and can be 3"),
    ],
)
def test_warnings(text, data, message):
    with pytest.warns(BugsWarning, match=message) as caught:
        unrolled(text, **data)
    assert len(caught) == 1


def test_a_long_sum_and_a_long_chain_of_statements_are_ordinary():
    with warnings.catch_warnings(action="error"):
        chain = "\n".join(f"v{k} <- v{k + 1} + 1" for k in range(1500))
        dag = unrolled(f"{chain}\nv1500 <- {' + '.join(['a'] * 5000)}\na ~ dexp(1)")
    assert value(dag, "v0", a=2) == 11500


def test_selections():
    shapes = {"b": (2, 3), "theta": ()}
    picks = {"theta": 0, "b[1, 2]": 1, "b[2,]": [3, 4, 5], "b[,2:3]": [[1, 2], [4, 5]]}
    assert {text: select(text, shapes)[1].tolist() for text in picks} == picks
    for text, message in {
        "thta": "Did you mean theta",
        "b[0,1]": "no b",
        "b[1]": "1 subscript",
        "b[i]": "Write",
    }.items():
        with pytest.raises(UsageError, match=message):
            select(text, shapes)


@pytest.mark.parametrize(("opening", "kind"), [("model", "I"), ("var x; model", "T")])
def test_jags_reads_an_interval_on_a_fixed_distribution_as_truncation(opening, kind):
    dag = unrolled(opening + " { x ~ dnorm(0, 1); z ~ dnorm(0, 1) I(x, ); w ~ dnorm(x, 1) I(0, ) }")
    assert [plate.bounds for plate in dag.plates] == [None, kind, "I"]


@pytest.mark.parametrize("index", ["trunc((k + 1) / 2)", "(2 * k + 2) / 2", "k * (k + 1) / 2", "(k + k * k) / 2"])
def test_a_subscript_may_divide_if_it_stays_whole(index):
    dag = unrolled(f"k ~ dcat(p[]); y <- x[{index}]", p=[1, 1], x=[1, 2, 3])
    assert value(dag, "y", k=2) == (1 if "trunc" in index else 3)
