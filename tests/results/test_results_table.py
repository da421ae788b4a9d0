"""Indexing draws, and the summary table in each of its forms."""

import json
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pybugs.errors import UsageError
from pybugs.results.draws import Draws
from pybugs.results.table import format_number
from pybugs.system.extras import need


def test_variables_elements_and_ranges(draws):
    assert draws["b"].shape == (2, 503, 2, 2)
    assert np.isnan(draws["b"][:, :, 1, 0]).all()
    assert_array_equal(draws["b"][:, :, 0, 1], draws.values[2])
    assert np.shares_memory(draws[" b[2, 2]"], draws.values[3])
    assert_array_equal(draws["a[2:3]"], draws["a"][:, :, 1:])
    assert_array_equal(draws["b[1,]"], draws["b"][:, :, 0])


@pytest.mark.parametrize("name", ["Mu", "b[2,1]", "a[0]", "a[4]", "a[1,1]", "mu[1]", "a[x]", "a[1", ""])
def test_unknown_names(draws, name):
    with pytest.raises(KeyError, match=r"Did you mean mu\?" if name == "Mu" else "no draws of") as caught:
        draws[name]
    assert isinstance(caught.value, UsageError)


@pytest.mark.parametrize(
    "text",
    ["2.004E-4", "0.001", "100.0", "1.0E+3", "1200.0", "1.2E+4", "33950.0", "3.395E+6", "0.0", "-0.25", "NaN", "-Inf"],
)
def test_number_format(text):
    assert format_number(float(text)) == text


def test_rounding():
    assert [format_number(x) for x in (12345, 9.99996, 0.00099996)] == ["12350.0", "10.0", "0.001"]


@pytest.mark.parametrize("length", [2, 7, 100, 503, 70_001])
def test_figures_follow_their_definitions(rng, length):
    values = rng.gamma(2, size=(3, length, 20)).transpose(2, 0, 1)
    table = Draws([f"x[{k + 1}]" for k in range(20)], values, {}).summary(quantiles=(97.5, 0, 5, 50))
    x, size = values[17], math.isqrt(length)
    count = length // size
    cuts = np.cumsum([size] * (count - length % size) + [size + 1] * (length % size))[:-1]
    squares = sum((batch.mean() - x.mean()) ** 2 for chain in x for batch in np.split(chain, cuts))
    error, ordered = math.sqrt(size * squares / (3 * count - 1) / x.size), np.sort(x, axis=None)
    quantiles = [ordered[x.size * q // 1000] for q in (975, 0, 50, 500)]
    assert_allclose(list(table["x[18]"].values()), [x.mean(), x.std(), error, *quantiles, 1, x.size], rtol=1e-10)


def test_text_log_csv_and_json(draws):
    table = draws.summary(quantiles=(2.5, 5, 95), nodes=["mu", "b[1, 2]"])
    assert " ".join(str(table).split("\n")[0].split()) == "node mean sd MC error val2.5pc val5pc val95pc start sample"
    assert table.to_log().startswith("\t\tmean\tsd\tMC_error\tval2.5pc\tval5pc\tval95pc\tstart\tsample\n\tb[1,2]\t")
    assert table.to_csv().split("\n")[2].startswith(f'"b[1,2]",{table["b[1,2]", "mean"]!r},')
    assert json.loads(table.to_json())[0] == {"node": "mu", **table["mu"]}
    assert table.to_pandas().loc["mu", "sample"] == 1006


@pytest.mark.filterwarnings("error")
def test_awkward_nodes(awkward):
    table = awkward.summary(hpd=95)
    assert (table["constant", "mean"], table["constant", "sd"], table["constant", "MC error"]) == (0.1, 0, 0)
    assert_allclose(table["huge", "sd"], (awkward["huge"] / 1e300).std() * 1e300)
    assert table["overflowing", "mean"] == math.inf
    assert json.loads(table.to_json(), parse_constant=pytest.fail)[-1]["mean"] is None


def test_intervals(scalars, draws):
    exponential = scalars(x=-np.log1p(-np.arange(100_000) / 100_000)[None])
    assert_allclose(exponential.interval("x", 90, "hpd"), (0, math.log(10)))
    assert_allclose(exponential.interval("x", 90), (-math.log(0.95), math.log(20)))
    lower, _ = draws.interval("b")
    assert np.isnan(lower[1, 0]) and lower[1, 1] == draws.summary()["b[2,2]", "val2.5pc"]


@pytest.mark.parametrize("options", [{"quantiles": (0.025, 0.975)}, {"quantiles": [101]}, {"hpd": 0.95}, {"hpd": "x"}])
def test_bad_percentages(draws, options):
    with pytest.raises(UsageError, match="percent"):
        draws.summary(**options)


def test_memory_is_bounded(rng):
    many = Draws([f"x[{k + 1}]" for k in range(500)], rng.random((500, 2, 5000)), {})
    tracemalloc.start()
    many.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < many.values.nbytes / 10


def test_no_heavy_imports():
    code = "import sys, pybugs.results.report, pybugs.results.precision, pybugs.results.coda; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "numba", "pandas", "matplotlib", "arviz"} & set(modules)


def test_missing_extra():
    with pytest.raises(UsageError, match=r"pip install absent_package.*\[plot\]"):
        need("absent_package.part", "plot")
