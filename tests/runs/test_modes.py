"""Default runs must reach all of the posterior's mass in proportion, or say that they have not."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import pybugs
from pybugs.moves.mixture import Mixture
from pybugs.planning.plan import Choice
from pybugs.runs import length, modes
from pybugs.runs.places import Place, gather, weighty
from pybugs.runs.survey import survey

pytestmark = pytest.mark.filterwarnings("ignore:the posterior has separate modes for")


def default_run(text, data, monitor, inits=None, **options):
    return pybugs.loads(f"model {{ {text} }}", data, inits).sample(monitor=monitor, **options)


def errors(samples, event, exact):
    """How many Monte Carlo errors the share of an event is out."""
    shares = event.reshape(4, -1)[:, : samples.length // 10 * 10].reshape(40, -1).mean(1)
    assert samples.converged
    return abs(shares.mean() - exact) / (shares.std(ddof=1) / 40**0.5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("inits", [None, [{"x": 6}] * 4])
def test_two_narrow_modes_are_weighed(seed, inits):
    samples = default_run("y ~ dnorm(x * x, 100)  x ~ dnorm(-2, 0.04)", {"y": 36}, "x", inits, seed=seed)
    assert errors(samples, samples["x"] > 0, 1 / (1 + np.exp(0.96))) < 4.5


def test_the_user_is_told_of_weighed_modes():
    with pytest.warns(pybugs.BugsWarning, match="separate modes for x\nThey are weighed"):
        default_run("y ~ dnorm(x * x, 100)  x ~ dnorm(0, 0.04)", {"y": 36}, "x", [{"x": 6}, {"x": -6}], seed=1)


def test_modes_of_many_dimensions_are_weighed():
    """Changing the signs of the loading and of all the effects leaves the likelihood as it was."""
    y = np.random.default_rng(0).normal(0, 3, (20, 1)) + np.random.default_rng(1).normal(0, 0.5, (20, 3))
    text = """load ~ dnorm(0.1, 1)
              for (i in 1:20) { f[i] ~ dnorm(0, 1)  for (j in 1:3) { y[i, j] ~ dnorm(load * f[i], 4) } }"""
    load = np.linspace(-8, 8, 4000)
    log_density = stats.norm.logpdf(y.mean(1)[:, None], 0, np.sqrt(load**2 + 1 / 12)).sum(0) - (load - 0.1) ** 2 / 2
    samples = default_run(text, {"y": y}, "load", seed=1)
    assert errors(samples, samples["load"] > 0, np.average(load > 0, weights=np.exp(log_density))) < 4.5


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_plateau_under_a_vague_prior_is_reached(seed):
    text = "a ~ dnorm(0, 1.0E-6)  y ~ dnorm(ilogit(a), 49)"
    a = np.linspace(-6000, 6000, 600_001)
    weights = np.exp(-0.5e-6 * a * a - 24.5 * (0.47 - stats.logistic.cdf(a)) ** 2)
    samples = default_run(text, {"y": 0.47}, "a", seed=seed)
    assert errors(samples, samples["a"] < -10, np.average(a < -10, weights=weights)) < 4.5


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_tail_along_a_curved_ridge_is_reached(seed):
    text = "k ~ dt(0, 1, 1) T(0,)  v ~ dgamma(1, 0.001)  y ~ dnorm(log(v / (1 + k)), 2500)  w ~ dnorm(log(1 + k), 0.1)"
    k = np.exp(np.linspace(-14, 14, 20_000))
    weights = k / (1 + k * k) * (1 + k) * np.exp(-0.001 * (1 + k) - 0.05 * (8 + np.log1p(k)) ** 2)
    samples = default_run(text, {"y": 0, "w": -8}, ["k", "v"], seed=seed)
    assert errors(samples, samples["k"] > 15, np.average(k > 15, weights=weights)) < 4.5


def _factor_model():
    rng = np.random.default_rng(3)
    y = rng.normal(size=(80, 1)) + rng.normal(0, 0.6, (80, 4))
    text = """for (i in 1:80) { f[i] ~ dnorm(0, pf)  for (j in 1:4) { y[i, j] ~ dnorm(load[j] * f[i], pe[j]) } }
              load[1] <- 1  for (j in 2:4) { load[j] ~ dnorm(0, 0.01) }
              for (j in 1:4) { pe[j] ~ dgamma(1, 0.5) }  pf ~ dgamma(1, 0.5)"""
    wrong = {"load": [np.nan, -4, -4, -4], "f": -y[:, 1:].mean(1) / 4, "pf": 16, "pe": [0.7, 3, 3, 3]}
    return text, {"y": y}, wrong, {"load": [np.nan, 1, 1, 1], "f": y.mean(1)}


@pytest.mark.parametrize("lost", [1, 4])
def test_chains_in_a_mode_of_no_mass_are_brought_back(lost):
    text, data, wrong, right = _factor_model()
    samples = default_run(text, data, "load[2]", [wrong] * lost + [right] * (4 - lost), seed=2)
    assert samples.converged and samples["load[2]"].min() > 0


def test_the_chain_that_stands_apart_is_named():
    text, data, wrong, right = _factor_model()
    with pytest.warns(pybugs.ConvergenceWarning, match="chain 3 stands apart"):
        default_run(text, data, "load[2]", [right, right, wrong, right], iterations=1000, seed=2)


def test_modes_too_many_to_weigh_are_reported_though_the_chains_agree():
    text = "for (i in 1:6) { x[i] ~ dnorm(0, 0.04)  y[i] ~ dnorm(x[i] * x[i] + b, 1.0E4) }  b ~ dnorm(0, 1.0E4)"
    with pytest.warns(pybugs.ConvergenceWarning, match="for x"):
        samples = default_run(text, {"y": [36] * 6}, "x", [{"x": [6] * 6}] * 4, seed=1)
    assert not samples.converged


def test_jumps_survive_a_checkpoint_and_a_replay(tmp_path):
    def run():
        return default_run("y ~ dnorm(x * x, 100)  x ~ dnorm(0, 0.04)  z <- 2 * x", {"y": 36}, "z", seed=4)

    samples = run()
    samples.save(tmp_path / "a.run")
    assert samples.run.ensemble.chains[0].mixture
    assert np.array_equal(pybugs.resume(tmp_path / "a.run", 300).values, run().extend(300).values)
    exact = stats.norm.logpdf(36, samples["z"] ** 2 / 4, 0.1)
    assert np.allclose(samples.log_likelihood()["y"], exact)


def test_a_plain_posterior_sends_no_scouts(monkeypatch):
    monkeypatch.setattr(modes.scouts, "send", None)
    text = "a ~ dnorm(0, 0.01)  t ~ dgamma(1, 1)  for (i in 1:4) { y[i] ~ dnorm(a, t) }"
    assert default_run(text, {"y": [1, 2, 3, 4]}, "a", seed=1).length == 2500


@pytest.mark.parametrize("start, staying", [(6.3, 0), (-6.3, 1)])
def test_a_scout_stops_only_in_a_place_that_is_known(start, staying):
    model = pybugs.loads("model { y ~ dnorm(x * x, 100)  x ~ dnorm(0, 0.04) }", {"y": 36}, [{"x": 6}])
    run = model.sample(1000, seed=1, sampler={"x": "slice"}).run
    home = Place(run.sampler.landscape, run.glimpses[0], run.ensemble.chains)
    assert home.states.min() > 0
    party = modes.scouts.send(run, [np.array([start])], [], 1)
    modes.scouts.settle(run, party, 500, [home])
    assert len(party.chains) == staying


@pytest.mark.parametrize("trying, places", [(True, 1), (False, 2)])
def test_a_scout_that_an_auditioned_plan_holds_in_a_funnel_is_no_mode(monkeypatch, trying, places):
    y = np.random.default_rng(0).normal(0, 1.9, 100)
    text = "model { s ~ dunif(0, 9)  for (i in 1:100) { a[i] ~ dnorm(0, 1 / (s * s))  y[i] ~ dnorm(a[i], 1) } }"
    run = pybugs.loads(text, {"y": y}, [{"s": 1.5, "a": y / 2}]).start(iterations=1000, seed=1)
    run.use_choices([Choice(0, "plain updates")])
    length.plan(run)
    length.complete(run)
    if not trying:
        monkeypatch.setattr(modes.scouts, "usual_plan_leads", lambda *_: False)
    search = modes.Search(run, run.sampler.landscape, False)
    assert len(search._with_scouts([search.home], [np.append(-14, 1e-6 * y)], [])) == places


@pytest.mark.parametrize("seed", range(3))
def test_a_regime_that_moves_a_latent_layer_is_weighed(seed):
    text = """a ~ dnorm(0.3, 1)  side <- ilogit(50 * a)  y ~ dnorm(1.0E-4 * (b[1] + b[2]), 1)
              for (k in 1:2) { b[k] ~ dnorm(12 * side, 1 + 8 * side) }"""
    samples = default_run(text, {"y": 0}, "a", seed=seed)
    assert errors(samples, samples["a"] > 0, stats.norm.cdf(0.3)) < 4.5


def test_a_long_thin_ridge_is_not_taken_for_a_thick_one():
    rng, width = np.random.default_rng(0), 12
    landscape = SimpleNamespace(smooth=np.arange(width), heights=lambda states: np.zeros(len(states)))
    ridge = Place(landscape, rng.normal(0, 1000, (200, 1)) + rng.normal(0, 0.1, (200, width)), [])
    assert ridge.log_mass == pytest.approx(np.log(1000 * width**0.5) + (width - 1) * np.log(0.1), abs=1.5)


@pytest.mark.parametrize("seed", range(10))
def test_a_survey_keeps_a_narrow_mode_that_a_chain_has_seen(seed):
    rng = np.random.default_rng(seed)
    landscape = SimpleNamespace(smooth=np.arange(1), heights=lambda x: -0.5 * ((np.abs(x[:, 0]) - 3) / 0.01) ** 2)
    seen = rng.normal(rng.choice([-3.0, 3.0], (500, 1), p=[0.8, 0.2]), 0.01)
    found = survey(landscape, Mixture.around(seen), seen, rng)
    assert found.weights[found.points[:, 0] > 0].sum() == pytest.approx(0.5, abs=4 * (found.weights**2).sum() ** 0.5)


def test_a_minor_mode_is_told_by_its_density_where_no_leaf_shows_a_gap():
    """Two rings, of which the inner is 30 lower."""
    rng = np.random.default_rng(0)
    landscape = SimpleNamespace(smooth=np.arange(2), heights=lambda x: -30.0 * (np.hypot(*x.T) < 0.95))
    turns = rng.uniform(0, 2 * np.pi, (3, 400))
    seen = np.stack([np.cos(turns), np.sin(turns)], -1) * np.array([0.9, 1, 1])[:, None, None]
    places = gather([], landscape, ["inner", "outer", "outer too"], seen)
    assert len(places) == 2 and not places[0].gaps(places[1]).size
    assert [place.chains for place in weighty(places)] == [["outer", "outer too"]]
