"""Metropolis updates of small blocks, many independent lanes at a time.

Burn-in fits a multivariate t to each lane. Where the fit is good, proposals drawn from it give nearly independent
draws for one evaluation each. Shorter moves cover the rest, and get a chain out of the tails.
"""

import math
from typing import NamedTuple

import numpy as np

from pybugs.algebra import Nodes, store
from pybugs.algebra.graph import as_nodes
from pybugs.engine.compiler import compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout
from pybugs.moves import proposals
from pybugs.moves.move import Array, Move, Window, autocorrelation_times
from pybugs.moves.proposals import BATCH, CONTROLS, FREEDOM, JUMP, KNOWN, NEXT, TRIED, Block
from pybugs.moves.terms import Terms, owners, totals
from pybugs.native.jit import Record, record

BEST_STEP = 2.3  # in conditional sds
FREEDOMS = np.array([4.0, 6.0, 10.0, 20.0, 40.0])
SLOW, AFFORDABLE = 1.5, 2000.0  # an autocorrelation time, and nanoseconds a sweep to spend against it
GOOD_FIT = 0.7  # a share of jumps accepted at which only the last window need refit
NEARLY_GAUSSIAN = 0.5  # the sd of a quadratic's errors in the log density
FIRST_STEP = 0.1  # small, so that a chain climbs the hill that it starts on before it looks further
CHEAP = 300.0  # nanoseconds, below which dispatch is most of a density's cost


class Density(NamedTuple):
    """`first` leaves each lane's log density at `offset`, and `body` does so again after the block has changed.

    A body with side effects supplies `keep`, run on each accepted state, and `undo`, which returns to that state.
    If the density depends on no other leaves, `alone` holds its nodes.
    """

    first: Tape
    body: Tape
    offset: int
    keep: Tape = Move.NOTHING
    undo: Tape = Move.NOTHING
    alone: Nodes | None = None


def lane_density(layout: Layout, terms: Terms, leaves: Nodes) -> Density:
    graph, parts = terms.graph, terms.parts(leaves)
    nodes = totals(parts, owners(graph, parts.atoms, leaves)[0], len(leaves)).nodes(graph)
    compiled = compile_tapes(layout, [nodes], varying=leaves)
    alone = np.isin(layout.changing(nodes), leaves).all()
    return Density(compiled.prelude + compiled.body, compiled.body, compiled.offsets[0], alone=nodes if alone else None)


