"""From the DAG to the posterior: roles, then coordinates and draws, then one substitution, then the densities."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace

import numpy as np

from pybugs.algebra import CycleError, Expr, Graph, Nodes, concatenate, lookup, store
from pybugs.errors import ModelError
from pybugs.graph.dag import UNDEFINED, Dag
from pybugs.library.continuous import Gamma
from pybugs.library.distribution import POSITIVE, PROBABILITY, ROUNDING, Coordinates
from pybugs.posterior.checks import named_parameters, parameter_conditions, refuse_improper
from pybugs.posterior.coordinates import give_coordinates, mixing_weights, rewritten
from pybugs.posterior.density import Factors, Origin, narrow_counts
from pybugs.posterior.implications import Implications
from pybugs.posterior.likelihood import VariableNodes, drawn
from pybugs.posterior.parts import Array, Part, Role, Side, constant_limits, gathered, is_constant, pick
from pybugs.posterior.roles import assign_roles
from pybugs.posterior.rolling import alike, kind_of, rolled_coordinates, rolled_limits, rolled_part, unrolled_factors
from pybugs.posterior.target import Posterior, Unknown
from pybugs.posterior.zeros import is_zeros_trick
from pybugs.system.records import read_only


@read_only
class _Piece:
    part: Part
    coordinates: Coordinates | None = None
    ensured: tuple[Array, Array] | None = None
    helper: bool = False

    def mapped(self, change: Callable[[Expr], Expr]) -> "_Piece":
        coordinates = self.coordinates and rewritten(self.coordinates, change)
        return _Piece(self.part.mapped(change), coordinates, self.ensured, self.helper)


class Substitution:
    """Replaces leaves in many arrays in one pass, so that they all share each random draw."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._old: list[Nodes] = []
        self._new: list[Nodes] = []
        self._roots: list[Nodes] = []

    def define(self, old: Nodes, new: Nodes) -> None:
        changed = (old != new) & ~is_constant(self.graph, old)
        self._old.append(old[changed])
        self._new.append(new[changed])

    def note(self, x: Expr) -> Expr:
        if not x.is_constant:
            self._roots.append(x.nodes(self.graph))
        return x

    def run(self, dag: Dag) -> dict[str, Nodes]:
        """Rewrite all that was noted, and return the variables' new nodes."""
        graph, variables = self.graph, dag.variables.values()
        roots = gathered([*self._roots, *(variable.nodes for variable in variables)])
        roots = roots[graph.op[np.maximum(roots, 0, out=roots)] != store.CONSTANT]
        self._image = np.arange(len(graph) + 1, dtype=np.int32)
        self._image[UNDEFINED] = UNDEFINED
        if (old := gathered(self._old)).size:
            self._image[roots] = graph.substitute(roots, old, gathered(self._new), linked=True)
        return {variable.name: np.asarray(self._image[variable.nodes]) for variable in variables}

    def result(self, x: Expr) -> Expr:
        return x if x.is_constant else Expr.of(self.graph, self._image[x.nodes(self.graph)])


def _clearly_invalid(part: Part) -> Expr:
    """No factor keeps the arguments of a forward draw in range, and a negative rate must not pass for an answer."""
    invalid = Expr(0.0)
    for (_, domain), x in named_parameters(part):
        if domain is POSITIVE and not x.is_constant:
            invalid = invalid | (x < 0)
        elif domain is PROBABILITY and not x.is_constant:
            invalid = invalid | (x < -ROUNDING) | (x > 1 + ROUNDING)
    if part.distribution.limited_by_parameters:
        invalid = invalid | (part.parameters[1] < part.parameters[0])
    return invalid


def forward_draw(graph: Graph, part: Part) -> Nodes:
    if not part.distribution.proper:
        refuse_improper(part)
    nodes = drawn(graph, part, part.bounds if part.bounded else None)
    if part.role != Role.FORWARD or part.distribution.ndim or (invalid := _clearly_invalid(part)).is_constant:
        return nodes
    # A look-up past the end is NaN, yet keeps the draw's interval and wholeness.
    return lookup(1 + invalid, Expr.of(graph, nodes)[:, None]).nodes(graph)


def _ensured(part: Part, coordinates: Coordinates) -> tuple[Array, Array]:
    floors, ceilings = part.limits()
    if not part.distribution.ndim:
        return constant_limits(floors, ceilings, part.value.shape)
    lo, hi = coordinates.value.interval()
    if coordinates.form == "discrete":
        return lo, hi
    return constant_limits([floors[0], Expr(lo)], [ceilings[0], Expr(hi)], part.value.shape)


