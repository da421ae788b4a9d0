"""Finds values of the leaves that have a finite density: typical ones if they will do, and otherwise by repair."""

from collections.abc import Callable
from functools import cached_property
from typing import NoReturn

import numpy as np

from pybugs.algebra import CycleError, Expr, Nodes, floor, maximum, minimum, store, where
from pybugs.algebra.graph import distinct
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import ModelError, warn
from pybugs.posterior.checks import call_shown, shown
from pybugs.posterior.ordering import Ordering
from pybugs.posterior.parts import Array, Mask, Part, Role, gathered, is_constant, pick
from pybugs.posterior.target import Posterior
from pybugs.read.syntax import Values
from pybugs.starts.inits import read_inits
from pybugs.starts.matching import matched
from pybugs.starts.repair import ABSURD, Repair
from pybugs.starts.typical import Scales, centre_and_width

SHRINKAGES = (1.0, 0.3, 0.03, 0.0)  # of the distances from the centres, in the order tried
EXCESS = 1e4  # how many times worse than at the centres the worst factor may be
SHIFTING = 5e8  # nanoseconds for moving whole variables, after repair has failed
JITTER = 0.1  # of a top-level unknown's width, and less than the gap between two spreads
NUDGE = 1e-8
FEWEST_INTERPRETED = 20_000  # factors
WIDE, FEWEST_IN_A_PATH = 16, 4  # values of a count, and counts that follow others
MATCHING, MATCHING_TRY = 2e8, 1e5  # nanoseconds for fitting a path, and for each try beside its density


