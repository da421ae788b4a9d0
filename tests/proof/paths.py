"""Tells which moves and rewrites a model met. The plan names the moves; the rewrites are watched as they run."""

import re
from contextlib import contextmanager

import pytest

from pybugs.moves import builder, continuous, planner, sampler


def _found(result, *arguments):
    return result is not None and result is not False


def _changed(result, terms, *arguments):
    return result.nodes.tolist() != terms.nodes.tolist()


REWRITES = {
    "walls turned into limits": (sampler, "absorb_walls", _changed),
    "counts restated as reals": (sampler, "counts_as_reals", _found),
    "recursion restated in its states": (sampler, "innovations_as_states", _found),
    "terms split by cases": (planner, "split_by_cases", _changed),
    "squares compressed": (continuous, "compressed", _changed),
    "plan for a long recursion": (continuous._Part, "_entangled", _found),
    "a block for each subject": (builder.Builder, "_units", _found),
    "separate components": (continuous, "_parts", lambda parts, *arguments: parts[0][1] is not None),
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
        yield met


def moves_of(plan):
    """Without the sizes of their blocks."""
    return {re.sub(r"(,? in blocks)? of \d+", "", move) for _, moves in plan for move in moves.split("; ")}
