"""Races pybugs against JAGS on kinds of model that people wait long for: those in hard_models, with simulated data.

--size multiplies the number of animals, people, sites or cycles. JAGS keeps the better of its runs with and without
the glm module.
"""

import sys
import zlib
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import expit, softmax

from benchmarks.engines import Job
from benchmarks.harness import HERE, monitors_of, parse_with_cases
from benchmarks.race import race, race_parser
from benchmarks.simulate import Simulated

MODELS = HERE / "hard_models"
Simulator = Callable[[Generator, float], Simulated]
SIMULATORS: dict[str, Simulator] = {}


def simulator(function: Simulator) -> Simulator:
    """Registers the data and starting values for the model of the same name."""
    SIMULATORS[function.__name__] = function
    return function


def _with_gaps(rng: Generator, values: np.ndarray, share: float) -> np.ndarray:
    return np.where(rng.random(values.shape) < share, np.nan, values)


@simulator
def stages(rng: Generator, size: float) -> Simulated:
    years, start, share = 20, 3000 * size, np.array([0.22, 0.18, 0.6])
    counts, (recruits, survivors) = np.zeros((3, years), int), np.full((2, years), np.nan)
    counts[:, 0] = rng.poisson(start * share)
    for t in range(1, years):
        young, immature, adult = counts[:, t - 1]
        recruits[t], survivors[t] = rng.binomial(immature, 0.8 * 0.75), rng.binomial(adult, 0.8)
        counts[:, t] = rng.poisson(1.2 * 0.35 * adult), rng.binomial(young, 0.8), recruits[t] + survivors[t]
    noise = 0.04 * start
    data = {"years": years, "share": share, "count": rng.normal(counts.sum(0), noise).round(), "count.sd": noise}
    data |= {"ringed": 150, "returned": rng.binomial(150, [0.35, 0.8]), "nests": 80, "fledged": rng.poisson(96)}
    inits = {"start": start, "s.young": 0.35, "s.adult": 0.8, "mature": 0.75, "fecundity": 1.2}
    given = counts.astype(float)
    given[2, 1:] = np.nan
    return data, inits | {"N": given, "recruits": recruits, "survivors": survivors}


@simulator
def epidemic(rng: Generator, size: float) -> Simulated:
    days, people, seeds = 40, round(1000 * size), max(5, round(10 * size))
    infections, removals = np.zeros((2, days), int)
    for t in range(days):
        susceptible, infectious = people - seeds - infections.sum(), seeds + infections.sum() - removals.sum()
        infections[t] = rng.binomial(susceptible, -np.expm1(-0.55 * infectious / people))
        removals[t] = rng.binomial(infectious, 0.25)
    data = {"days": days, "people": people, "seeds": seeds, "cases": rng.binomial(removals, 0.6)}
    return data, {"infections": infections, "removals": removals, "contact": 0.5, "removal": 0.25, "reported": 0.6}


@simulator
def hundreds(rng: Generator, size: float) -> Simulated:
    sites, visits = 40, 4
    area, wind = rng.normal(size=sites), rng.normal(size=(sites, visits))
    y = rng.binomial(rng.poisson(400 * size * np.exp(0.4 * area))[:, None], expit(0.3 - 0.4 * wind))
    inits = {"N": 2 * y.max(1), "a": [0, 0], "b": [np.log(2 * y.mean()), 0]}
    return {"sites": sites, "visits": visits, "area": area, "wind": wind, "y": y}, inits


@simulator
def imputed(rng: Generator, size: float) -> Simulated:
    patients, clinics = round(600 * size), max(8, round(30 * size))
    clinic, urban = rng.integers(clinics, size=patients), rng.integers(2, size=clinics)
    smoking = rng.choice(3, patients, p=[0.5, 0.3, 0.2])
    bmi = rng.normal(26 - 1.5 * (smoking == 2), 4)
    level = rng.normal(-3.5 + 0.5 * urban, 0.6)
    y = rng.binomial(1, expit(level[clinic] + 0.1 * bmi + np.array([0, 0.3, 0.9])[smoking]))
    data = {"patients": patients, "clinics": clinics, "clinic": clinic + 1, "y": y, "bmi": _with_gaps(rng, bmi, 0.25)}
    data |= {"smoking": _with_gaps(rng, smoking + 1, 0.2), "urban": _with_gaps(rng, urban, 0.2)}
    return data, {"b": [0, 0, 0], "g": [26, 0], "tau.bmi": 0.1, "sd.clinic": 1}