class Metropolis(Move):
    """`leaves` is (lanes, width). Without `fitting` it is the plain componentwise random walk."""

    learns = True

    def __init__(self, layout: Layout, leaves: Nodes, density: Density, how: str = "", fitting: bool = True) -> None:
        graph, flat = layout.graph, as_nodes(leaves)
        self.lanes, self.width = lanes, d = leaves.shape
        whole = bool((graph.whole[flat] == store.WHOLE).all())
        self.fitting = fitting and not whole
        self.batched = self.fitting and density.alone is not None and lanes == 1 and density.body.cost < CHEAP
        self.density = density
        self.boxed = bool(np.isfinite(graph.hi[flat] - graph.lo[flat]).all())
        self.try_cost = density.body.cost + lanes * (40 + 4 * d + d * d / 2)
        self.effort = int(np.clip(2000 / (d * self.try_cost), 1, 4))
        reserve, control = layout.reserve, np.zeros(CONTROLS)
        control[[0, FREEDOM]] = d * (self.effort if fitting else 1), FREEDOMS[0]
        if fitting and whole and d == 1 and np.isfinite(graph.lo[flat]).all():
            control[JUMP] = (graph.hi[flat] - graph.lo[flat]).max() > 1
        self.block = record(
            Block,
            lanes=lanes,
            width=d,
            whole=whole,
            alone=density.alone is not None,
            batched=self.batched,
            slots=layout.slots(flat),
            lo=graph.lo[flat],
            hi=graph.hi[flat],
            density=density.offset,
            axes=reserve(lanes * d * d, np.tile(np.eye(d).ravel(), lanes)),
            steps=reserve(lanes * d, 1.0 if whole else FIRST_STEP),
            reach=reserve(lanes, 0.5),
            control=reserve(CONTROLS, control),
            **{name: getattr(density, name).words for name in ("first", "body", "keep", "undo")},
            **{name: reserve(lanes) for name in ("current", "fit", "offered", "accepted")},
            **{name: reserve(lanes * d) for name in ("held", "mean", "work")},
        )
        self._words = words = Record(self.block)
        cost = density.first.cost + self.try_cost * (2 if self.fitting else control[:3].sum())
        tape = Tape.calling(proposals.update, None, words, kept=(density,), cost=cost)
        if self.batched and density.alone is not None:
            copies, nodes = graph.replicate(density.alone, flat, BATCH)
            slots, batch = layout.slots(copies.reshape(-1)), compile_tapes(layout, [nodes])
            arguments = words, slots, (body := batch.body).words, batch.offsets[0], reserve(BATCH), reserve(BATCH)
            tape += Tape.calling(proposals.jump_in_batches, None, *arguments, kept=(body,))
        if not how:
            how = "Metropolis with a fitted t proposal" if self.fitting else "random-walk Metropolis"
            how += f", in blocks of {d}" if self.fitting and d > 1 else ""
        super().__init__(flat, how, tape)
        self.remembered = [self.block.control + KNOWN]
        if self.fitting:
            self.traced = self.block.slots

    def share_leaves(self) -> None:
        """Another move changes them too, so that nothing can be remembered from one sweep to the next."""
        self._words.words[Block._fields.index("alone")] = 0

    def _view(self, memory: Array, name: str, *shape: int) -> Array:
        offset = getattr(self.block, name)
        return memory[offset : offset + math.prod(shape)].reshape(shape)

    def learn(self, memory: Array, seen: Array, window: Window) -> None:
        control, accepted = self._view(memory, "control", CONTROLS), self._view(memory, "accepted", self.lanes)
        tried = control[TRIED : TRIED + 3]
        if not self.fitting or not tried.any():
            return
        d, effort = self.width, self.effort
        share = float(np.sort(accepted)[self.lanes // 20] / max(tried[JUMP], 1))
        if window.remaining:
            if share < GOOD_FIT or window.remaining <= 1:
                self._fit(memory, seen.reshape(-1, self.lanes, d), window.remaining <= 2 and tried[JUMP] > 0)
            fitted = effort * (len(seen) > 4 * d + 10)
            control[:3] = (effort if share > 0.3 else effort * d), fitted * (share < 0.7), fitted
        else:
            control[:3] = self._rates(share, window)
            # Slow mixing despite these means a shape that the fit has missed, which only local moves can follow.
            if len(seen) >= 100 and self.lanes == 1 and (excess := autocorrelation_times(seen).max() / SLOW) > 1:
                control[:JUMP] += min(excess * d, AFFORDABLE / self.try_cost) / 2
        tried[:] = accepted[:] = control[[KNOWN, NEXT]] = 0

    def _rates(self, share: float, window: Window) -> tuple[float, float, float]:
        """Walks, leaps and jumps for each sweep, given the share of jumps that are accepted."""
        d = self.width
        if share < min(0.2, 0.4 / d):
            return d * min(self.effort, 2), (d > 1) * min(self.effort, 2) * d / 2, share > 0.02
        # A sweep has other costs to spread, so cheap tries are repeated until most sweeps move.
        cheap = self.try_cost < max(0.25 * window.cost, CHEAP)
        jumps = float(np.clip((1.6 if cheap else 0.7) / share, 1, 6))
        # The more that are rejected, and the more axes, the likelier a corner that the fit has missed.
        insurance = jumps * float(np.clip(0.25 * d * (1 - share) ** 2, 0.1, 1.0))
        return insurance / 2, insurance / 2, jumps

    def _heights(self, memory: Array, points: Array) -> Array:
        block = self.block
        heights, here = np.full(len(points), np.nan), memory[block.slots]
        for k in np.flatnonzero(((block.lo <= points) & (points <= block.hi)).all(1)):
            memory[block.slots] = points[k]
            self.density.body(memory)
            heights[k] = memory[block.density]
        memory[block.slots] = here
        return heights

    def _local_shape(self, memory: Array, centre: Array, axes: Array, seen: Array) -> tuple[Array, Array] | None:
        """Along the axes, the mean and covariance of the Gaussian that matches the density one unit around.

        None unless it also matches at some of the states that were seen, which are given along the axes too.
        """
        d = self.width
        i, j = np.tril_indices(d, -1)
        offsets = np.vstack([np.zeros(d), np.eye(d), np.eye(d)[i] + np.eye(d)[j]])
        ahead, behind = (self._heights(memory, centre + side @ axes.T) for side in (offsets, -offsets))
        falls, slope = 2 * ahead[0] - ahead - behind, (ahead - behind)[1 : d + 1] / 2
        precision = np.diag(falls[1 : d + 1])
        precision[i, j] = precision[j, i] = (falls[d + 1 :] - falls[1 + i] - falls[1 + j]) / 2
        seen = seen[:: 1 + len(seen) // 24]
        errors = self._heights(memory, centre + seen @ axes.T) - seen @ slope + ((seen @ precision) * seen).sum(1) / 2
        if not (errors.std() < NEARLY_GAUSSIAN and np.linalg.eigvalsh(precision)[0] > 1e-3):
            return None
        covariance = np.linalg.inv(precision)
        return covariance @ slope, covariance

    def _fit(self, memory: Array, seen: Array, settled: bool) -> None:
        """Moments are taken along the old axes, where a narrow ridge is already nearly round."""
        lanes, d = self.lanes, self.width
        mean, steps = (self._view(memory, name, lanes, d) for name in ("mean", "steps"))
        axes = self._view(memory, "axes", lanes, d, d)
        seen = seen.transpose(1, 2, 0)[..., 0 if settled else seen.shape[0] // 3 :]
        count, centre = seen.shape[-1], seen.mean(-1)
        z = np.linalg.inv(axes) @ (seen - centre[..., None])
        # The step sizes tell the conditional sds even where few proposals have yet been accepted.
        weight, guess = (0.2 * count, np.ones_like(steps)) if settled else (d + 2.0, np.square(steps / BEST_STEP))
        covariance = (z @ z.transpose(0, 2, 1) + weight * guess[..., None] * np.eye(d)) / (count + weight)
        try:
            turn = np.linalg.cholesky(covariance)
            if self.density.alone is not None and lanes == 1 and d > 2 and count >= 2 * d:
                # Few draws give poor moments in many dimensions, so the density's own shape makes up for them.
                trust = count / autocorrelation_times(z[0].T).mean() / (3 * d * d)
                if (
                    trust < 4
                    and self.try_cost > CHEAP
                    and (
                        shape := self._local_shape(
                            memory, centre[0], axes[0] @ turn[0], np.linalg.solve(turn[0], z[0]).T
                        )
                    )
                ):
                    centre = centre + axes[0] @ turn[0] @ shape[0] / (1 + trust)
                    turn = turn @ np.linalg.cholesky((trust * np.eye(d) + shape[1]) / (1 + trust))
        except np.linalg.LinAlgError:
            return
        freedom = FREEDOMS[min(d // 4 + 1, 3)]
        if settled:
            radii, nu = (
                np.square(np.linalg.inv(turn) @ z[..., :: 1 + count * lanes // 2000]).sum(1),
                FREEDOMS[:, None, None],
            )
            constants = [math.lgamma((f + d) / 2) - math.lgamma(f / 2) - d / 2 * math.log(f - 2) for f in FREEDOMS]
            scores = np.array(constants) - ((nu + d) / 2 * np.log1p(radii / (nu - 2))).mean((1, 2))
            # One step heavier than the best fit, since a light tail makes an independence sampler stick.
            freedom = FREEDOMS[max(int(np.argmax(scores)) - 1, 0)]
            if radii.var() < d:  # a flat-topped density, whose shoulders the fit must cover
                turn *= 1 + 0.4 / d
                freedom = math.inf if self.boxed else freedom  # a normal is quicker to draw
        if not self.boxed:  # burn-in may have missed a long tail, as vague priors give to variances
            freedom = min(freedom, 2.0 + 2 * d)
        turn *= math.sqrt(1 - 1 / freedom)
        if np.isfinite(fitted := axes @ turn).all() and fitted.diagonal(axis1=1, axis2=2).min() > 1e-150:
            steps[:] = np.minimum(steps / turn.diagonal(axis1=1, axis2=2), BEST_STEP * (1.5 if d == 1 else 1))
            mean[:], axes[:], self._view(memory, "control", CONTROLS)[FREEDOM] = centre, fitted, freedom
