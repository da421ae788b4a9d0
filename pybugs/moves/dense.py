"""A dense regression and its scales as one move, in which a change to one coefficient costs one column.

A sweep offers new values to the shared scales, takes the coefficients that the data inform along a Hamiltonian path,
and then turns to each local scale. If the coefficients are few, the path takes them all.
"""

import numpy as np

from pybugs.algebra import Expr, Nodes, log, sqrt, square, store
from pybugs.algebra.calculus import gradient
from pybugs.algebra.graph import as_nodes, distinct
from pybugs.analysis import thresholds
from pybugs.analysis.centring import centred
from pybugs.analysis.component import NO_LEAVES, Component
from pybugs.analysis.dense import DenseRegression, exact_curvature, regressions
from pybugs.analysis.laplace import with_variances
from pybugs.analysis.terms import lanes_among, leaves_of, total
from pybugs.engine.compiler import assignment, compile_tapes
from pybugs.engine.instructions import Tape
from pybugs.engine.layout import Layout, Slots
from pybugs.moves.field import CARRYING
from pybugs.moves.kernels import dense, shrinkage
from pybugs.moves.kernels.tally import GRADIENTS, TALLY, TRIES
from pybugs.moves.metropolis import Density, Metropolis
from pybugs.moves.move import Array, Move
from pybugs.moves.step import Draw, Rest, Step
from pybugs.native.jit import Record, record
from pybugs.system.records import read_only

PRODUCT_COST, LOOP_COST, OFFER_COST = 0.07, 3.0, 25.0  # nanoseconds
USUAL_GRADIENTS, USUAL_CHOSEN, PATHS_IF_WIDE = 3, 12, 14
MOST_ROUNDS, PADDING = 5, 8


def _scales(layout: Layout, sets: list[Nodes]) -> Record:
    graph, leaves = layout.graph, np.concatenate(sets)
    scales = record(
        shrinkage.Scales,
        sets=len(sets),
        starts=as_nodes(np.cumsum([0, *(own.size for own in sets)])),
        logged=as_nodes([(graph.lo[own] == 0).all() and (graph.hi[own] == np.inf).all() for own in sets]),
        slots=layout.slots(leaves),
        lo=graph.lo[leaves],
        hi=graph.hi[leaves],
        held=layout.reserve(leaves.size),
    )
    return Record(scales)


def _local_records(layout: Layout, leaves: Nodes, units: Nodes) -> tuple[Record, Record]:
    offers = record(
        shrinkage.Offers,
        units=units,
        fit=layout.reserve(shrinkage.FIT, [0.0, 1.0]),
        **{name: layout.reserve(units.size) for name in ("gain", "change", "tilt", "batch")},
    )
    return _scales(layout, [leaves]), Record(offers)


def _shifted_sets(found: DenseRegression) -> list[Nodes]:
    """Each shared scale, and any plate of local ones through which it acts, since that would hold it back."""
    graph, shared = found.likelihood.graph, leaves_of(found.shared)
    indirect = shared[~np.isin(shared, graph.leaves_of(np.stack([found.precision, found.mean, found.design.scale])))]
    plates = [(group, units) for group, units in found.local if group.size > thresholds.SMALL]
    return [*shared[:, None], *(g.flat for g, units in plates if graph.depends(found.heights[units], indirect).any())]


def _least_precision(found: DenseRegression) -> Array:
    graph, leaves = found.likelihood.graph, found.coefficients
    return np.asarray(np.square(2 / (graph.hi[leaves] - graph.lo[leaves])))


def _priors(found: DenseRegression, information: Nodes) -> dict[str, Nodes]:
    graph = found.likelihood.graph
    precision, scale, heights = (Expr.of(graph, x) for x in (found.precision, found.design.scale, found.heights[:-1]))
    joint = precision + square(scale) * Expr.of(graph, information) + _least_precision(found)
    return {
        "precision": found.precision,
        "mean": found.mean,
        "scale": found.design.scale,
        "tilt": found.tilt,
        "width": (1 / sqrt(joint)).nodes(graph),
        "heights": np.append((heights - 0.5 * log(joint)).nodes(graph), found.heights[-1]),
    }


def _block_size(found: DenseRegression) -> int:
    """The most coefficients that are factorised together. Any fewer than all are chosen afresh in each sweep."""
    size, rows = found.design.columns.shape
    sparse = size > max(thresholds.FEW_COEFFICIENTS, 2 * rows) and found.has_own_scale.mean() > 0.5
    return min(size - sparse, thresholds.MOST_DENSE)


