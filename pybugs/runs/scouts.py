"""A search for places that all of a run's chains have missed: another mode, or a wide plateau under a vague prior.

It costs next to nothing unless the model has a symmetry or a threshold, or the density has a valley on the way to a
far-off start or along some one leaf.
"""

from collections.abc import Sequence

import numpy as np

from pybugs.algebra import store
from pybugs.analysis.landscape import Landscape
from pybugs.engine.evaluator import Evaluator
from pybugs.errors import ModelError
from pybugs.planning.chain import Chain
from pybugs.posterior.parts import Role, gathered
from pybugs.runs.ensemble import Ensemble, Floats
from pybugs.runs.places import Place
from pybugs.runs.run import SCOUTS, Run
from pybugs.runs.threads import in_parallel, uninterrupted

PATHS, POINTS_ON_A_PATH, MOST_FACTORS = 4, 48, 50_000
REACHES = (1.0, 0.5, 20.0)  # of the plausible range, which a steep function of a leaf makes narrow
VALLEY = 10.0  # a fall in the log density that chains seldom cross
MOST_RAYS, LARGEST_PLATE = 40, 20  # leaves to look along, and the most that their statement may have
DISTANCES = 2.0 ** np.arange(25)  # in sds
FAR = 3  # the first of them that is beyond the chains' own reach
# The log of the mass at a distance, beside that at home: how low a shelf may lie, and a rise beyond a valley.
SHELF, RISE, DEEPEST = 6.0, 1.0, 60.0
STAY, FEWEST_LOOKS = 0.1, 3  # the share of its burn-in that a scout must spend in a place to have joined it
SWEEPS_BETWEEN_LOOKS = 10


def far_starts(run: Run, first: int, count: int) -> list[Floats]:
    """In opposite pairs, each pair along a direction of its own. There are none if only the user's starts will do."""
    starter, reaches = run.model.starter, REACHES
    try:
        return [
            starter.start(None, run.seed_for(SCOUTS, run.before, pair), (-1) ** side * reaches[pair % len(reaches)])
            for pair, side in (divmod(index, 2) for index in range(first, first + count))
        ]
    except ModelError:
        return []


def has_a_symmetry(run: Run) -> bool:
    """Whether some argument squares an unknown of either sign, multiplies two, or picks one by a discrete unknown."""
    graph = run.model.posterior.graph
    parts = [part for part in run.model.posterior.parts if part.role != Role.FORWARD]
    cone = graph.cone(gathered(x.nodes(graph) for part in parts for x in part.parameters if not x.is_constant))
    cone = cone[np.isin(graph.op[cone], (store.MULTIPLY, store.SQUARE, store.ABS, store.POWER, store.LOOKUP))]
    ops, first, last = graph.op[cone], graph.argument(cone, 0), graph.arg[graph.start[cone + 1] - 1]
    signed = [(graph.lo[side] < 0) & (graph.hi[side] > 0) for side in (first, last)]
    picks = (ops == store.LOOKUP) & (graph.op[first] != store.CONSTANT) & signed[1]
    return bool((picks | (signed[0] & (signed[1] | (ops == store.POWER)))).any())


def has_a_threshold(run: Run) -> bool:
    """Whether the prior of a continuous unknown turns on a threshold in others, sharp or smooth, as regimes do."""
    posterior = run.model.posterior
    priors = [unknown.part for unknown in posterior.unknowns if not unknown.part.distribution.discrete]
    graph = posterior.graph
    cone = graph.cone(gathered(x.nodes(graph) for part in priors for x in part.parameters if not x.is_constant))
    tests = cone[np.isin(graph.op[cone], (store.ILOGIT, store.PHI, store.AT_MOST, store.LESS))]
    return bool((graph.op[graph.argument(tests, 0)] != store.LEAF).any())  # a bare leaf is a probability's own logit


def has_a_valley(run: Run) -> bool:
    """Whether the density dips on the straight way from some far-off start to the first chain."""
    posterior = run.model.posterior
    if posterior.factors.size > MOST_FACTORS or not (starts := far_starts(run, 0, PATHS)):
        return False
    paths = np.linspace(starts, run.ensemble.chains[0].position(), POINTS_ON_A_PATH)
    paths = np.where(posterior.graph.whole[posterior.leaves] > 0, np.round(paths), paths)
    heights = Evaluator(posterior.graph, posterior.factors, posterior.leaves)(paths).sum(axis=-1)
    heights[np.isnan(heights)] = -np.inf
    return bool((np.maximum.accumulate(heights) - heights > VALLEY).any())


def _ray_columns(run: Run, landscape: Landscape, most: int) -> np.ndarray:
    posterior = run.model.posterior
    sizes_by_column = np.diff(posterior.leaf_starts)[posterior.owners(run.sampler.live_places[landscape.smooth])]
    order = np.argsort(sizes_by_column, kind="stable")
    return landscape.smooth[order[sizes_by_column[order] <= LARGEST_PLATE][:most]]


