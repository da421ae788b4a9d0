"""dcat(p[z, ]) with many categories is built without a look-up for each, and means what it does with them."""

import numpy as np
import pytest

import pybugs

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
WORDS = np.array([3, 60, 3, 17, np.nan, 1])


def weights():
    p = np.random.default_rng(0).gamma(0.5, 1, (3, 60)) + 0.01
    p[0, 2], p[:, 5] = 0, [10, 30, 80]
    return p


@pytest.mark.parametrize("transposed", [False, True])
def test_labels_and_missing_words_have_their_exact_chances(transposed):
    p, prior = weights(), np.array([0.2, 0.3, 0.5])
    row = "p[1:60, z[i]]" if transposed else "p[z[i], ]"
    text = f"model {{ for (i in 1:6) {{ z[i] ~ dcat(prior[])  word[i] ~ dcat({row}) }} }}"
    model = pybugs.loads(text, {"word": WORDS, "p": p.T if transposed else p, "prior": prior})
    assert any(len(plate.parameters) == 2 for plate in model.dag.plates)
    samples, shares, count = (
        model.sample(20_000, chains=1, monitor=["z", "word"], seed=1),
        p / p.sum(1)[:, None],
        20_000,
    )
    pairs = [((samples["word"][0, :, 4] == 6).mean(), prior @ shares[:, 5])]
    for i in (0, 1, 3):
        exact = prior * shares[:, int(WORDS[i]) - 1]
        pairs += [((samples["z"][0, :, i] == k + 1).mean(), exact[k] / exact.sum()) for k in range(3)]
    assert all(abs(seen - exact) <= 4.5 * np.sqrt(exact * (1 - exact) / count) for seen, exact in pairs)


def test_an_unknown_word_with_a_child_has_its_exact_chances():
    p, text = weights(), "model { z ~ dcat(prior[])  word ~ dcat(p[z, ])  y ~ dnorm(word, 0.1) }"
    joint = p / p.sum(1)[:, None] * np.exp(-0.05 * np.square(np.arange(1, 61) - 9))
    exact = joint[2].sum() / joint.sum()
    z = pybugs.loads(text, {"p": p, "prior": [1, 1, 1], "y": 9}).sample(20_000, chains=1, monitor=["z"], seed=1)["z"]
    assert abs((z == 3).mean() - exact) < 4.5 * np.sqrt(exact * (1 - exact) / z.size)


def test_a_topic_model_has_no_node_for_each_word_of_each_place():
    text = (
        "model { for (k in 1:2) { topic[k, 1:500] ~ ddirch(eta[]) }  mix[1:2] ~ ddirch(eta[1:2])"
        " for (i in 1:1000) { z[i] ~ dcat(mix[])  word[i] ~ dcat(topic[z[i], ]) } }"
    )
    model = pybugs.loads(text, {"eta": np.full(500, 0.1), "word": np.arange(1000) % 500 + 1})
    assert len(model.posterior.graph) < 20 * (1000 + 2 * 500)