class RegressionMove(Move):
    adapts = True
    tally: Slots

    def __init__(self, layout: Layout, found: DenseRegression) -> None:
        graph, shared = layout.graph, leaves_of(found.shared)
        self._size, self._rows = size, rows = found.design.columns.shape
        self._most = _block_size(found)
        self._whole = self._most == size
        self._usual_chosen = size if self._whole else min(self._most, USUAL_CHOSEN)
        self._pass_cost = size * (LOOP_COST + PRODUCT_COST * rows)
        exact = exact_curvature(found)
        self._paths = 1 if self._whole or exact else PATHS_IF_WIDE
        by_row = compile_tapes(layout, [found.design.offset, *(exact or ())], varying=shared)
        weights = by_row.offsets[1:] if exact else [layout.reserve(rows, 1.0), layout.reserve(rows)]
        prelude = self._compile(layout, found, by_row.offsets[0], *weights)
        varied = exact and layout.changing(exact[0]).size and distinct(exact[0]).size > 1
        products_cost = self._pass_cost * (size / 2 if self._whole else 2) if varied else 0.0
        weigh = Tape.calling(dense.take_weights, self._model, cost=2 * rows + size + products_cost)
        self._block_cost = self._flight_cost(self._usual_chosen, USUAL_GRADIENTS)
        tapes, inner = [by_row.prelude + by_row.body + prelude + weigh], []
        if shared.size:
            reweigh = by_row.body + weigh if exact and graph.depends(exact[0], shared).any() else by_row.body
            inner.append(self._carrying(layout, _shifted_sets(found), reweigh))
            tapes.append(inner[0].tape)
        else:
            tapes.append(Tape.calling(dense.prepare, None, self._model, cost=self._prior.cost + self._pass_cost))
        tapes.append(Tape.calling(dense.fly, None, self._model, self._paths, cost=self._block_cost))
        if offers := [self._offers(layout, group.flat, units) for group, units in found.local]:
            swaps = [self._swap(layout, g.flat, units) for g, units in found.local if g.size >= thresholds.WIDE][:1]
            rounds = np.clip(self._whole * sum(t.cost for t in tapes) / sum(t.cost for t in offers), 1, MOST_ROUNDS)
            tapes += [tape for offer in swaps + offers * int(rounds) for tape in (offer, self._prior)][:-1]
        if not exact:
            tapes.append(Tape.calling(dense.learn_weights, None, self._model, layout.reserve(3 * rows)))
        super().__init__(leaves_of(found.groups), Tape.joining(*tapes), tuple(inner))

    def _compile(self, layout: Layout, found: DenseRegression, offset: int, weight: int, pull: int) -> Tape:
        """Lays out the kernels' record. Returns the likelihood's prelude."""
        graph, leaves, terms, predictors = layout.graph, found.coefficients, found.likelihood, found.predictors
        size, rows, most, stride = self._size, self._rows, self._most, -(-self._rows // PADDING) * PADDING
        information, spare = graph.leaves(size), graph.leaves(stride - rows)
        at = {"information": layout.slots(information)[0], "predictor": layout.slots(np.append(predictors, spare))[0]}
        value = total(terms.parts(predictors, offsets=True)).nodes(graph)
        outputs = [value, gradient(graph, terms.nodes, terms.weights, predictors)]
        likelihood = compile_tapes(layout, outputs, varying=np.append(predictors, leaves_of(found.shared)))
        self._value, self._gradient = (likelihood.shared + own for own in likelihood.own)
        priors = _priors(found, information)
        compiled = compile_tapes(layout, list(priors.values()), varying=leaves)
        self._prior, self._heights = compiled.prelude, compiled.body
        self.tally = layout.named(TALLY)
        self._control = layout.named(dense.CONTROLS, contents=[1, 1, 1, self._usual_chosen, 0])
        model = record(
            dense.Model,
            rows=rows,
            stride=stride,
            size=size,
            most=most,
            columns=np.pad(found.design.columns, ((0, 0), (0, stride - rows))),
            every=np.arange(float(size)),
            has_own_scale=found.has_own_scale.view(np.uint8),
            slots=layout.slots(leaves),
            lo=graph.lo[leaves],
            hi=graph.hi[leaves],
            least=_least_precision(found),
            prior_tape=self._prior.words,
            heights_tape=self._heights.words,
            value_tape=self._value.words,
            gradient_tape=self._gradient.words,
            **dict(zip(priors, compiled.offsets, strict=True)),
            **at,
            offset=offset,
            weight=weight,
            pull=pull,
            likelihood=likelihood.offsets[0],
            gradient=likelihood.offsets[1],
            control=self._control.offset,
            tally=self.tally.offset,
            chosen=layout.reserve(most, np.arange(most)),
            **{name: layout.reserve(stride) for name in ("known", "base", "residual", "saved")},
            **{name: layout.reserve(most * most) for name in ("gram", "factor")},
            **{
                name: layout.reserve(size)
                for name in ("squares", "centre", "white", "distance", "held", "momentum", "work")
            },
        )
        self._model = Record(model)
        self._model.kept += [self._prior, self._heights, self._value, self._gradient]
        return likelihood.prelude

    def _factor_cost(self, count: float) -> float:
        return count * (PRODUCT_COST * (self._rows + count * count / 6) + LOOP_COST * count / 2)

    def _flight_cost(self, count: float, steps: float) -> float:
        step = self._gradient.cost + count * (4 * LOOP_COST + PRODUCT_COST * (2 * self._rows + count))
        products = 0.0 if self._whole else count * count / 2 * (LOOP_COST + PRODUCT_COST * self._rows)
        return products + self._factor_cost(count) + self._paths * (steps + 1) * step

    def _offers(self, layout: Layout, leaves: Nodes, units: Nodes) -> Tape:
        cost = self._prior.cost + 2 * self._heights.cost + min(units.size, 2 * USUAL_CHOSEN) * self._value.cost
        cost += units.size * (OFFER_COST + PRODUCT_COST * self._rows)
        return Tape.calling(shrinkage.move_locals, None, self._model, *_local_records(layout, leaves, units), cost=cost)

    def _swap(self, layout: Layout, leaves: Nodes, units: Nodes) -> Tape:
        cost = self._prior.cost + 2 * (self._heights.cost + self._value.cost + self._pass_cost)
        return Tape.calling(shrinkage.swap, None, self._model, *_local_records(layout, leaves, units), cost=cost)

    def _carrying(self, layout: Layout, sets: list[Nodes], reweigh: Tape) -> Move:
        """Among very many local scales, a shared one is too narrow for a fitted proposal, unless they move with it."""
        levels, density = layout.graph.leaves(len(sets)), layout.reserve(1)
        common = None, self._model, _scales(layout, sets), layout.slots(levels)[0]
        judging = self._heights.cost + self._value.cost + self._factor_cost(self._usual_chosen)
        first = judging + self._pass_cost + (2 - self._whole) * self._prior.cost
        cost = judging + reweigh.cost + self._prior.cost + self._pass_cost
        tapes = Density(
            first=Tape.calling(shrinkage.hold, *common, density, reweigh.words, layout.reserve(len(sets)), cost=first),
            body=Tape.calling(shrinkage.carry, *common, density, reweigh.words, kept=(reweigh,), cost=cost),
            offset=density,
            keep=Tape.calling(shrinkage.keep, None, self._model),
            undo=Tape.calling(shrinkage.undo, *common, reweigh.words),
        )
        move = Metropolis(layout, levels[None], tapes, fitting=self._whole or sets[-1].size > 1)
        move.kind = CARRYING
        return move

    def work(self, memory: Array) -> float:
        tally = self.tally.of(memory)
        steps = tally[GRADIENTS] / tally[TRIES] if tally[TRIES] else USUAL_GRADIENTS
        flights = self._flight_cost(self._control.of(memory)[dense.CHOSEN], steps) - self._block_cost
        return float(self.tape.cost + flights + sum(move.work(memory) - move.tape.cost for move in self.inner))


@read_only
class RegressionBlock(Step):
    regression: DenseRegression
    passes, seldom_beaten = 6.0, True

    def compile(self, layout: Layout) -> Move:
        found, graph = self.regression, layout.graph
        # The extra rows would stop exact weights from changing in proportion, which spares the products of all columns.
        proportional = _block_size(found) == found.coefficients.size and exact_curvature(found)
        if proportional or not (centring := centred(found)):
            return RegressionMove(layout, found)
        changed, leaves, amounts = centring
        move = RegressionMove(layout, changed)
        up, down = (assignment(layout, leaves, (Expr.of(graph, leaves) + x).nodes(graph)) for x in (amounts, -amounts))
        move.tape = up + move.tape + down
        return move


def _reason(found: DenseRegression, others: list[DenseRegression]) -> str | None:
    """None for a regression that the sparse blocks serve as well."""
    graph = found.likelihood.graph
    exact = exact_curvature(found) if found.coefficients.size <= thresholds.FEW_COEFFICIENTS else None
    if exact and graph.leaves_of(exact[0]).size <= 1:  # a small Gaussian block, with constant products of its columns
        return None
    if np.count_nonzero(found.has_own_scale) >= thresholds.WIDE:
        return "each coefficient has a scale of its own"
    if np.count_nonzero(graph.op[found.design.scale] != store.CONSTANT) >= thresholds.WIDE:
        return "other unknowns multiply its coefficients"
    joined = any(found.likelihood.touch(other.coefficients).any() for other in others if other is not found)
    return "it shares its likelihood with another, as a mean does with a spread" if joined else None


def regression_steps(component: Component, rest: Rest) -> list[Step] | None:
    largest = max(component.groups, key=lambda group: group.size)
    smoothed, variances, draws = with_variances(component, largest) or (component, NO_LEAVES, NO_LEAVES)
    found = [each for each in regressions(smoothed) if np.count_nonzero(~each.has_own_scale) <= thresholds.MOST_DENSE]
    steps: list[Step] = []
    for each in found:
        if reason := _reason(each, found):
            kind = f"dense regression on {each.coefficients.size} coefficients, with their scales"
            steps.append(RegressionBlock(*Step.basics(component, kind, reason, leaves_of(each.groups)), each))
    if not steps:
        return None
    left = lanes_among(component.groups, np.concatenate([step.leaves for step in steps]), invert=True)
    if variances.size:
        steps.insert(0, Draw(*Step.basics(component, "", "", variances), draws))
    return steps + rest(component.only(left))
