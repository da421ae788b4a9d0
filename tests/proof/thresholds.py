"""The sizes at which pybugs changes its plan, and lower values with which a small model gets a large one's plan.

None is a constant that a kernel reads, since those are compiled in.
"""

import importlib
import sys
from contextlib import contextmanager

import pytest

OFTEN, SELDOM = 0.35, 0.08  # a seldom lowered threshold shuts a path off, which would then go untested
THRESHOLDS = {
    "analysis.thresholds.MOST_COLOURS": (1, SELDOM),
    "analysis.thresholds.DEEP": (6, SELDOM),
    "analysis.thresholds.ENTANGLED": (0, SELDOM),
    "analysis.thresholds.MOST_PAIRS": (0, SELDOM),
    "analysis.thresholds.MOST_KINDS": (1, OFTEN),
    "analysis.thresholds.MOST_SHARED": (2, SELDOM),
    "analysis.thresholds.MOST_SWITCHES": (0, SELDOM),
    "analysis.thresholds.PLATE": (2, OFTEN),
    "analysis.thresholds.SMALL": (2, OFTEN),
    "analysis.thresholds.TINY_HIERARCHY": (1, OFTEN),
    "analysis.thresholds.LARGEST_TABLE": (1, SELDOM),
    "analysis.thresholds.MOST_SCORE_NODES": (0, SELDOM),
    "analysis.thresholds.MOST_OPERATIONS": (0, 2 * SELDOM),
    "analysis.thresholds.MOST_TERMS_BACKED": (0, OFTEN),
    "moves.tuning.metropolis.CHEAP": (0, OFTEN),
    "analysis.thresholds.FEW_PARAMETERS": (0, OFTEN),
    "analysis.quadratic.MOST_PAIRS_AT_ONCE": (7, OFTEN),
    "analysis.thresholds.LONG": (4, OFTEN),
    "analysis.thresholds.MOST_COUNTS": (0, OFTEN),
    "analysis.thresholds.MOST_ORDERED": (2, OFTEN),
    "analysis.sufficient.FEWEST": (2, OFTEN),
    "analysis.sufficient.WIDEST_POOLED": (1, OFTEN),
    "posterior.coordinates.MOST_SCALES": (0, OFTEN),
    "posterior.density.MOST_LANES": (2, OFTEN),
    "posterior.implications.LONGEST_DEDUCTION": (2, OFTEN),
    "algebra.calculus.MOST_ROOTS_AT_ONCE": (4, SELDOM),
    "engine.compiler.MOST_EDGES_AT_ONCE": (16, SELDOM),
    "engine.recorder.LARGEST_BATCHED": (0, OFTEN),
    "graph.lowering.FEWEST_SHARING": (2, OFTEN),
}
USUALLY = 0.85


def choose_lowered(rng, wanted=()):
    """`wanted` are the ends of names."""
    together = rng.random() < USUALLY
    return tuple(
        name
        for name, (_, chance) in THRESHOLDS.items()
        if rng.random() < chance or (together and name.endswith(wanted))
    )


def holders(name):
    """The module that defines a threshold, and those that imported it."""
    path, constant = f"pybugs.{name}".rsplit(".", 1)
    importlib.import_module("pybugs.model")
    home = importlib.import_module(path)
    if not hasattr(home, constant):
        return []
    rivals = {f"pybugs.{other}".rsplit(".", 1)[0] for other in THRESHOLDS if other.endswith(f".{constant}")} - {path}
    package = ".".join(path.split(".")[:2])
    neighbours = [module for key, module in sys.modules.items() if key.startswith(package) and key not in rivals]
    return [module for module in neighbours if vars(module).get(constant) is getattr(home, constant)]


@contextmanager
def lowering(names):
    """`names` may be the ends of names."""
    assert all(any(name.endswith(end) for name in THRESHOLDS) for end in names), names
    with pytest.MonkeyPatch.context() as patch:
        for name in THRESHOLDS:
            for module in holders(name) if name.endswith(tuple(names)) else ():
                patch.setattr(module, name.rsplit(".", 1)[1], THRESHOLDS[name][0])
        yield
