"""The Chinese restaurant process, against sums over every partition."""

import itertools
import math

import numpy as np
import pytest
from evaluating import constants, evaluated, folded
from numpy.testing import assert_allclose
from scipy import stats
from test_whole_models import assert_mean, run

import pybugs
from pybugs.library import find_distribution

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
MIXTURE = "for (i in 1:6) { y[i] ~ dnorm(m[z[i]], 1) }  for (k in 1:M) { m[k] ~ dnorm(0, 0.25) }"


def seated(size, conc):
    """Each partition, labelled in order of arrival, with the chance that customers who come in turn make it."""
    found = [((0,), 1.0)]
    for i in range(1, size):
        found = [((*z, k), p * (z.count(k) or conc) / (i + conc)) for z, p in found for k in range(max(z) + 2)]
    return found


@pytest.mark.parametrize("value_of", [evaluated, folded])
def test_the_labellings_of_a_partition_share_its_chance(value_of):
    labels = np.array(list(itertools.product(range(1, 5), repeat=4)))
    chances = np.exp(value_of(lambda x: find_distribution("dCRP", 2).log_density(x, *constants(1.5, 4)), labels))
    for z, chance in seated(4, 1.5):
        alike = ((labels[:, None] == labels[..., None]) == np.equal.outer(z, z)).all((1, 2))
        assert_allclose(chances[alike], chance / math.perm(4, max(z) + 1))


@pytest.mark.parametrize("most", [3, 6, 9])
def test_a_mixture_with_fewer_or_more_groups_than_items(most):
    y, conc = np.array([-3, -2.5, 0, 0.4, 3, 4]), np.exp(np.linspace(-6, 4, 200))
    samples, _ = run(
        f"{MIXTURE}  z[1:6] ~ dCRP(a, 6)  a ~ dgamma(2, 1)  first <- m[z[1]]  together <- equals(z[3], z[4])",
        {"y": y, "M": most},
        ["a", "first", "together"],
    )
    rows = []
    for z, chance in seated(6, conc):
        same = np.equal.outer(z, z)
        weights = chance * conc * stats.gamma(2).pdf(conc) * stats.multivariate_normal(cov=np.eye(6) + 4 * same).pdf(y)
        means = np.average(conc, weights=weights), y[same[0]].sum() / (same[0].sum() + 0.25), same[2, 3]
        rows.append((weights.sum() * (max(z) < most), *means))
    weights, *values = np.transpose(rows)
    for name, value in zip(["a", "first", "together"], values, strict=True):
        assert_mean(samples[name], np.average(value, weights=weights))


def test_with_no_data_two_items_meet_as_the_prior_says():
    samples, _ = run("z[1:20] ~ dCRP(2, 20)  together <- equals(z[3], z[17])", {}, ["together"])
    assert_mean(samples["together"], 1 / 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{MIXTURE}  z[1:6] ~ dCRP(1, 5)", "size in dCRP must be the number of elements, 6, but is 5"),
        (f"{MIXTURE.replace('z[i]', 'z[i] + 1')}  z[1:6] ~ dCRP(1, 6)", "cannot be shifted or scaled"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(pybugs.ModelError, match=message):
        run(text, {"y": np.zeros(6), "M": 7}, ["m"])