def along_leaves(run: Run, landscape: Landscape, seen: Floats, evaluations: float) -> list[tuple[int, Floats]]:
    """Leaves along which there may be mass far from the states `seen`, each with a state there. The best come first.

    The mass at a distance goes as the density times the distance, so that a plateau shows as a second peak.
    """
    columns, home = _ray_columns(run, landscape, min(MOST_RAYS, int(evaluations / (2 * DISTANCES.size)))), seen[-1]
    if not columns.size:
        return []
    sds, lo, hi = seen[:, columns].std(0), landscape.lo[columns], landscape.hi[columns]
    values = home[columns] + np.multiply.outer(np.outer(DISTANCES, [1, -1]), sds)
    # The last point before a limit lies halfway to it.
    before = np.concatenate([np.broadcast_to(home[columns], values[:1].shape), values[:-1]])
    values = np.where(values > hi, (before + hi) / 2, np.where(values < lo, (before + lo) / 2, values))
    masses = np.empty(values.shape)
    for k, column in enumerate(columns):
        states = np.broadcast_to(home, (*values.shape[:2], home.size)).copy()
        states[..., column] = values[..., k]
        masses[..., k] = landscape.heights(states)
    masses += np.log(np.abs(values - home[columns]) / sds) - landscape.heights(home[None])
    masses[np.isnan(masses)] = -np.inf
    risen = masses - np.minimum.accumulate(masses) > RISE
    masses[~((masses > -SHELF) | (risen & (masses > -DEEPEST)))] = -np.inf
    masses[np.abs(values - home[columns]) < 0.7 * DISTANCES[FAR] * sds] = -np.inf
    found = []
    for side, k in zip(*np.nonzero(masses.max(0) > -np.inf), strict=True):
        state = home.copy()
        state[columns[k]] = values[masses[:, side, k].argmax(), side, k]
        found.append((masses[:, side, k].max(), int(columns[k]), state))
    return [(column, state) for _, column, state in sorted(found, key=lambda entry: -entry[0])]


def send(run: Run, starts: Sequence[Floats], states: Sequence[Floats], number: int) -> Ensemble:
    """New chains, at starts of the posterior's leaves or else at states of the live ones."""
    count = len(starts) or len(states)
    seeds = [run.seed_for(SCOUTS, run.before, number, index) for index in range(count)]
    scouts = Ensemble(run.sampler, starts or run.starts[:1] * count, seeds, run.threads)
    for chain, state in zip(scouts.chains, states, strict=False):
        chain.move_to(state)
    return scouts


class _Scout:
    """A chain in its burn-in. Once it has stayed for a while in a known place, it is only one more chain there."""

    def __init__(self, chain: Chain, burnin: int) -> None:
        self.chain, self._burning = chain, chain.burn(burnin, brief=True)
        self.done, self.finished = 0.0, False
        self._place: Place | None = None
        self._stay: list[Floats] = []
        self._since = 0.0

    def go_on(self) -> None:
        done = next(self._burning, None)
        self.done, self.finished = (1.0, True) if done is None else (done, False)

    def has_joined(self, places: Sequence[Place]) -> bool:
        state = self.chain.memory[self.chain.sampler.glimpses.slots]
        place = next((place for place in places if place.holds(state)), None)
        if place is None or place is not self._place:
            self._place, self._stay, self._since = place, [], self.done
        self._stay.append(state)
        if place is None or len(self._stay) < FEWEST_LOOKS or self.done - self._since < STAY:
            return False
        return not place.gaps(Place(place.landscape, np.array(self._stay), [])).size


def settle(run: Run, scouts: Ensemble, burnin: int, known: Sequence[Place] = ()) -> None:
    """Burn the scouts in. Those that come to a known place on the way leave the party."""
    party = [_Scout(chain, burnin) for chain in scouts.chains]
    going = party.copy()
    run.progress.begin("looking for other modes")
    try:
        while going:
            with uninterrupted():
                in_parallel(lambda index: going[index].go_on(), len(going), run.threads)
            going[:] = [scout for scout in going if not (scout.finished or scout.has_joined(known))]
            run.progress.show(min((scout.done for scout in going), default=1.0))
    finally:
        run.progress.wipe()
    scouts.chains = [scout.chain for scout in party if scout.finished]


def usual_plan_leads(run: Run, chain: Chain, place: Place, burnin: int) -> bool:
    """Whether the plan that an audition set aside takes a chain from where it stands to this place."""
    seed = run.seed_for(SCOUTS, run.before)
    party = Ensemble(run.model.sampler(run.settings.sampler), [chain.position()], [seed], 1)
    settle(run, party, burnin)
    for _ in range(FEWEST_LOOKS):
        party.walk(SWEEPS_BETWEEN_LOOKS)
        if place.holds(Chain(run.sampler, party.chains[0].position(), seed).memory[run.sampler.glimpses.slots]):
            return True
    return False
