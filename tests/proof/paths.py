"""Tells which moves and rewrites a model met. The plan names the moves; the rewrites are watched as they run."""

import re
from contextlib import contextmanager

import pytest

from pybugs.analysis import quadratic
from pybugs.engine import recorder, tiling
from pybugs.graph import plates
from pybugs.library import multivariate
from pybugs.moves import dense, gradients, imputed, metropolis, separate, slices
from pybugs.moves.tuning.screen import ScreenTuner
from pybugs.planning import plan
from pybugs.posterior import rolling


def _found(result, *arguments):
    return result is not None and result is not False


def _changed(result, terms, *arguments):
    return result.nodes.tolist() != terms.nodes.tolist()


REWRITES = {
    "walls turned into limits": (plan, "absorb_walls", _changed),
    "terms split by cases": (separate, "split_by_cases", _changed),
    "squares compressed": (separate, "compressed", _changed),
    "separate components": (separate, "alike_components", lambda sets, *arguments: sets[0][1] is not None),
    "jumps screened": (ScreenTuner, "_fit", _found),
    "statements rolled": (rolling, "rolled_coordinates", _found),
    "a chosen row": (plates, "with_chosen_row", _found),
    "rows pooled": (multivariate, "scatter", _found),
    "products as matrices": (quadratic, "full_blocks", lambda blocks, *arguments: bool(blocks)),
    "rows in slices": (slices, "with_slices", _found),
    "columns centred": (dense, "centred", _found),
    "Laplace priors as normals": (dense, "with_variances", _found),
    "tiles": (tiling, "divided", _found),
    "recorded across draws": (recorder, "across", _found),
}
MATCHERS = {
    "plan for a long recursion": gradients.long_recursion,
    "a block for each subject": metropolis.small_units,
    "imputed covariates apart": imputed.imputed_covariates,
}


@contextmanager
def watching():
    """Gives the set that collects the names of the rewrites."""
    met = set()

    def watched(name, rewrite, acted):
        def call(*arguments):
            result = rewrite(*arguments)
            met.update([name] if acted(result, *arguments) else [])
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name, (owner, attribute, acted) in REWRITES.items():
            patch.setattr(owner, attribute, watched(name, getattr(owner, attribute), acted))
        named = {matcher: watched(name, matcher, _found) for name, matcher in MATCHERS.items()}
        patch.setattr(plan, "MATCHERS", [named.get(matcher, matcher) for matcher in plan.MATCHERS])
        yield met


def moves_of(plan):
    """Without the sizes of their blocks."""
    return {
        re.sub(r"(,? in blocks)? of \d+| on \d+ coefficients", "", move)
        for _, moves in plan
        for move in moves.split("; ")
    } - {"repeated 2 times"}
