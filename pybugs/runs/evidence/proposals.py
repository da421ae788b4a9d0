"""Normalised densities close to the posterior, for the other end of a bridge.

Random effects are far from one Gaussian, since their spread follows their parents'. But given the other unknowns they
are close to one, which Newton's method finds, and whose precision matrix is banded in some order.
"""

from typing import NamedTuple

import numpy as np

from pybugs.posterior.parts import gathered
from pybugs.runs.ensemble import Floats
from pybugs.runs.evidence.gaussians import LOG_ROOT_2PI, fit_gaussians, log_volume
from pybugs.runs.evidence.integrand import Integrand
from pybugs.runs.evidence.skew import Unskewing
from pybugs.runs.evidence.unbounded import Unbounded

LARGEST_PLAIN_PLATE, WIDEST_BAND, MOST_DENSE = 10, 20, 600
MOST_VALUES = 500_000  # at a time
MOST_NEWTON_STEPS, NEWTON_PROBES, SETTLED = 5, 40, 0.3
MOST_CORRECTING, FAR = 600, 5.0  # draws, and the sds beyond which one shows only that Newton's method failed
NUDGE, LONGEST_STEP, LEAST_CURVATURE = 1e-5, 3.0, 0.02  # in units of the posterior's sds


class Effects(NamedTuple):
    """Columns of a state, in an order in which no term joins two that are more than `band` apart."""

    columns: np.ndarray
    band: int


def _banded(integrand: Integrand, columns: np.ndarray) -> Effects | None:
    graph = integrand.graph
    found = graph.incidence(integrand.terms.nodes, integrand.leaves[columns], graph.affordable_steps)
    if found is None or (widest := np.bincount(found[0]).max(initial=0)) > WIDEST_BAND + 1:
        return None
    if widest <= 1:
        return Effects(columns, 0)
    from scipy.sparse import csgraph, csr_array

    members = csr_array((np.ones(found[0].size), found), shape=(len(integrand.terms), columns.size))
    pairs = (members.T @ members).tocsr()
    order = csgraph.reverse_cuthill_mckee(pairs, symmetric_mode=True)
    first, second = np.argsort(order)[np.array(pairs.nonzero())]
    band = int((first - second).max())
    return Effects(columns[order], band) if band <= WIDEST_BAND else None


def find_effects(integrand: Integrand) -> Effects | None:
    """The variables with unknown parents or many elements, largest first, but no scales of other unknowns."""
    graph, effects = integrand.posterior.graph, None
    unknowns = [x for x in integrand.posterior.unknowns if not x.helper and x.coordinates.form != "discrete"]
    parents = graph.leaves_of(gathered(x.nodes(graph) for unknown in unknowns for x in unknown.part.parameters))
    variables: dict[str, list[np.ndarray]] = {}
    for unknown in unknowns:
        leaves, low = unknown.coordinates.leaves, not all(x.is_constant for x in unknown.part.parameters)
        is_scale = (unknown.coordinates.value.interval()[0] >= 0).any() and np.isin(leaves, parents).any()
        if (low or leaves.size > LARGEST_PLAIN_PLATE) and not is_scale:
            variables.setdefault(unknown.name, []).append(integrand.columns(leaves).reshape(-1))
    for columns in sorted(map(np.concatenate, variables.values()), key=len, reverse=True):
        effects = _banded(integrand, np.append(effects.columns, columns) if effects else columns) or effects
    return effects


