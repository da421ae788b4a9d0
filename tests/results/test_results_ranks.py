"""Ranks, contrasts and the CSV file, against enumeration and closed forms."""

import csv
import itertools

import numpy as np
import pytest
from scipy import stats

import pybugs
from pybugs.results import ranks
from pybugs.results.draws import Draws

# The posterior of d[k] is N(y[k], 1).
ARMS = """model {
  d[1] <- 0
  for (k in 2:3) { d[k] ~ dflat()  y[k] ~ dnorm(d[k], 1) }
  other ~ dnorm(0, 1)
} list(y = c(NA, -0.5, 1))"""


@pytest.fixture(scope="module")
def arms():
    return pybugs.loads(ARMS).sample(10_000, chains=2, monitor="other", seed=1)


def vector(values):
    return Draws([f"x[{k + 1}]" for k in range(len(values))], np.asarray(values, float), {"x": (len(values),)})


def test_ranks_of_unmonitored_nodes_and_a_constant(arms):
    low, high = arms.ranks("d"), arms.ranks("d", best="highest")
    error = 4 * 0.5 / 20_000**0.5
    assert low["d[1]", "rank1"] == pytest.approx(stats.norm.cdf(-0.5) * stats.norm.cdf(1), abs=error)
    assert high["d[1]", "rank1"] == pytest.approx(stats.norm.cdf(0.5) * stats.norm.cdf(-1), abs=error)
    # SUCRA is the mean chance of beating another.
    assert high["d[3]", "SUCRA"] == pytest.approx((stats.norm.cdf(1) + stats.norm.cdf(1.5 / 2**0.5)) / 2, abs=error)
    np.testing.assert_allclose(low.column("SUCRA"), low.probabilities.cumsum(axis=1)[:, :-1].mean(axis=1))
    np.testing.assert_allclose(low.column("mean rank") + high.column("mean rank"), 4)
    np.testing.assert_array_equal(arms.ranks("loss=-d[]").probabilities, high.probabilities)
    assert [low["d[2]", heading] for heading in ("val2.5pc", "median", "val97.5pc")] == [1, 1, 3]


def test_ties_are_broken_in_every_way_equally(monkeypatch):
    monkeypatch.setattr(ranks, "BLOCK_VALUES", 50)
    values = np.random.default_rng(0).choice([-np.inf, 0, 1, 2, 3], (5, 2, 20))
    values[4] = 9
    expected = np.zeros((5, 5))
    for draw, order in itertools.product(values.reshape(5, -1).T, itertools.permutations(range(5))):
        expected[np.lexsort((order, draw)), np.arange(5)] += 1 / (40 * 120)
    found = vector(values).ranks("x").probabilities
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert ((found == 0) == (expected == 0)).all()


def test_a_long_table_prints_its_first_ranks():
    table = vector(np.random.default_rng(0).normal(size=(30, 1, 50))).ranks("x")
    assert ("rank10" in str(table), "rank11" in str(table), "rank30" in table.to_csv()) == (True, False, True)
    (image,) = table.plot(detached=True, cumulative=True).axes[0].images
    np.testing.assert_allclose(image.get_array()[:, -1], 1)


def test_the_rankogram_shows_the_probabilities(arms):
    table = arms.ranks("d")
    heights = [[bar.get_height() for bar in axes.patches] for axes in table.plot(detached=True).axes]
    np.testing.assert_array_equal(heights, table.probabilities)


def test_what_cannot_be_ranked(arms):
    for action, message in (
        (lambda: arms.ranks("other"), "from 2 to"),
        (lambda: arms.contrasts("d[2]"), "from 2 to"),
        (lambda: arms.ranks([]), "no nodes"),
        (lambda: arms.ranks("d", best="top"), "lowest"),
        (lambda: arms.ranks("l=log(d[])"), r"l\[2\] and l\[3\] cannot be ranked"),
    ):
        with pytest.raises(pybugs.UsageError, match=message):
            action()


def test_contrasts(arms):
    table, ratios = arms.contrasts("d"), arms.contrasts("d", ratios=True, level=90)
    assert table.names == ("d[2]-d[1]", "d[3]-d[1]", "d[3]-d[2]")
    row = table["d[3] - d[2]"]
    assert (row["mean"], row["sd"]) == pytest.approx((1.5, 2**0.5), abs=4 * row["MC error"])
    assert row["P(>0)"] == (arms.evaluate("d[3]") > arms.evaluate("d[2]")).mean()
    assert np.log(ratios["exp(d[3]-d[2])", "val95pc"]) == pytest.approx(stats.norm.ppf(0.95, 1.5, 2**0.5), abs=0.09)


def test_the_league_table_sets_each_row_against_each_column():
    draws = vector(np.log([[[1, 1, 1]], [[2, 4, 8]]]))
    league = draws.contrasts("x", ratios=True).league()
    assert league["x[2]"] == {"x[1]": "4.0 (2.0, 8.0)", "x[2]": ""}
    assert league["x[1]", "x[2]"] == "0.25 (0.125, 0.5)"
    assert vector([[[0, 0, 0]], [[1, 2, 4]]]).contrasts("x").league()["x[1]", "x[2]"] == "-2.0 (-4.0, -1.0)"


def test_a_csv_file_reads_back_exactly(tmp_path):
    values = np.random.default_rng(0).standard_cauchy((2, 2, 30_000)) ** 9
    values[0, 0, :4] = np.nan, -np.inf, 0, 5e-324
    Draws(["b[1,2]", "chain"], values, {"b": (1, 2), "chain": ()}, start=1005, thin=5).write_csv(tmp_path / "a.csv")
    heading, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert heading == [".chain", "iteration", "b[1,2]", "chain"]
    assert [row[:2] for row in rows] == [[str(chain), str(1005 + 5 * k)] for chain in (1, 2) for k in range(30_000)]
    np.testing.assert_array_equal(np.array(rows, float)[:, 2:].T, values.reshape(2, -1))
