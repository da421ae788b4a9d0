"""What observations say outright about their parents: bounds, remainders of sums, and states that must be 1."""

from collections import defaultdict

import numpy as np

from pybugs.algebra import Expr, Graph, Nodes, floor, stack, store, where
from pybugs.errors import ModelError
from pybugs.graph.dag import Dag, Plate
from pybugs.library.distribution import Distribution
from pybugs.library.observable import Confining, Sum
from pybugs.posterior.parts import Mask, by_lane, constant_limits, gathered, is_constant, node_name, pick

# Kinds of scalar leaf, and of the elements of a vector that sums determine, each with its claim to be solved for.
CONTINUOUS, DISCRETE, BINARY, REAL_ELEMENT, COUNT_ELEMENT = range(1, 6)
RANKS = {DISCRETE: 0, BINARY: 0, CONTINUOUS: 1, REAL_ELEMENT: 2, COUNT_ELEMENT: 2}
LONGEST_DEDUCTION = 400  # steps; what lies further up a chain is simply sampled
NEGLIGIBLE, SNAP = 1e-9, 1e-6

Form = dict[int, float]  # weights by node, with the constant under ONE


class Implications:
    """Each of `leaves` equals its entry in `values`. `absorbed` and `censoring` are keyed by the id of a plate."""

    def __init__(self, dag: Dag, full_conditionals: bool) -> None:
        self.dag, self.graph = dag, dag.graph
        self.leaves = self.values = self.seeds = self._bounded = np.empty(0, np.int32)
        self._limits = np.empty((0, 2), np.int32)
        self.absorbed: dict[int, Mask] = {}
        self.censoring: set[int] = set()
        plates = [plate for plate in dag.plates if plate.value.size]
        sums = [plate for plate in plates if isinstance(plate.distribution, Sum)]
        events = [plate for plate in plates if plate.distribution.needs_chance and not full_conditionals]
        has_states = any(self.graph.op[plate.value].any() for plate in events)
        if not (has_states or sums or any(isinstance(plate.distribution, Confining) for plate in plates)):
            return
        self._kind = np.zeros(len(self.graph), np.uint8)
        for plate in plates:
            if not (plate.distribution.ndim or plate.distribution.deterministic):
                self._note_kinds(plate)
        self._take_sums(sums)
        for plate in plates:
            if isinstance(plate.distribution, Confining):
                self._take_bounds(plate, plate.distribution)
        if has_states:
            self._take_states(events)

    def _note_kinds(self, plate: Plate) -> None:
        if (unobserved := ~is_constant(self.graph, plate.value)).any():
            kinds = np.full(unobserved.size, DISCRETE if plate.distribution.discrete else CONTINUOUS)
            if plate.distribution.discrete:
                low, high = (
                    x if isinstance(x, Expr) else Expr(x) for x in plate.distribution.support(*plate.parameters)
                )
                lo, hi = constant_limits([low], [high], kinds.shape)
                kinds[(lo == 0) & (hi == 1)] = BINARY
            self._kind[plate.value[unobserved]] = kinds[unobserved]

    def _kinds(self, nodes: Nodes) -> np.ndarray:
        return np.where(nodes < self._kind.size, self._kind.take(nodes, mode="clip"), 0)

    def _determine(self, leaves: Nodes, values: Nodes) -> None:
        self.leaves, self.values = gathered([self.leaves, leaves]), gathered([self.values, values])
        self._kind[leaves] = 0

    def is_bounded(self, plate: Plate) -> Mask:
        return np.isin(plate.value, self._bounded)

    def bounds(self, plate: Plate) -> tuple[Expr, Expr] | None:
        """The limits that observations set on each lane. They mean nothing where it is not bounded."""
        if not self._bounded.size or not self.is_bounded(plate).any():
            return None
        order = np.argsort(self._bounded)
        limits = self._limits[order.take(np.searchsorted(self._bounded, plate.value, sorter=order), mode="clip")]
        return Expr.of(self.graph, limits[:, 0]), Expr.of(self.graph, limits[:, 1])

    def _take_bounds(self, plate: Plate, distribution: Confining) -> None:
        graph, count = self.graph, len(plate.value)
        subject = np.broadcast_to(plate.parameters[0].nodes(graph), count)
        seen, detail = Expr.of(graph, plate.value).known(), plate.parameters[1]
        usable = (self._kinds(subject) > 0) & ~np.isin(subject, self._bounded) & ~np.isnan(seen)
        usable &= distribution.confines(seen, detail, self._kinds(subject) == CONTINUOUS)
        lanes = np.flatnonzero(usable)
        lanes = np.sort(lanes[np.unique(subject[lanes], return_index=True)[1]])
        if not lanes.size:
            return
        detail, discrete = pick(detail, lanes), self._kinds(subject[lanes]) >= DISCRETE
        lower, upper = distribution.limits(Expr(seen[lanes]), detail)
        limits = stack([lower, upper]).nodes(graph).copy()
        if discrete.any():
            limits[discrete, 0] = (floor(lower[discrete]) + 1).nodes(graph)
        self._bounded, self._limits = gathered([self._bounded, subject[lanes]]), np.concatenate([self._limits, limits])
        self.seeds = gathered([self.seeds, detail.nodes(graph)])
        self.absorbed[id(plate)] = np.isin(np.arange(count), lanes)
        self.censoring.add(id(plate))

    def _take_sums(self, plates: list[Plate]) -> None:
        """Gaussian elimination, so that sums may share terms, as the margins of a table do."""
        graph = self.graph
        solved: dict[int, Form] = {}
        self._note_solvable_vectors(plates)
        for plate in plates:
            self.absorbed[id(plate)] = absorbed = np.zeros(len(plate.value), bool)
            if plate.value.ndim > 1:
                continue
            rows = _terms_of(graph, plate)
            for lane in np.flatnonzero(is_constant(graph, plate.value)).tolist():
                total = int(plate.value[lane])
                form = _flatten(graph, [(total, -1.0), *((node, 1.0) for node in rows[lane].tolist())], solved)
                free = [node for node in form if node < self._kind.size and self._kind[node]]
                if free:
                    pivot = max(free, key=lambda node: (RANKS[int(self._kind[node])], abs(form[node]) == 1, node))
                    scale = -form.pop(pivot)
                    solved[pivot] = {node: weight / scale for node, weight in form.items()}
                elif form.keys() == {store.ONE}:
                    raise ModelError(
                        f"{node_name(plate, lane)} is {graph.lo[total]:g}, but the other data make this sum "
                        f"{graph.lo[total] + form[store.ONE]:g}",
                        plate.statement.place,
                        "Check the totals.",
                    )
                absorbed[lane] = bool(free) or not form
        if solved:
            forms = [_flatten(graph, list(form.items()), solved) for form in solved.values()]
            starts = np.cumsum([0, *map(len, forms)])
            nodes, weights = [n for form in forms for n in form], [w for form in forms for w in form.values()]
            leaves, values = np.array(list(solved), np.int32), graph.add(store.LINEAR, starts, nodes, weights)
            fractional = np.array([any(w != round(w) for w in form.values()) for form in forms])
            if (counts := fractional & ~np.isin(self._kind[leaves], (CONTINUOUS, REAL_ELEMENT))).any():
                values[counts] = _snapped(Expr.of(graph, values[counts])).nodes(graph)
            self._determine(leaves, values)

    def _note_solvable_vectors(self, sums: list[Plate]) -> None:
        """A vector can be solved for if each of its elements is a term of one observed sum, and of no other."""
        graph = self.graph
        vectors = [p for p in self.dag.plates if p.value.ndim > 1 and p.value.size and graph.op[p.value].all()]
        vectors = [p for p in vectors if type(p.distribution).coordinates is Distribution.coordinates]
        if not vectors:
            return
        rows = [row for p in sums if p.value.ndim == 1 for row in _terms_of(graph, p)[is_constant(graph, p.value)]]
        forms = [_flatten(graph, [(node, 1.0) for node in row.tolist()], {}) for row in rows]
        sums_of = defaultdict(list)
        for number, form in enumerate(forms):
            for node in form:
                sums_of[node].append(number)
        # A count cannot take up what a continuous term leaves.
        real = [CONTINUOUS in self._kinds(np.array(list(form), np.int32)) for form in forms]
        taken: set[int] = set()
        for plate in reversed(vectors):
            discrete = plate.distribution.discrete
            for elements in by_lane(plate.value).tolist():
                own = {sums_of[node][0] for node in elements if len(sums_of.get(node, ())) == 1}
                if len(own) == len(elements) and not own & taken and not (discrete and any(real[k] for k in own)):
                    taken |= own
                    self._kind[elements] = COUNT_ELEMENT if discrete else REAL_ELEMENT

    def _take_states(self, plates: list[Plate]) -> None:
        """A 0/1 factor of a probability is 1 if the event happened, and then it is an event in its turn."""
        graph, nonzero = self.graph, []
        chances = [np.broadcast_to(plate.parameters[0].nodes(graph), plate.value.shape) for plate in plates]
        chance, seen = np.zeros(len(graph), np.int32), np.zeros(len(graph), bool)
        for plate, nodes in zip(plates, chances, strict=True):
            observed = is_constant(graph, plate.value)
            nonzero.append(nodes[observed & (graph.lo[plate.value] > 0)])
            chance[plate.value[~observed]] = nodes[~observed]
        front = gathered(nonzero)
        for _ in range(LONGEST_DEDUCTION):
            if not (front := np.unique(front[~seen[front]])).size:
                break
            seen[front], op = True, graph.op[front]
            products = front[op == store.MULTIPLY]
            scaled = front[(op == store.LINEAR) & (graph.widths(front) == 1)]
            factors = graph.argument(products, 0), graph.argument(products, 1), graph.argument(scaled, 0)
            front = gathered([*factors, chance[front]])
        ones = np.flatnonzero(seen[: self._kind.size] & (self._kind == BINARY)).astype(np.int32)
        ones = ones[~np.isin(ones, self._bounded)]
        self._determine(ones, np.full(ones.size, store.ONE, np.int32))


