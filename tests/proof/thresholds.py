"""The sizes at which pybugs changes its plan, and lower values with which a small model gets a large one's plan.

None is a constant that a kernel reads, since those are compiled in.
"""

import ast
import importlib
import inspect
import pkgutil
import sys
from contextlib import contextmanager
from functools import cache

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
    "engine.section.Section.most_edges": (16, SELDOM),
    "engine.recorder.LARGEST_BATCHED": (0, OFTEN),
    "graph.lowering.FEWEST_SHARING": (2, OFTEN),
    "analysis.thresholds.FEW_SCALES": (0, OFTEN),
    "analysis.thresholds.LONGEST_FITTED": (0, OFTEN),
    "analysis.thresholds.WIDE": (2, OFTEN),
    "analysis.thresholds.FEW_COEFFICIENTS": (0, OFTEN),
    "analysis.thresholds.MOST_DENSE": (2, OFTEN),
    "analysis.units.FEWEST_SHARING": (3, OFTEN),
    "analysis.relaxing.LEAST_SEEN": (0, OFTEN),
    "analysis.forward.LARGEST_SEEN": (0, SELDOM),
    "moves.forward.MOST_FITTED": (0, OFTEN),
    "moves.particles.LONG_MEMORY": (0, OFTEN),
    "analysis.forward.ROOM_SPAN": (2, OFTEN),
    "moves.collapsed.FEWEST_SHARES": (0, OFTEN),
    "moves.metropolis.DEAR": (0, OFTEN),
    "graph.families.FEWEST": (2, OFTEN),
    "graph.chosen_rows.FEWEST_CATEGORIES": (2, OFTEN),
    "library.multivariate.MOST_PRODUCTS": (0, OFTEN),
    "library.large.MOST_ROWS": (1, SELDOM),
    "engine.cholesky.LEAST_CORNER": (2, SELDOM),
    "engine.sums.FEWEST_EDGES": (4, OFTEN),
    "engine.weights.SHORTEST_SHARED": (2, OFTEN),
    "algebra.calculus.WIDEST_SHARED": (2, SELDOM),
    "algebra.forks.FEWEST_EDGES_SHARED": (0, OFTEN),
    "engine.compiler.FEWEST_TO_TILE": (1, 2 * SELDOM),
    "moves.hamiltonian.FEWEST_TO_SLICE": (0, 2 * SELDOM),
    "library.discrete.MANY": (0, OFTEN),
    "algebra.storage.LARGE": (0, SELDOM),
    "starts.starting.FEWEST_INTERPRETED": (0, OFTEN),
    "analysis.full_blocks.FEWEST_PAIRS": (1, OFTEN),
    "engine.across.SHALLOWEST": (0, OFTEN),
    "moves.hamiltonian.DEAR_ASSEMBLY": (0, OFTEN),
}
SMALL_TILES = {
    "engine.tiles.TILE_SIZE": 16,
    "engine.tiles.FEWEST_NODES": 2,
    "engine.tiles.LARGEST_CLUSTER": 12,
    "engine.tiles.FEWEST_USERS": (3, 2),
    "engine.tiling.FEWEST_TERMS": 2,
    "engine.tiling.FEWEST_IN_A_STRAND": 8,
}
# These take effect only with all of their fellows, which are lowered with them.
FELLOWS = {
    "engine.compiler.FEWEST_TO_TILE": SMALL_TILES,
    "moves.hamiltonian.FEWEST_TO_SLICE": SMALL_TILES
    | {"engine.tiles.MOST_REPEATED": 10, "engine.evaluator.FEWEST_TO_SLICE": 0},
    "algebra.storage.LARGE": {"algebra.storage.BEYOND_THE_HEAP": 0, "analysis.structure.MOST_ROWS_AT_ONCE": 7},
    "analysis.full_blocks.FEWEST_PAIRS": {"analysis.full_blocks.LEAST_SAVING": 0.5},
    "engine.across.SHALLOWEST": {"engine.across.LEAST_GAIN": 0, "engine.recorder.LARGEST_BATCHED": 0},
    "moves.metropolis.DEAR": {"moves.tuning.screen.COST_OF_TERM": 1},
    "analysis.forward.ROOM_SPAN": {"analysis.forward.ROOM_MARGIN": 1},
    "library.multivariate.MOST_PRODUCTS": {"library.scatter.LEAST_SAVING": 0.5},
}
WRITTEN_OUT = "graph.families.FEWEST"  # with this lowered, the model is given without its loops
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
    """What defines a threshold, and the modules that imported it."""
    path, constant = f"pybugs.{name}".rsplit(".", 1)
    importlib.import_module("pybugs.model")
    home = pkgutil.resolve_name(path)
    if not hasattr(home, constant):
        return []
    value, package = getattr(home, constant), ".".join(path.split(".")[:2])
    neighbours = [module for key, module in sys.modules.items() if key.startswith(package)]
    return [home, *(m for m in neighbours if vars(m).get(constant) is value and constant in _imported_by(m))]


@cache
def _imported_by(module):
    imports = [node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.ImportFrom)]
    return {alias.name for node in imports for alias in node.names}


@contextmanager
def lowering(names):
    """`names` may be the ends of names."""
    assert all(any(name.endswith(end) for name in THRESHOLDS) for end in names), names
    with pytest.MonkeyPatch.context() as patch:
        for name in THRESHOLDS:
            if name.endswith(tuple(names)):
                for each, value in {name: THRESHOLDS[name][0], **FELLOWS.get(name, {})}.items():
                    for holder in holders(each):
                        patch.setattr(holder, each.rsplit(".", 1)[1], value)
        yield
