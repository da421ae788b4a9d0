"""The densities, margins and draws of nimbleEcology's distributions."""

import itertools
import math
from functools import cache

import numpy as np
import pytest
from ecology_references import CASES, abundance, hidden_markov, rows
from evaluating import constants, drawn, evaluated, folded
from numpy.testing import assert_allclose
from scipy import special, stats

from pybugs.algebra import Expr
from pybugs.library import DISTRIBUTIONS, find_distribution

every_case = pytest.mark.parametrize("number", range(len(CASES)), ids=[case[0] for case in CASES])
DATA = ("len", "checkRowSums", "start", "end", "Nmin", "Nmax")


@cache
def listed(number):
    """The distribution, its arguments, all small records, and their probabilities."""
    name, arguments, reference, shape, values = CASES[number]
    records = np.array(list(itertools.product(values, repeat=math.prod(shape)))).reshape(-1, *shape)
    distribution = find_distribution(name, len(arguments))
    records = records[
        ~(records * distribution.ignored(records.shape, *constants(*arguments))).any(tuple(range(1, records.ndim)))
    ]
    return distribution, arguments, records, np.array([reference(x, *arguments) for x in records])


def with_unknown_parameters(distribution, x, arguments):
    def build(*unknowns):
        pairs = zip(distribution.parameters, constants(*arguments), unknowns, strict=True)
        return distribution.log_density(
            Expr(x), *(known if role in DATA else unknown for role, known, unknown in pairs)
        )

    return evaluated(build, *(np.array([a], float) for a in arguments))


def test_every_variant_is_listed():
    own = {d.name for found in DISTRIBUTIONS.values() for d in found if "ecology" in type(d).__module__}
    assert own == {case[0] for case in CASES}


@every_case
def test_density(number):
    distribution, arguments, records, chances = listed(number)
    parameters = constants(*arguments)
    distribution.check_shapes(records.shape[1:], *(p.shape[1:] for p in parameters))
    distribution.check_sizes(records.shape[1:], *parameters)
    assert all(holds.offset.all() for _, holds in distribution.conditions(*parameters))
    for value_of in (evaluated, folded):
        assert_allclose(np.exp(value_of(lambda x: distribution.log_density(x, *parameters), records)), chances)
    assert_allclose(np.exp(with_unknown_parameters(distribution, records, arguments)), chances)


@every_case
def test_draws(number):
    distribution, arguments, records, chances = listed(number)
    draws = drawn(lambda rng: distribution.draw(rng, *constants(*arguments)), 8000, records.shape[1:])
    counts = (draws.reshape(8000, 1, -1) == records.reshape(len(records), -1)).all(2).sum(0)
    binomial = stats.binom(8000, chances)
    assert np.minimum(binomial.cdf(counts), binomial.sf(counts - 1)).min() > 1e-7


@pytest.mark.parametrize("name", ["dDHMMo", "dCJS_vv", "dOcc_v", "dDynOcc_vvm", "dBetaBinom_v"])
def test_a_margin_is_the_sum_over_the_missing_element(name):
    distribution, arguments, records, chances = listed([case[0] for case in CASES].index(name))
    flat = records.reshape(len(records), -1)
    for missing in range(flat.shape[1]):
        seen = np.broadcast_to(np.arange(flat.shape[1]) != missing, flat.shape)
        expected = ((flat[:, None] == flat) | ~seen).all(2) @ chances
        found = distribution.log_margin(Expr(records), seen.reshape(records.shape), *constants(*arguments))
        assert_allclose(np.exp(found.offset), expected)


@pytest.mark.parametrize(
    ("name", "arguments", "known"),
    [
        ("dNmixture_v", (30, [0.2, 0.5, 0.4], 20, 33, 3), {"least": 20, "most": 33}),
        ("dNmixture_v", (30, [0.2, 1, 0.4], 0, 100, 3), {"p": [0.2, 1, 0.4]}),
        ("dNmixture_BNB_v", (30, 3, [0.2, 0.5, 0.4], -1, -1, 3), {"theta": 3}),
        ("dNmixture_BBNB_v", (30, 0.5, [0.2, 0.5, 0.4], 0.7, 0, 90, 3), {"theta": 0.5, "s": 0.7, "most": 90}),
    ],
)
def test_n_mixtures_with_limits_and_a_missing_count(name, arguments, known):
    distribution, x = find_distribution(name, len(arguments)), np.array([5, 14, 9])
    known = {"mean": 30, "p": [0.2, 0.5, 0.4]} | known
    assert_allclose(np.exp(with_unknown_parameters(distribution, [x], arguments)), abundance(x, **known))
    found = distribution.log_margin(Expr([x]), np.array([[False, True, True]]), *constants(*arguments))
    assert_allclose(np.exp(found.offset), abundance(x[1:], **known | {"p": known["p"][1:]}))


def test_one_count_of_a_huge_population_is_a_thinned_poisson():
    found = with_unknown_parameters(find_distribution("dNmixture_s", 5), [[480]], (50_000, 0.01, -1, -1, 1))
    assert_allclose(found, stats.poisson(500).logpmf(480), atol=1e-7)


@pytest.mark.parametrize("times", [1, 40, 2501])
def test_a_long_chain_does_not_underflow(times):
    rng = np.random.default_rng(times)
    x, init, observing = rng.integers(1, 5, times), np.array([0.2, 0.5, 0.3]), rng.dirichlet(np.ones(4), 3)
    moving = np.moveaxis(rng.dirichlet(np.ones(3), (times, 3)), 0, 2)
    logs = np.log(init * observing[:, x[0] - 1])
    for t in range(1, times):
        logs = special.logsumexp(logs[:, None] + np.log(moving[..., t - 1]), 0) + np.log(observing[:, x[t] - 1])
    found = with_unknown_parameters(find_distribution("dDHMM", 5), [x], (init, observing, moving, times, 1))
    assert_allclose(found, special.logsumexp(logs))


def test_an_impossible_stretch_of_a_chain_gives_probability_zero():
    arguments, x = ([0.5, 0.5], np.eye(2), rows(2, 2), 8, 1), np.array([1, 2, 1, 1, 1, 1, 1, 1])
    assert hidden_markov(x, *arguments) == 0
    assert with_unknown_parameters(find_distribution("dHMM", 5), [x], arguments) == -math.inf