@simulator
def rare_category(rng: Generator, size: float) -> Simulated:
    n = round(300 * size)
    age, treated = rng.normal(size=n), rng.integers(2, size=n)
    chances = softmax(
        np.array([0, -0.3, -1]) + np.outer(age, [0, 0.5, -0.4]) + np.outer(treated, [0, 0.4, 0.8]), axis=1
    )
    y = rng.multinomial(1, chances).argmax(1) + 1
    y[np.flatnonzero(treated == 0)[:3]] = 4
    return {"N": n, "age": age, "treated": treated, "y": y}, {}


@simulator
def rankings(rng: Generator, size: float) -> Simulated:
    judges, items = round(30 * size), 8
    impressions = rng.normal(np.linspace(0, 3, items), rng.lognormal(0, 0.5, (judges, 1)))
    above = np.ones((judges, items))
    above[:, 0] = np.nan
    data = {"judges": judges, "items": items, "item": impressions.argsort(1) + 1, "above": above}
    return data, {"x": np.tile(np.linspace(0, 3, items), (judges, 1)), "spread": 0.5}


@simulator
def redundant(rng: Generator, size: float) -> Simulated:
    n, states, ages = round(600 * size), max(5, round(25 * size)), 6
    state, age, x = rng.integers(states, size=n), rng.integers(ages, size=n), rng.normal(size=n)
    y = rng.binomial(1, expit(0.3 + 0.6 * x + rng.normal(0, 0.5, states)[state] + rng.normal(0, 0.3, ages)[age]))
    data = {"N": n, "states": states, "ages": ages, "state": state + 1, "age": age + 1, "x": x, "y": y}
    return data, {"xi": [1, 1], "tau": [1, 1], "m": [0, 0], "b0": 0, "slope": 0}


@simulator
def frontier(rng: Generator, size: float) -> Simulated:
    firms = round(200 * size)
    labour, capital = rng.normal(size=(2, firms))
    y = rng.normal(2 + 0.6 * labour + 0.3 * capital - rng.exponential(0.25, firms), 0.15)
    return {"firms": firms, "labour": labour, "capital": capital, "y": y}, {"b": [0, 0, 0], "rate": 5, "tau": 1}


@simulator
def detection_times(rng: Generator, size: float) -> Simulated:
    sites, visits, search = round(150 * size), 2, 10
    cover, hour = rng.normal(size=sites), rng.normal(size=(sites, visits))
    time = rng.exponential(np.exp(2 + 0.5 * hour))
    missed = (time > search) | (rng.random(sites) > expit(0.4 + cover))[:, None]
    data = {"sites": sites, "visits": visits, "search": search, "cover": cover, "hour": hour, "missed": missed}
    inits = {"z": np.ones(sites), "time": np.where(missed, search + 1, np.nan), "a": [-2, 0], "b": [0, 0]}
    return data | {"time": np.where(missed, np.nan, time)}, inits


@simulator
def markov_trace(rng: Generator, size: float) -> Simulated:
    observed = [4000, 2500, 1200]
    chances = [[0.96, 0.03, 0.007, 0.003], [0.02, 0.93, 0.04, 0.01], [0.003, 0.017, 0.94, 0.04]]
    data = {"cycles": round(480 * size), "observed": observed, "moved": rng.multinomial(observed, chances)}
    data |= {"prior": np.ones(4), "trial": -0.3, "mean.cost": [80, 300, 1200], "mean.utility": [0.85, 0.65, 0.4]}
    return data, {"log.rr": 0}


def hard_job(name: str, size: float = 1) -> Job:
    model = (MODELS / f"{name}.bug").read_text()
    data, inits = SIMULATORS[name](np.random.default_rng(zlib.crc32(name.encode())), size)
    return Job(model, data, monitors_of(model), inits)


def main() -> int:
    parser = race_parser(__doc__)
    parser.add_argument("--size", type=float, default=1, help="times the usual size, from 0.1 up (default: 1)")
    options = parse_with_cases(parser, SIMULATORS)
    return race({name: hard_job(name, options.size) for name in options.cases}, options)


if __name__ == "__main__":
    sys.exit(main())