def _terms_of(graph: Graph, plate: Plate) -> Nodes:
    """A row for each of a plate's sums."""
    lanes = len(plate.value)
    terms = [np.broadcast_to(by_lane(x.nodes(graph)), (lanes, x.size // x.shape[0])) for x in plate.parameters]
    return np.concatenate(terms, 1)


def _snapped(count: Expr) -> Expr:
    """A count that is solved for must not fail its test of wholeness by rounding, as 3 - 0.4 - 0.6 would."""
    nearest = floor(count + 0.5)
    return where(abs(count - nearest) < SNAP, nearest, count)


def _flatten(graph: Graph, terms: list[tuple[int, float]], solved: dict[int, Form]) -> Form:
    """A weighted sum with its inner sums and solved leaves opened out."""
    form: Form = defaultdict(float)
    while terms:
        node, weight = terms.pop()
        if graph.op[node] == store.CONSTANT:
            form[store.ONE] += weight * graph.lo[node]
        elif node in solved:
            terms += [(term, weight * scale) for term, scale in solved[node].items()]
        elif graph.op[node] == store.LINEAR:
            edges = slice(graph.start[node], graph.start[node + 1])
            terms += zip(graph.arg[edges].tolist(), (weight * graph.weight[edges]).tolist(), strict=True)
        else:
            form[node] += weight
    return {node: weight for node, weight in form.items() if abs(weight) > NEGLIGIBLE}