def _cholesky(bands: Floats) -> Floats:
    """Of (points, effects, band + 1). A matrix that is not positive definite gives way to its diagonal."""
    if bands.shape[2] == 1:
        return np.sqrt(bands)
    from scipy.linalg.lapack import dpbtrf

    (_, size, width), roots, done, faulty = bands.shape, bands.copy(), 0, []
    stacked = roots.reshape(-1, width).T  # all the matrices as one, which LAPACK factors in place up to a fault
    while done < len(bands) and (fault := dpbtrf(stacked[:, done * size :], lower=1, overwrite_ab=1)[1]):
        faulty.append(done + (fault - 1) // size)
        done = faulty[-1] + 1
    roots[faulty] = np.sqrt(bands[faulty] * (np.arange(width) == 0))
    return roots


def _solve(roots: Floats, right: Floats, transposed: bool) -> Floats:
    if roots.shape[2] == 1:
        return right / roots[..., 0]
    from scipy.linalg.lapack import dtbtrs

    matrix = roots.reshape(-1, roots.shape[2]).T
    return np.asarray(dtbtrs(matrix, right.reshape(-1, 1), "L", "T" if transposed else "N")[0].reshape(right.shape))


class Plain:
    """One mixture for all the leaves, which are first made less skew unless that bends their ridges."""

    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        self._width, self._unskewing = points.shape[1], None
        if self._width:
            bent, log_jacobians = (unskewing := Unskewing.of(points)).apply(points)
            if log_volume(bent) - log_jacobians.mean() < log_volume(points):
                points, self._unskewing = bent, unskewing
            self._fit = fit_gaussians(points, rng)

    def log_density(self, points: Floats) -> Floats:
        bent, log_jacobians = self._unskewing.apply(points) if self._unskewing else (points, np.zeros(len(points)))
        return self._fit.log_density(bent) + log_jacobians if self._width else log_jacobians

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """Points, and their log densities."""
        points = self._fit.draw(rng, count) if self._width else np.empty((count, 0))
        points = self._unskewing.undo(points) if self._unskewing else points
        return points, self.log_density(points)


class Layered:
    """A mixture for the other leaves, and a Gaussian for the effects given those."""

    def __init__(self, target: Unbounded, effects: Effects, points: Floats, rng: np.random.Generator) -> None:
        self._target, (self._effects, self._band) = target, effects
        self._others = np.setdiff1d(np.arange(points.shape[1]), self._effects)
        self._top = Plain(points[:, self._others], rng)
        self._mean, self._sd = points.mean(0), points.std(0) + 1e-300
        scaled = (points - self._mean) / self._sd
        top = scaled[:, self._others]
        self._slopes = np.linalg.solve(top.T @ top + np.eye(top.shape[1]), top.T @ scaled[:, self._effects])
        probes, self._steps = points[:: 1 + len(points) // NEWTON_PROBES], 1
        last = self._newton(probes)
        while self._steps < MOST_NEWTON_STEPS:
            self._steps += 1
            centres, roots = self._newton(probes)
            if np.quantile(np.square((centres - last[0]) * roots[..., 0]).sum(1), 0.9) < SETTLED**2:
                self._steps -= not np.abs(roots / last[1])[..., 0].std() > 0.01
                break
            last = centres, roots
        # A skewed effect's mean is not its mode. Over many effects that adds up, so the draws correct it.
        points = points[:: -(-len(points) // MOST_CORRECTING)]
        z, slopes = map(np.concatenate, zip(*map(self._with_slopes, self._pieces(points)), strict=True))
        self._unskewing = Unskewing.of_nearly_standard(z.clip(-FAR, FAR), slopes)

    def _with_slopes(self, points: Floats) -> tuple[Floats, Floats]:
        """The standardised effects, and the slopes of the log density in those."""
        z, roots = self._standardised(points)
        slopes = self._slopes_at(points.copy(), ((points - self._mean) / self._sd)[:, self._effects])
        return z, _solve(roots, slopes, False)

    def _pieces(self, points: Floats) -> list[Floats]:
        return np.array_split(points, min(len(points), 1 + points.size * (self._band + 1) // MOST_VALUES))

    def _slopes_at(self, points: Floats, scaled: Floats) -> Floats:
        own = self._effects
        points[:, own] = self._mean[own] + self._sd[own] * scaled
        return np.nan_to_num(self._target.slopes(points)[:, own] * self._sd[own], posinf=0.0, neginf=0.0)

    def _curvatures(self, points: Floats, scaled: Floats, slopes: Floats) -> Floats:
        """Effects that are far enough apart are nudged together."""
        size, gap = self._effects.size, 2 * self._band + 1
        bands = np.zeros((*scaled.shape, self._band + 1))
        for first in range(min(gap, size)):
            nudged = scaled.copy()
            nudged[:, first::gap] += NUDGE
            change = (slopes - self._slopes_at(points, nudged)) / NUDGE
            for distance in range(self._band + 1):
                bands[:, first : size - distance : gap, distance] = change[:, first + distance :: gap]
        bands[..., 0] = np.where(bands[..., 0] > 0, np.maximum(bands[..., 0], LEAST_CURVATURE), 1.0)
        return np.clip(bands, -1e100, 1e100)

    def _newton(self, points: Floats) -> tuple[Floats, Floats]:
        """The scaled effects' centres and the roots of their precisions, which depend on the other leaves alone."""
        points = points.copy()
        centres = ((points - self._mean) / self._sd)[:, self._others] @ self._slopes
        for _ in range(self._steps):
            slopes = self._slopes_at(points, centres)
            roots = _cholesky(self._curvatures(points, centres, slopes))
            step = _solve(roots, _solve(roots, np.clip(slopes, -1e100, 1e100), False), True)
            centres = centres + np.clip(step, -LONGEST_STEP, LONGEST_STEP)
        return centres, roots

    def _standardised(self, points: Floats) -> tuple[Floats, Floats]:
        centres, roots = self._newton(points)
        rest, z = ((points - self._mean) / self._sd)[:, self._effects] - centres, np.zeros(centres.shape)
        for distance in range(self._band + 1):
            end = self._effects.size - distance
            z[:, :end] += roots[:, :end, distance] * rest[:, distance:]
        return z, roots

    def _log_given(self, z: Floats, roots: Floats) -> Floats:
        """The effects' log density."""
        bent, log_jacobians = self._unskewing.apply(z)
        normal = -0.5 * bent * bent - LOG_ROOT_2PI
        return np.asarray((normal + np.log(roots[..., 0] / self._sd[self._effects])).sum(1) + log_jacobians)

    def log_density(self, points: Floats) -> Floats:
        given = [self._log_given(*self._standardised(some)) for some in self._pieces(points)]
        return np.concatenate(given) + self._top.log_density(points[:, self._others])

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        points, given, own = np.zeros((count, self._mean.size)), [], self._effects
        points[:, self._others], top = self._top.draw(rng, count)
        for some in self._pieces(points):
            centres, roots = self._newton(some)
            z = self._unskewing.undo(rng.standard_normal(centres.shape))
            some[:, own] = self._mean[own] + self._sd[own] * (centres + _solve(roots, z, True))
            given.append(self._log_given(z, roots))
        return points, np.concatenate(given) + top