def _as_scale_mixture(graph: Graph, piece: _Piece) -> list[_Piece]:
    """Such as a t, which is a normal whose precision is scaled by a gamma variable. Both of those are conjugate."""
    part, coordinates = piece.part, piece.coordinates
    if coordinates is None or part.bounded or part.private:
        return [piece]
    if (mixture := part.distribution.as_mixture(*part.parameters)) is None:
        return [piece]
    parameter_conditions(part)
    rows, gamma = np.arange(part.lanes.size).repeat(mixture.count), replace(part.plate, distribution=Gamma())
    helpers = []
    # They come in batches no larger than the effects, which is how the planner tells scales from effects.
    for batch in np.array_split(rows, -(-rows.size // coordinates.leaves.size)):
        weights, shape = mixing_weights(graph, batch.size), pick(mixture.shape, batch)
        own = Part(gamma, part.lanes[batch], part.role, weights.value, (shape, shape))
        helpers.append(_Piece(own, weights, (np.zeros(1), np.full(1, np.inf)), helper=True))
    arguments = mixture.arguments(concatenate([helper.part.value for helper in helpers]).reshape(-1, mixture.count))
    plate = replace(part.plate, distribution=mixture.conditional)
    return [replace(piece, part=replace(part, plate=plate, parameters=arguments)), *helpers]


def _private_pairs(
    graph: Graph, pieces: list[_Piece], component: list[Nodes], factors: Nodes, origins: list[Origin]
) -> tuple[Nodes, Nodes, list[Origin]]:
    """A full conditional bears on its own node, and on any parents outside its cycle as a likelihood would."""
    leaves, cycles, own = [], [], {}
    for piece, cycle in zip(pieces, component, strict=True):
        if piece.coordinates is not None:
            leaves.append(piece.coordinates.leaves)
            cycles.append(np.broadcast_to(cycle[:, None], piece.coordinates.leaves.shape))
            own[id(piece.part)] = piece.coordinates.leaves, cycle
    all_leaves, all_cycles = gathered(leaves), gathered(cycles)
    targets, kept, sources, start = [], [], [], 0
    for part, lanes in origins:
        nodes, start = factors[start : start + lanes.size], start + lanes.size
        pairs = graph.incidence(nodes, all_leaves)
        assert pairs is not None
        rows, columns = pairs
        part_leaves, cycle = own[id(part)]
        bears = (part_leaves[lanes[rows]] == all_leaves[columns, None]).any(1) | (
            all_cycles[columns] != cycle[lanes[rows]]
        )
        targets.append(all_leaves[columns[bears]])
        kept.append(nodes[rows[bears]])
        sources.append((part, lanes[rows[bears]]))
    return gathered(targets), gathered(kept), sources


def _unknown(piece: _Piece, coordinates: Coordinates) -> Unknown:
    part = piece.part
    name = part.plate.variable.name + (" (mixing weights)" if piece.helper else "")
    return Unknown(name, part.plate, part.lanes, coordinates, part, piece.helper)


def _place(dag: Dag, parts: list[Part], substitution: Substitution) -> list[_Piece]:
    graph, pieces = dag.graph, []
    for part in parts:
        if part.role == Role.SAMPLED:
            for some, coordinates in give_coordinates(graph, part):
                substitution.define(some.value.nodes(graph), coordinates.value.nodes(graph))
                pieces.append(_Piece(some, coordinates, _ensured(some, coordinates)))
            continue
        if part.role in (Role.FORWARD, Role.INTEGRATED):
            substitution.define(part.value.nodes(graph), forward_draw(graph, part))
        pieces.append(_Piece(part))
    return pieces


def _weigh(dag: Dag, pieces: list[_Piece]) -> Factors:
    graph = dag.graph
    counts = [(x.part, x.coordinates) for x in pieces if x.coordinates and x.coordinates.form == "discrete"]
    factors = Factors(dag, gathered(coordinates.leaves for _, coordinates in counts))
    for part, coordinates in counts:
        narrow_counts(graph, part, coordinates)
    # Observations go first: they narrow the counts above them, which spares later requirements.
    for piece in sorted(pieces, key=lambda piece: piece.coordinates is not None):
        factors.limit(piece.part, piece.ensured)
    for part, coordinates in counts:
        narrow_counts(graph, part, coordinates)
    for piece in pieces:
        factors.weigh(piece.part, piece.coordinates)
    return factors


def _rolled(members: list[_Piece]) -> _Piece:
    parts, ensured = [x.part for x in members], [x.ensured for x in members if x.ensured]
    coordinates = [x.coordinates for x in members if x.coordinates]
    part = rolled_part(parts)
    return _Piece(part, rolled_coordinates(coordinates), rolled_limits(parts, ensured)) if coordinates else _Piece(part)


def _weigh_in_families(dag: Dag, pieces: list[_Piece]) -> Factors:
    def kind(x: _Piece) -> Hashable | None:
        own = kind_of(x.part, x.coordinates)
        return own and (own, bool(x.part.distribution.unless_zeros_trick) and is_zeros_trick(dag, x.part.plate))

    families = alike(pieces, kind)
    if len(families) == len(pieces):
        return _weigh(dag, pieces)
    rolled = [_rolled(members) if len(members) > 1 else members[0] for members in families]
    try:
        factors = _weigh(dag, rolled)
    except ModelError:
        factors = None
    if factors is None:
        return _weigh(dag, pieces)  # which words the fault by the user's own statement
    parts = {id(piece.part): [x.part for x in members] for piece, members in zip(rolled, families, strict=True)}
    pairs = zip(factors.nodes, factors.origins, strict=True)
    found = [each for nodes, (part, lanes) in pairs for each in unrolled_factors(parts[id(part)], nodes, lanes)]
    factors.nodes, factors.origins = [nodes for nodes, _ in found], [origin for _, origin in found]
    return factors


def derive(dag: Dag, full_conditionals: bool = False, held: Collection[str] = ()) -> Posterior:
    """With `full_conditionals`, each statement in a directed cycle is its node's distribution given the others.

    The variables in `held` are observed, but their values will be given as starting values.
    """
    graph, implied = dag.graph, Implications(dag, full_conditionals)
    roles = assign_roles(dag, implied, full_conditionals, held)
    substitution = Substitution(graph)
    substitution.define(implied.leaves, implied.values)
    substitution.define(dag.cut_leaves[~roles.live_cuts], dag.cut_sources[~roles.live_cuts])
    stated = _place(dag, roles.parts, substitution)
    cut_leaves, cut_sources = dag.cut_leaves[roles.live_cuts], Expr.of(graph, dag.cut_sources[roles.live_cuts])
    substitution.note(cut_sources)
    for piece in stated:
        piece.mapped(substitution.note)
    try:
        values = substitution.run(dag)
    except CycleError:
        raise ModelError(
            "the terms of an observed sum also decide one another's limits or values",
            dag.program.place,
            "Write the last term as the total less the others.",
        ) from None
    settled = [piece.mapped(substitution.result) for piece in stated]
    sources = substitution.result(cut_sources).nodes(graph)
    graph.lo[cut_leaves], graph.hi[cut_leaves] = graph.lo[sources], graph.hi[sources]
    graph.whole[cut_leaves] = graph.whole[sources]

    pieces = [some for piece in settled for some in _as_scale_mixture(graph, piece)]
    collected = _weigh_in_families(dag, pieces)
    factors, origins = collected.split(private=False)
    private_factors, private_origins = collected.split(private=True)
    private_leaves = np.empty(0, np.int32)
    if private_factors.size:
        cycles = [_cycles(roles.component, piece.part) for piece in pieces]
        private_leaves, private_factors, private_origins = _private_pairs(
            graph, pieces, cycles, private_factors, private_origins
        )
    parts = [piece.part for piece in settled]
    graph.freeze()
    return Posterior(
        dag,
        graph,
        [_unknown(x, x.coordinates) for x in pieces if x.coordinates and x.coordinates.leaves.size],
        factors,
        VariableNodes(graph, values, parts),
        private_leaves,
        private_factors,
        cut_leaves,
        sources,
        [piece.part for piece in stated],
        parts,
        origins + private_origins,
        frozenset(held),
        dict(zip(Side, collected.constants.tolist(), strict=True)),
    )


def _cycles(component: Nodes, part: Part) -> Nodes:
    """Each lane's cycle of full conditionals, or 0."""
    return component[part.plate.value[part.lanes]].reshape(part.lanes.size, -1).max(1) * part.private
