"""A slice of the models of `python -m benchmarks.proof`: every pair of features, and every base, several times."""

import pytest

from .bases import BASES
from .generator import PAIRS, ROUND, generate, recipe
from .judge import judge
from .thresholds import FELLOWS, THRESHOLDS, holders

SEEDS = range(3 * len(PAIRS))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_model_is_sampled_rightly(seed):
    case = generate(seed)
    verdict = judge(case.sketch, case.lowered, seed, styles=case.styles)
    assert verdict.outcome in ("right", "slow"), f"{verdict.outcome}: {verdict.detail}\n{case.sketch}"


def test_a_round_of_seeds_puts_every_pair_on_every_base():
    assert len({recipe(seed) for seed in range(ROUND)}) == ROUND
    assert {recipe(seed)[0] for seed in SEEDS} == set(BASES)


def test_every_lowered_threshold_is_still_in_the_source():
    names = [*THRESHOLDS, *(name for fellows in FELLOWS.values() for name in fellows)]
    assert not [name for name in names if not holders(name)]
