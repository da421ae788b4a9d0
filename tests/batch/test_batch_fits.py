"""What a batch gives: right answers, stable seeds, one table, and failures that stay with their own fit."""

import csv
import io
import itertools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from batch_cases import MODEL, SHORT, datasets

import pybugs
from pybugs import BugsWarning, fit_many


def test_each_fit_has_its_exact_posterior():
    sets = datasets(12)
    batch = fit_many(MODEL, sets, **SHORT, workers=2)
    assert batch.fits == tuple(sets) and not batch.errors
    for name, data in sets.items():
        assert abs(batch[name, "mu", "mean"] - data["y"].sum() / 4.5) < 4.5 / np.sqrt(4.5 * 1000)
        assert abs(batch[name, "mu", "sd"] * np.sqrt(4.5) - 1) < 4.5 / np.sqrt(2 * 1000)


def test_a_fit_does_not_depend_on_order_company_or_executor(threads):
    model = MODEL.replace("dnorm(mu, 1)", "dt(b[i], 1, 4)\n b[i] ~ dnorm(mu, tau)").replace(
        "mu ~", "tau ~ dexp(1)\nmu ~"
    )
    sets = datasets(6)
    options = SHORT | {"iterations": 5000, "burnin": 300}
    whole = fit_many(model, sets, **options, workers=2)
    part = fit_many(model, reversed(list(sets.items())[2:]), **options, executor=threads)
    for name in part:
        assert part[name].to_csv() == whole[name].to_csv()
    assert len(set(whole.column("seed"))) == 6


def test_fits_that_share_a_sampler_match_their_exact_posteriors(threads):
    counts = np.random.default_rng(0).integers(0, 9, (12, 5))
    model = "model { for (i in 1:5) { y[i] ~ dpois(exp(b * x[i])) } b ~ dnorm(0, 1) }"
    x, b = np.linspace(0.5, 1.5, 5), np.linspace(-3, 4, 2001)
    sets = [{"y": y} for y in counts] + [{"y": [1, 2, np.nan, 4, 5]}, {"y": [1, -2, 3, 4, 5]}]
    with pytest.warns(pybugs.BugsWarning, match="failed"):
        batch = fit_many(model, sets, 8000, data={"x": x}, monitor="b", seed=1, executor=threads, journal=False)
    for name, data in zip(batch, sets[:-1], strict=False):
        log_density = np.nansum(np.asarray(data["y"]) * b[:, None] * x - np.exp(b[:, None] * x), 1) - b * b / 2
        exact = np.average(b, weights=np.exp(log_density - log_density.max()))
        assert abs(batch[name]["b", "mean"] - exact) < 4.5 * batch[name]["b", "MC error"]
    (error,) = batch.errors.values()
    assert "y[2]" in error and "-2" in error


def test_a_response_that_a_shared_sampler_cannot_hold_is_never_replaced(threads):
    """A zero has no logarithm, which is the scale on which a positive response is held."""
    text, data = "model { for (i in 1:3) { y[i] ~ dexp(rate) }  rate ~ dgamma(2, 1) }", {"y": [0, 0, 0.5]}
    batch = pybugs.fit_many(text, [data], 4000, seed=1, executor=threads)
    assert abs(batch[1, "rate", "mean"] - 5 / 1.5) < 4.5 * batch[1, "rate", "MC error"]
    assert batch.columns["warning"].tolist() == [""]


def test_fits_that_are_made_in_step_keep_their_own_draws_and_warnings(threads, monkeypatch):
    text = "model { for (i in 1:3) { y[i] ~ dnorm(mu, 100) }  mu ~ dnorm(0, 0.01)  root <- sqrt(mu) }"
    datasets = [{"y": np.full(3, 5.0 if k % 3 else -5.0)} for k in range(60)]
    monkeypatch.setattr("pybugs.batch.dispatch.CHUNK_SECONDS", 1000)
    tables = []
    for in_step in (16, 1):
        monkeypatch.setattr("pybugs.batch.work.IN_STEP", in_step)
        with pytest.warns(pybugs.BugsWarning, match="draws of root are NaN(?s:.*)20 of 60 fits"):
            tables.append(pybugs.fit_many(text, datasets, 2000, seed=1, executor=threads, workers=1, journal=False))
    assert tables[0].to_csv() == tables[1].to_csv()
    assert ["NaN" in note for note in tables[0].columns["warning"][::2]] == [k % 3 == 0 for k in range(60)]


def test_automatic_length_and_poor_convergence(threads):
    batch = fit_many(MODEL, datasets(2), data=SHORT["data"], executor=threads)
    assert batch.column("converged").all() and batch.column("ESS bulk").min() > 1000
    with pytest.warns(pybugs.ConvergenceWarning, match="2 of 2 fits"):
        batch = fit_many(MODEL, datasets(2), **SHORT | {"iterations": 50}, executor=threads)
    assert batch.unconverged == ("set0", "set1") and "mu" in batch.column("warning")[0]


def test_own_data_replace_shared_data_whole(threads):
    loaded = pybugs.loads(MODEL + "DATA\nlist(N = 2, prec = 1, y = c(50, 50))")
    batch = fit_many(loaded, [{}, {"y": [3, np.nan]}, {"prec": 8}], 1000, monitor="mu", seed=1, executor=threads)
    assert batch.column("mean") == pytest.approx([100 / 3, 1.5, 10], abs=4.5 * np.sqrt(0.5 / 1000))