class Starter:
    """Made once for a posterior, and then asked for each chain's start. It belongs to one thread."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.leaves = posterior, posterior.leaves
        graph = posterior.graph
        self._lo = graph.lo[self.leaves]
        self._hi = graph.hi[self.leaves]
        self._whole = graph.whole[self.leaves] > 0
        self._factors = posterior.without_cuts(gathered([posterior.factors, posterior.private_factors]))
        self._ordering = Ordering(posterior)
        with np.errstate(all="ignore"):
            self._plan()

    @cached_property
    def _evaluate(self) -> Evaluator:
        return Evaluator(self.posterior.graph, self._factors, self.leaves)

    @cached_property
    def _glance(self) -> Callable[[Array], Array]:
        """The factors, for the few tries that most starts need."""
        if self._factors.size >= FEWEST_INTERPRETED:
            from pybugs.engine.interpreter import Interpreter

            if (interpreter := Interpreter(self.posterior.graph, self._factors, self.leaves)).able:
                return interpreter
        return self._evaluate

    def _plan(self) -> None:
        posterior = self.posterior
        graph = self.posterior.graph
        size = self.leaves.size
        self._centres = np.zeros(size)
        self._widths = np.zeros(size)
        self._top = np.zeros(size, bool)
        formulas, scales, start = np.zeros(size, np.int32), Scales(posterior), 0
        for unknown in posterior.unknowns:
            shape = unknown.coordinates.leaves.shape
            own = slice(start, start + shape[0] * shape[1])
            start = start + shape[0] * shape[1]
            centre, self._widths[own].reshape(shape)[:] = centre_and_width(graph, unknown, scales)
            self._top[own] = all(x.is_constant for x in unknown.part.parameters)
            if centre.is_constant:
                self._centres[own].reshape(shape)[:] = centre.offset
            elif not unknown.part.private:
                formulas[own].reshape(shape)[:] = centre.nodes(graph)
        self._centres = np.where(is_constant(graph, formulas) & (formulas > 0), graph.lo[formulas], self._centres)
        self._centres[~np.isfinite(self._centres)] = 0
        self._widths = np.minimum(
            np.nan_to_num(self._widths, nan=1.0), np.where(self._whole, 2, 0.5) * (self._hi - self._lo)
        )
        self._margins = np.where(self._whole, 0, np.minimum(self._widths, 1) / 2)
        self._following = np.flatnonzero(~is_constant(graph, formulas))
        self._follow = self._follower(formulas[self._following]) if self._following.size else None
        wide = self._whole & (self._hi - self._lo > WIDE)
        self._in_path = wide & graph.depends(formulas, self.leaves[wide]) if wide.any() else wide

    def _follower(self, formulas: Nodes) -> Evaluator | None:
        """Centres that depend on parents, which may form a chain of any length, are all found in one pass."""
        posterior = self.posterior
        graph = self.posterior.graph
        at = self._following
        inputs = graph.leaves(3 * at.size)
        offset, is_given, given = (Expr.of(graph, nodes) for nodes in inputs.reshape(3, -1))
        placed = Expr.of(graph, formulas) + offset
        if (whole := self._whole[at]).any():
            placed = floor(placed + 0.5) if whole.all() else where(whole, floor(placed + 0.5), placed)
        placed = minimum(maximum(placed, (self._lo + self._margins)[at]), (self._hi - self._margins)[at])
        old = gathered([self.leaves[at], posterior.cut_leaves])
        new = gathered([where(is_given, given, placed).nodes(graph), posterior.cut_sources])
        try:
            roots = graph.substitute(self.leaves[at], old, new, linked=True)
        except CycleError:
            return None
        return Evaluator(graph, roots, gathered([self.leaves, inputs]))

    def _offsets(self, rng: np.random.Generator, spread: float) -> Array:
        size = self.leaves.size
        signs = np.where(rng.random(size) < 0.5, -1.0, 1.0)
        noise = rng.uniform(-1, 1, size)
        # Random effects that all start equal would suggest a variance of 0.
        jitter = np.where(self._top, JITTER, 1.0) * np.minimum(self._widths, 1.0) * noise * ~self._whole
        return jitter + self._top * spread * signs * self._widths

    def _place(self, offsets: Array, given: Array, follows: bool) -> Array:
        lo = self._lo
        hi = self._hi
        margins = self._margins
        is_given = ~np.isnan(given)
        state = np.clip(
            np.clip(self._centres, lo + margins, hi - margins) + offsets, lo + margins / 5, hi - margins / 5
        )
        state = np.where(is_given, given, np.where(self._whole, np.round(state), state))
        if follows and self._follow is not None:
            at = self._following
            followed = self._follow(np.concatenate([state, offsets[at], is_given[at], state[at]]))
            state[at] = np.where(np.isfinite(followed), followed, state[at])
        self._ordering.settle(state, ~is_given)
        return np.clip(state, lo, hi)

    @cached_property
    def _repair(self) -> Repair:
        return Repair(self.posterior.graph, self._factors, self.leaves, self._evaluate)

    def start(self, inits: Values | None, seed: np.random.SeedSequence, spread: float = 0.0) -> Array:
        """Values of `posterior.leaves`. `spread`, from -1 to 1, moves each top-level unknown down or up.

        The seed decides which way each goes, so chains with one seed and opposite spreads start on opposite sides.
        """
        with np.errstate(all="ignore"):
            given = np.full(self.leaves.size, np.nan)
            meant = np.zeros(self.leaves.size, bool)
            if inits:
                given, meant = read_inits(self.posterior, inits)
                inside = (self._lo < given) & (given < self._hi)
                given[~(inside | (self._whole & (self._lo <= given) & (given <= self._hi)))] = np.nan
            state = self._search(given, seed, spread)
            self._refuse_infinite_covariates(state)
        if inits and (changed := meant & (state != given)).any():
            self._report(changed, inits)
        return state

    def _search(self, given: Array, seed: np.random.SeedSequence, spread: float) -> Array:
        rng = np.random.default_rng(seed)
        offsets, tried = self._offsets(rng, spread), []
        if self._follow is not None:
            self._follow.reseed(np.random.SeedSequence([int(rng.integers(2**63)), round(1000 * (spread + 1)) % 2**32]))
        if self._follow is not None and (self._in_path & np.isnan(given)).sum() >= FEWEST_IN_A_PATH:
            offsets = self._matched(offsets, given, rng)
        for follows, shrinkage in [(True, x) for x in SHRINKAGES] + [(False, 0.3)] * (self._follow is not None):
            state = self._place(shrinkage * offsets, given, follows)
            factors = self._glance(state)
            if self._is_fair(factors, given):
                return state
            tried.append(((~np.isfinite(factors)).sum(), (factors <= ABSURD).sum(), state))
        impossible, _, state = min(tried, key=lambda attempt: attempt[:2])
        if not impossible and not np.isnan(given).all():
            return state
        state, found = self._repair(state, ~np.isnan(given), rng)
        if not found and not np.isnan(given).all():
            return self._search(np.full(given.size, np.nan), seed, spread)
        if not found and (shifted := self._shift_together(state, rng)) is not None:
            state, found = self._repair(shifted, np.zeros(state.size, bool), rng)
        return state if found else self._give_up(state)

    def _matched(self, offsets: Array, given: Array, rng: np.random.Generator) -> Array:
        """Each top-level statement moves as one."""
        movable, starts = self._top & np.isnan(given) & ~self._in_path, self.posterior.leaf_starts
        owner = np.repeat(np.arange(starts.size - 1), np.diff(starts))
        widths = np.where(self._whole, self._widths, np.minimum(self._widths, 1 + np.abs(self._centres)))
        directions = [widths * (movable & (owner == k)) for k in distinct(owner[movable])]
        offsets = offsets * np.where(self._top, 1.0, SHRINKAGES[-2])
        tries = MATCHING / (MATCHING_TRY + self._evaluate.cost + 50 * offsets.size)
        return matched(lambda tried: self._evaluate(self._place(tried, given, True)), offsets, directions, tries, rng)

    def _shift_together(self, start: Array, rng: np.random.Generator) -> Array | None:
        """A state with fewer conflicts, if moving whole variables finds one.

        Repair moves one leaf at a time, which cannot make ten probabilities small enough to add to less than 1.
        """
        posterior, lo, hi = self.posterior, self._lo, self._hi
        ends = posterior.leaf_starts[1:]
        data = [part.value.offset.reshape(-1) for part, _ in posterior.origins if part.value.is_constant]
        best, fewest = start, (~np.isfinite(self._evaluate(start))).sum()
        for _ in range(int(np.clip(SHIFTING / (self._evaluate.cost + 1e5 + 20 * start.size), 10, 3000))):
            state = best.copy()
            for number in rng.integers(ends.size, size=rng.integers(1, 4)):
                own = slice(ends[number - 1] if number else 0, ends[number])
                level = rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 1)
                boxed = lo[own] + (hi[own] - lo[own]) / (1 + np.exp(-level))
                free = rng.choice(data[rng.integers(len(data))]) if data and rng.random() < 0.3 else level
                state[own] = np.where(np.isfinite(boxed), boxed, free)
            state = np.clip(np.where(self._whole, np.floor(state + rng.random(state.size)), state), lo, hi)
            if (conflicts := (~np.isfinite(self._evaluate(state))).sum()) < fewest:
                best, fewest = state, conflicts
            if not fewest:
                break
        return None if best is start else best

    def _is_fair(self, factors: Array, given: Array) -> bool:
        """Possible, and not wildly worse than the centres are, as when an exponent is spread too far."""
        worst = factors.min(initial=0)
        if not (worst > ABSURD and np.isfinite(factors).all()):
            return False
        if worst > -(EXCESS**1.5):
            return True
        return not worst < EXCESS * self._glance(self._place(np.zeros(given.size), given, True)).min()

    def _report(self, changed: Mask, inits: Values) -> None:
        start = 0
        for unknown in self.posterior.unknowns:
            leaves = unknown.coordinates.leaves
            lanes = changed[start : start + leaves.size].reshape(leaves.shape).any(1)
            start += leaves.size
            if count := int(lanes.sum()):
                others = f" and of {count - 1} more" if count > 1 else ""
                warn(
                    f"the starting value of {unknown.part.name(int(lanes.argmax()))}{others} was replaced, because it "
                    "is on the edge of its range, or impossible together with the data and the other values",
                    inits[unknown.name].place,
                )

    def _origin(self, factor: int) -> tuple[Part, int]:
        origins = self.posterior.origins
        starts = np.cumsum([0, *(lanes.size for _, lanes in origins)])
        number = int(np.searchsorted(starts, factor, "right")) - 1
        part, lanes = origins[number]
        return part, int(lanes[factor - starts[number]])

    @cached_property
    def _meets_infinity(self) -> Mask:
        """The leaves that are multiplied by an infinite constant."""
        graph = self.posterior.graph
        products = np.flatnonzero(graph.op[: len(graph)] == store.MULTIPLY).astype(np.int32)
        second = graph.argument(products, 1)
        infinite = is_constant(graph, second) & np.isinf(graph.lo[second])
        if not infinite.any():
            return np.zeros(self.leaves.size, bool)
        return np.isin(self.leaves, graph.leaves_of(products[infinite]))

    def _refuse_infinite_covariates(self, state: Array) -> None:
        """Zero times infinity is zero, so a coefficient of exactly 0 can be possible when no other value is."""
        at_zero = (state == 0) & ~self._whole
        if not at_zero.any() or not (pinned := at_zero & self._meets_infinity).any():
            return
        below, above = (~np.isfinite(self._evaluate(state + step * pinned)) for step in (-NUDGE, NUDGE))
        if (faulty := below & above).any():
            part, lane = self._origin(int(faulty.argmax()))
            raise ModelError(
                f"{part.name(lane)} is impossible, because an unknown above it is multiplied by an infinite value",
                part.plate.statement.place,
                "Look for Inf in a covariate, the log of zero, or a division by zero.",
            )

    def _give_up(self, state: Array) -> NoReturn:
        graph = self.posterior.graph
        part, lane = self._origin(int(np.isfinite(self._evaluate(state)).argmin()))

        def at_start(x: Expr) -> Array:
            return Evaluator(graph, self.posterior.without_cuts(pick(x, [lane]).nodes(graph)), self.leaves)(state)

        value = "" if part.role == Role.INTEGRATED else f" = {shown(at_start(part.value))}"
        bounds = f" between {shown(at_start(part.bounds[0]))} and {shown(at_start(part.bounds[1]))}" * part.bounded
        raise ModelError(
            f"no starting values were found: at the best try, {part.name(lane)}{value} is impossible under "
            f"{call_shown(part, [at_start(x) for x in part.parameters])}{bounds}",
            part.plate.statement.place,
            "Check that the priors allow these data. If they do, give starting values for the nodes above this one.",
        )
