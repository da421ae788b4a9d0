"""A path is lengthened for leaves that are slow, and not for those that only look so among thousands."""

import numpy as np
import pytest

from pybugs.algebra import Graph
from pybugs.engine.layout import Layout
from pybugs.moves.kernels.hamiltonian import CONTROLS, LONGEST, QUARTER_TURN
from pybugs.moves.tuning.paths import PathLength
from pybugs.moves.tuning.phases import Phase, Window


@pytest.mark.parametrize("draws", [45, 100])
@pytest.mark.parametrize("one_is_slow", [False, True])
def test_only_a_slow_leaf_lengthens_the_paths_of_a_huge_block(draws, one_is_slow):
    layout, rng, leaves = Layout(Graph()), np.random.default_rng(0), 20_000
    control = layout.named(CONTROLS, contents=QUARTER_TURN)
    length, seen = PathLength(layout, control, leaves), rng.normal(size=(draws, leaves))
    seen[4::5] = seen[3::5]  # a fifth of the paths are refused
    if one_is_slow:
        seen[:, 0] = seen[:, 0].cumsum()
    memory = layout.new_memory()
    length.learn(memory, seen, Window(draws, Phase.FIRST_TRIAL, 1.0), struggling=False)
    assert (control.of(memory)[LONGEST] > QUARTER_TURN) == one_is_slow