def test_a_generator_is_read_lazily_and_may_reuse_its_array(threads):
    made, fitted, leads = [], [], []

    @pybugs.function
    def counted(x):
        builtins = __import__("builtins")
        builtins.fitted_in_batch.append(1)
        return x

    def generate():
        y = np.zeros(4)
        for k in range(60):
            y[:] = k
            made.append(k)
            leads.append(len(made) - len(fitted))
            yield {"y": y}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("builtins.fitted_in_batch", fitted, raising=False)
        patch.setattr("pybugs.batch.dispatch.MOST_IN_CHUNK", 2)
        patch.setattr("pybugs.batch.family.MOST_VALUES", 0)  # fits are counted as their models are built
        batch = fit_many(MODEL.replace("0, prec", "0, counted(prec)"), generate(), **SHORT, executor=threads)
    assert max(leads) <= 10
    assert batch.column("mean") == pytest.approx(np.arange(60) * 4 / 4.5, abs=4.5 / np.sqrt(4.5 * 1000))


def test_failures_stay_with_their_fits(threads):
    def generate():
        yield from [("short", {"y": [1, 2]}), ("good", {"y": [1, 2, 3, 4]}), ("text", {"y": list("abcd")})]
        yield from [("capital", {"Y": [1, 2, 3, 4]}), ("gone", "gone.csv"), ("good", {}), ("nothing", None)]
        raise ZeroDivisionError("in the generator")

    with pytest.warns(BugsWarning, match="7 of 8 fits"):
        batch = fit_many(MODEL, generate(), **SHORT, executor=threads)
    assert batch["good", "mu", "sample"] == 1000
    causes = ["<model>:2:", "not a real number", "'Y'", "cannot open", "also called", "None", "in the generator"]
    assert all(cause in error for cause, error in zip(causes, batch.errors.values(), strict=True))
    assert batch.column("converged").tolist() == [False, True, *[False] * 6]
    with pytest.raises(pybugs.UsageError, match="fit short failed"):
        batch["short"]


@pytest.mark.parametrize(
    ("slip", "mended"),
    [
        ("dnrom(mu, 1)", "dnorm(mu, 1)"),
        ("dnorm(nu, 1)", "dnorm(mu, 1)"),
        ("dnorm(mu, 1", "dnorm(mu, 1)"),
        ("dnorm(0, -1)", "dnorm(0, prec)"),
        ("dnorm(mu, 1)\n y[1] ~ dnorm(0, 1)", "dnorm(mu, 1)"),
        ("dnorm(a, 1)\n a ~ dnorm(mu + y[1], 1)", "dnorm(0, prec)"),
    ],
)
def test_a_fault_in_the_model_stops_an_endless_batch_with_the_usual_message(slip, mended, threads):
    model, data = MODEL.replace(mended, slip), {"y": [1, 2, 3, 4]}
    with warnings.catch_warnings(action="ignore"), pytest.raises(pybugs.BugsError) as usual:
        pybugs.loads(model, [SHORT["data"], data]).sample(10)
    with pytest.raises(type(usual.value)) as stopped:
        fit_many(model, itertools.repeat(data), **SHORT, executor=threads)
    assert str(stopped.value) == str(usual.value)


def test_many_bad_data_sets_at_the_start_are_not_the_models_fault(threads):
    sets = [{"prec": -1, "y": [1, 2, 3, 4]}] * 12 + [{"prec": 1, "y": [1, 2, 3, 4]}]
    with pytest.warns(BugsWarning, match="12 of 13 fits"):
        assert fit_many(MODEL, sets, **SHORT, executor=threads)[13, "mu", "sample"] == 1000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"datasets": []}, "no data sets"),
        ({"datasets": {"N": 4}}, "one data set"),
        ({"datasets": "*.csv"}, "no data files"),
        ({"datasets": pd.DataFrame({"y": [1]})}, "one table"),
        ({"datasets": pd.DataFrame({"y": [1]}), "by": "sim"}, "no column sim"),
        ({"monitor": "nu"}, "nu"),
        ({"thin": 0}, "thin"),
        ({"workers": 0}, "workers"),
        ({"executor": "dask"}, "not a concurrent.futures executor"),
        ({"journal": "absent/j"}, "folder does not exist"),
    ],
)
def test_bad_arguments(options, cause, threads):
    with pytest.raises(pybugs.BugsError, match=cause):
        fit_many(MODEL, **{"datasets": datasets(2), "executor": threads} | SHORT | options)


def test_a_long_frame_is_split(threads):
    frame = pd.DataFrame({"prec": [2, 8, 2, 8, 8], "y": [1.0, 2, 3, 4, 5]})
    batch = fit_many(MODEL, frame, 1000, by="prec", rows="N", seed=1, executor=threads)
    assert batch.fits == ("2", "8")
    assert batch.column("mean") == pytest.approx([1, 1], abs=4.5 / np.sqrt(4 * 1000))
    assert batch.column("sd") == pytest.approx([4**-0.5, 11**-0.5], rel=4.5 / np.sqrt(2 * 1000))


def test_text_stays_text_in_every_form(threads):
    names = ["=1+1", "@sum", "-1.5", '+a,"b"', "two\rlines", "<b>"]
    batch = fit_many(MODEL, [(name, {"y": [1, 2, 3, 4]}) for name in names], **SHORT, hpd=90, executor=threads)
    rows = list(csv.DictReader(io.StringIO(batch.to_csv())))
    assert [row["fit"] for row in rows] == ["'=1+1", "'@sum", "-1.5", '\'+a,"b"', "two\\rlines", "<b>"]
    assert [float(row["hpd90lo"]) for row in rows] == batch.column("hpd90lo").tolist()
    assert json.loads(batch.to_json()) == batch.to_pandas().to_dict("records")
    assert batch.to_pandas().fit[0] == "=1+1" and "<b>" not in batch._repr_html_()
