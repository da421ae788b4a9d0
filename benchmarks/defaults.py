"""Default runs on models with exact answers: how many tables are wrong, and how many alarms are false.

python -m benchmarks.defaults [NAME ...] [--runs 200] [--seed 0]
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy import special, stats

import pybugs
from pybugs.runs import length, verdict
from pybugs.runs.inspection import Inspection

Array = np.ndarray
Generator = np.random.Generator
# A table is wrong if a figure is this many standard errors out, at the 400 effective draws that a run promises.
ERRORS, EFFECTIVE = 4.0, 400
PERCENTS = {"val2.5pc": 0.025, "median": 0.5, "val97.5pc": 0.975}


class Marginal(NamedTuple):
    """An exact posterior, as weights on a fine grid. Where tails are `heavy`, only quantiles are compared."""

    values: Array
    weights: Array
    heavy: bool = False


Problem = tuple[str, dict[str, Any], dict[str, Marginal]]


def of(law: Any) -> Marginal:
    return Marginal(law.ppf((np.arange(20_000) + 0.5) / 20_000), np.full(20_000, 1 / 20_000))


def normalised(log_density: Array) -> Array:
    return np.exp(log_density - special.logsumexp(log_density))


def on_grid(log_density: Callable[[Array, Array], Array], *ranges: tuple[float, float]) -> tuple[Array, Array, Array]:
    """Two coordinates and their weights, on a grid that is narrowed twice to where the mass is."""
    for points in (200, 200, 500):
        edges = (np.linspace(*ends, points + 1) for ends in ranges)
        a, b = np.meshgrid(*((x[1:] + x[:-1]) / 2 for x in edges), indexing="ij")
        weights = normalised(log_density(a, b))
        held = weights > 1e-9 * weights.max()
        ranges = tuple(
            (max(lo, x[held].min() - 2 * (hi - lo) / points), min(hi, x[held].max() + 2 * (hi - lo) / points))
            for x, (lo, hi) in zip((a, b), ranges, strict=True)
        )
    return a.ravel(), b.ravel(), weights.ravel()


def calendar_year(rng: Generator) -> Problem:
    year = np.arange(1990.0, 1990 + rng.integers(12, 40))
    y = 20 + 0.6 * (year - 2000) + rng.normal(0, 2, year.size)
    design, degrees = np.c_[np.ones(year.size), year], year.size - 2
    fit, (squares,), *_ = np.linalg.lstsq(design, y)
    scales = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / degrees)
    text = """for (i in 1:n) { y[i] ~ dnorm(a + b * year[i], tau) }
        a ~ dflat()  b ~ dflat()  tau ~ dgamma(1.0E-6, 1.0E-6)"""
    exact = {name: of(stats.t(degrees, *pair)) for name, *pair in zip("ab", fit, scales, strict=True)}
    return text, {"y": y, "year": year, "n": y.size}, exact | {"tau": of(stats.gamma(degrees / 2, scale=2 / squares))}


def rare_counts(rng: Generator) -> Problem:
    y = rng.poisson(rng.choice([0.1, 3, 200]), 10)
    shape, rate = 0.5 + y.sum(), 10.01
    text = "for (i in 1:10) { y[i] ~ dpois(rate) }  rate ~ dgamma(0.5, 0.01)  new ~ dpois(rate)  big <- step(new - 3)"
    new = stats.nbinom(shape, rate / (rate + 1))
    return text, {"y": y}, {"rate": of(stats.gamma(shape, scale=1 / rate)), "new": of(new)}


def ratio(rng: Generator) -> Problem:
    y = rng.normal(0, 1, 2)
    text = "for (i in 1:2) { y[i] ~ dnorm(m[i], 1)  m[i] ~ dflat() }  r <- (m[1] - y[1]) / (m[2] - y[2])"
    return text, {"y": y}, {"r": of(stats.cauchy())._replace(heavy=True), "m[1]": of(stats.norm(y[0]))}


def meta_analysis(rng: Generator) -> Problem:
    se = rng.uniform(5, 18, rng.integers(6, 30))
    y = rng.normal(8, np.hypot(se, rng.choice([0.1, 5, 20])))
    text = """for (i in 1:n) { y[i] ~ dnorm(theta[i], 1 / pow(se[i], 2))  theta[i] ~ dnorm(mu, 1 / pow(sigma, 2)) }
        mu ~ dnorm(0, 1.0E-6)  sigma ~ dunif(0, 100)"""

    def log_density(mu: Array, sigma: Array) -> Array:
        variances = (sigma**2 + s**2 for s in se)
        return -(sum((x - mu) ** 2 / v + np.log(v) for x, v in zip(y, variances, strict=True)) + 1e-6 * mu**2) / 2

    mu, sigma, weights = on_grid(log_density, (-200, 200), (0, 100))
    return text, {"y": y, "se": se, "n": y.size}, {"mu": Marginal(mu, weights), "sigma": Marginal(sigma, weights)}


def dose_response(rng: Generator) -> Problem:
    x = np.linspace(1.69, 1.88, 8)
    r = rng.binomial(60, special.expit(34 * (x - 1.77)))
    text = """for (i in 1:8) { r[i] ~ dbin(p[i], 60)  logit(p[i]) <- a + b * x[i] }
        a ~ dnorm(0, 1.0E-6)  b ~ dnorm(0, 1.0E-6)"""

    def log_density(centre: Array, b: Array) -> Array:
        etas = (centre + b * (dose - 1.77) for dose in x)
        fit = sum(k * eta - 60 * np.logaddexp(0, eta) for k, eta in zip(r, etas, strict=True))
        return fit - 5e-7 * (b**2 + (centre - 1.77 * b) ** 2)

    centre, b, weights = on_grid(log_density, (-3, 3), (0, 100))
    return text, {"r": r, "x": x}, {"a": Marginal(centre - 1.77 * b, weights), "b": Marginal(b, weights)}


def change_point(rng: Generator) -> Problem:
    y = rng.poisson(np.where(np.arange(60) < rng.integers(15, 45), 3, rng.choice([1, 2])))
    text = """for (i in 1:60) { y[i] ~ dpois(rate[1 + step(i - k - 0.5)])  p[i] <- 1 / 60 }
        k ~ dcat(p[])  for (j in 1:2) { rate[j] ~ dgamma(1, 0.5) }"""
    k, early = np.arange(1, 61), np.cumsum(y)
    sides = ((early, k), (y.sum() - early, 60 - k))
    weights = normalised(sum(special.gammaln(1 + total) - (1 + total) * np.log(0.5 + n) for total, n in sides))
    return text, {"y": y}, {"k": Marginal(k, weights)}


def unknown_total(rng: Generator) -> Problem:
    y = rng.binomial(60, 0.4, 6)
    text = "for (i in 1:6) { y[i] ~ dbin(p, N) }  N ~ dpois(80)  p ~ dbeta(1, 1)"
    n = np.arange(y.max(), 400)
    choices = sum(special.gammaln(n + 1) - special.gammaln(n - k + 1) for k in y)
    weights = normalised(choices + special.betaln(1 + y.sum(), 1 + 6 * n - y.sum()) + stats.poisson.logpmf(n, 80))
    return text, {"y": y}, {"N": Marginal(n, weights)}


def saturation(rng: Generator) -> Problem:
    x = np.geomspace(0.2, 20, 12)
    y = rng.normal(50 * x / (rng.uniform(2, 15) + x), 2)
    text = """for (i in 1:12) { y[i] ~ dnorm(top * x[i] / (half + x[i]), tau) }
        top ~ dunif(0, 500)  half ~ dunif(0, 100)  tau ~ dgamma(0.001, 0.001)"""

    def log_density(top: Array, half: Array) -> Array:
        return -6.001 * np.log(0.001 + sum((b - top * a / (half + a)) ** 2 for a, b in zip(x, y, strict=True)) / 2)

    top, half, weights = on_grid(log_density, (0, 500), (0, 100))
    return text, {"x": x, "y": y}, {"top": Marginal(top, weights, True), "half": Marginal(half, weights, True)}


def censored_times(rng: Generator) -> Problem:
    times = 200 * rng.weibull(rng.uniform(0.7, 3), 30)
    seen, limit = times[times < 220], np.where(times < 220, 0, 220)
    text = """for (i in 1:30) { t[i] ~ dweib(shape, exp(b)) C(limit[i], ) }
        shape ~ dexp(0.1)  b ~ dnorm(0, 1.0E-4)"""

    def log_density(shape: Array, centre: Array) -> Array:
        b = centre - shape * np.log(150)
        fit = seen.size * (np.log(shape) + b) + shape * np.log(seen).sum()
        return fit - sum(np.exp(b) * t**shape for t in np.minimum(times, 220)) - 0.1 * shape - 5e-5 * b**2

    shape, centre, weights = on_grid(log_density, (0, 10), (-6, 3))
    exact = {"shape": Marginal(shape, weights), "b": Marginal(centre - shape * np.log(150), weights)}
    return text, {"t": np.where(times < 220, times, np.nan), "limit": limit}, exact


def random_walk(rng: Generator) -> Problem:
    y = 1000 + np.cumsum(rng.normal(0, 0.1, 40)) + rng.normal(0, 3, 40)
    text = """x[1] ~ dnorm(0, 1.0E-8)  for (t in 2:40) { x[t] ~ dnorm(x[t - 1], 100) }
        for (t in 1:40) { y[t] ~ dnorm(x[t], 0.1) }"""
    steps = np.diff(np.eye(40), axis=0)
    covariance = np.linalg.inv(100 * steps.T @ steps + 0.1 * np.eye(40) + np.diag([1e-8] + [0] * 39))
    mean, sd = 0.1 * covariance @ y, np.sqrt(np.diag(covariance))
    return text, {"y": y}, {f"x[{t + 1}]": of(stats.norm(mean[t], sd[t])) for t in (0, 20, 39)}


def mixture_weight(rng: Generator) -> Problem:
    y = rng.normal(np.where(rng.random(80) < 0.3, 2.5, 0), 1)
    text = "for (i in 1:80) { z[i] ~ dbern(w)  y[i] ~ dnorm(z[i] * shift, 1) }  w ~ dbeta(1, 1)  shift ~ dunif(0, 10)"

    def log_density(w: Array, shift: Array) -> Array:
        return sum(np.log(1 - w + w * np.exp(x * shift - shift**2 / 2)) for x in y)

    w, shift, weights = on_grid(log_density, (0, 1), (0, 10))
    return text, {"y": y}, {"w": Marginal(w, weights), "shift": Marginal(shift, weights)}


def two_signs(rng: Generator) -> Problem:
    """Two modes, far apart, which the table must weigh."""
    y = rng.normal(9, 1, 20)
    x = np.linspace(-5, 5, 20_001)
    weights = normalised(-10 * (y.mean() - x**2) ** 2 - 0.005 * (x - 1) ** 2)
    return "for (i in 1:20) { y[i] ~ dnorm(x * x, 1) }  x ~ dnorm(1, 0.01)", {"y": y}, {"x": Marginal(x, weights)}


FAMILIES = [calendar_year, rare_counts, ratio, meta_analysis, dose_response, change_point, unknown_total]
FAMILIES += [saturation, censored_times, random_walk, mixture_weight, two_signs]


def faults(row: dict[str, float], exact: Marginal) -> list[str]:
    values, weights, heavy = exact
    mean = weights @ values
    sd = np.sqrt(weights @ (values - mean) ** 2)
    kurtosis = weights @ (values - mean) ** 4 / sd**4
    tolerance = ERRORS / np.sqrt(EFFECTIVE)
    found = [] if heavy or abs(row["mean"] - mean) <= tolerance * sd else ["mean"]
    if not heavy and abs(row["sd"] / sd - 1) > tolerance * np.sqrt(max(kurtosis - 1, 1)) / 2:
        found.append("sd")
    for heading, share in PERCENTS.items():
        below, up_to = weights[values < row[heading]].sum(), weights[values <= row[heading]].sum()
        if max(below - share, share - up_to) > tolerance * np.sqrt(share * (1 - share)):
            found.append(heading)
    return found


@dataclass
class Tally:
    runs: int = 0
    wrong: int = 0
    alarms: int = 0
    false_alarms: int = 0
    seconds: float = 0.0
    checking: float = 0.0
    auditing: float = 0.0
    searching: float = 0.0

    def timing(self, account: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            began = time.process_time()
            result = function(*arguments, **options)
            vars(self)[account] += time.process_time() - began
            return result

        return timed

    def __str__(self) -> str:
        counts = f"{self.runs:6}{self.wrong:7}{self.alarms:8}{self.false_alarms:7}"
        times = (self.seconds, self.checking, self.auditing, self.searching)
        return counts + "".join(f"{1000 * x / self.runs:11.1f}" for x in times)


def try_once(family: Callable[[Generator], Problem], seed: int, tally: Tally) -> None:
    text, data, exact = family(np.random.default_rng(seed))
    with (
        mock.patch.object(verdict, "diagnose", tally.timing("checking", verdict.diagnose)),
        mock.patch.object(length, "_mend", tally.timing("searching", length._mend)),
        mock.patch.object(Inspection.fault, "func", tally.timing("auditing", Inspection.fault.func)),
        mock.patch.object(Inspection.problems, "func", tally.timing("auditing", Inspection.problems.func)),
    ):
        began = time.process_time()
        result = pybugs.loads(f"model {{ {text} }}", data).sample(seed=seed, progress=False)
        table = result.summary()
        tally.seconds += time.process_time() - began
    found = [f"{node} {fault}" for node, marginal in exact.items() for fault in faults(table[node], marginal)]
    tally.runs += 1
    tally.wrong += bool(found) and result.converged
    alarm = result.run.plain or not result.converged
    tally.alarms += alarm
    tally.false_alarms += alarm and not found
    if found or alarm:
        print(f"{family.__name__}, seed {seed}:", *found, *(p.cause for p in result.problems), file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(f.__name__ for f in FAMILIES))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    options = parser.parse_args()
    families = [family for family in FAMILIES if family.__name__ in options.names or not options.names]
    if len(families) < len(set(options.names)):
        parser.error("there is no such model")
    warnings.simplefilter("ignore", pybugs.BugsWarning)
    times = "".join(f"{heading:>11}" for heading in ("CPU ms", "checks", "audit", "search"))
    print(f"{'model':16}{'runs':>6}{'wrong':>7}{'alarms':>8}{'false':>7}{times}")
    tallies = []
    for number, family in enumerate(families[: options.runs]):
        tallies.append(Tally())
        for run in range(number, options.runs, len(families)):
            try_once(family, options.seed + run, tallies[-1])
        print(f"{family.__name__:16}{tallies[-1]}", flush=True)
    total = Tally(*(sum(figures) for figures in zip(*(vars(tally).values() for tally in tallies), strict=True)))
    print(f"{'all':16}{total}")
    return 1 if total.wrong else 0


if __name__ == "__main__":
    sys.exit(main())
