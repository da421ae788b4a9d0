"""Criteria, predictions and ArviZ, against the closed forms of a normal mean."""

import numpy as np
import pytest
from run_models import HIERARCHY, NORMAL, Y
from scipy import stats

import pybugs

DRAWS = 40_000


@pytest.fixture(scope="module", params=["mu", "new"], ids=["stored", "replayed"])
def samples(request):
    return pybugs.loads(NORMAL).sample(DRAWS // 2, chains=2, monitor=request.param, seed=1)


def test_dic(samples):
    total = samples.dic()["total"]
    assert total["Dhat"] == pytest.approx(-2 * stats.norm.logpdf(Y, Y.mean()).sum(), abs=16 / DRAWS)
    assert total["pD"] == pytest.approx(1, abs=4 * np.sqrt(2 / DRAWS))


def test_waic_and_loo(samples):
    gaps = Y - Y.mean()
    waic = (stats.norm.logpdf(gaps, 0, np.sqrt(9 / 8)) - gaps**2 / 8 - 1 / 128).sum()
    loo = stats.norm.logpdf(gaps * 8 / 7, 0, np.sqrt(8 / 7)).sum()
    # Either estimate has a Monte Carlo error of about 1.3 / sqrt(draws).
    assert samples.waic()["total", "elpd_waic"] == pytest.approx(waic, abs=4 * 1.3 / np.sqrt(DRAWS))
    assert samples.loo()["total", "elpd_loo"] == pytest.approx(loo, abs=4 * 1.3 / np.sqrt(DRAWS))


def test_posterior_predictive_draws(samples):
    replicates = samples.predictive()["y"]
    assert replicates.shape == (2, DRAWS // 2, 8)
    assert stats.kstest(replicates[:, :, 3].ravel(), stats.norm(Y.mean(), np.sqrt(9 / 8)).cdf).pvalue > 1e-4


def test_the_log_likelihood_belongs_to_the_stored_draws():
    options = {"chains": 2, "thin": 3, "seed": 1, "monitor": ["p", "deviance"]}
    for keep_unknowns in (False, True):
        samples = pybugs.loads(HIERARCHY).sample(3000, keep_unknowns=keep_unknowns, **options).extend(1000)
        expected = stats.binom.logpmf([3, 9, 12, 6, 15, 8], 20, samples["p"])
        assert np.allclose(samples.log_likelihood()["r"], expected)
        assert samples.dic()["r", "Dbar"] == pytest.approx(samples["deviance"].mean())


def test_prior_predictive_draws_ignore_the_data():
    prior = pybugs.loads(NORMAL.replace("dflat()", "dnorm(-5, 0.25)")).prior_predictive(seed=1)
    assert stats.kstest(prior["mu"].ravel(), stats.norm(-5, 2).cdf).pvalue > 1e-4
    assert stats.kstest(prior["y[2]"].ravel(), stats.norm(-5, np.sqrt(5)).cdf).pvalue > 1e-4


def test_an_improper_prior_has_no_draws():
    with pytest.raises(pybugs.UsageError, match="dflat"):
        pybugs.loads(NORMAL).prior_predictive()


def test_arviz_gets_the_log_likelihood_and_the_data():
    import arviz

    samples = pybugs.loads(NORMAL.partition("DATA")[0], {"y": [*Y[:7], np.nan]}).sample(seed=1)
    exchanged = samples.to_arviz(posterior_predictive=samples.predictive())
    assert np.array_equal(exchanged.observed_data["y"], Y[:7])
    assert np.array_equal(exchanged.posterior["mu"], samples["mu"])
    theirs = arviz.loo(exchanged, reff=1)
    elpd = theirs.elpd_loo if arviz.__version__.startswith("0.") else theirs.elpd
    assert elpd == pytest.approx(samples.loo()["total", "elpd_loo"], abs=1e-3)
    assert samples.to_pandas().shape == (10_000, 3)
