"""How long a run goes on: as asked, or until its chains agree and its summaries are precise.

Each decision depends only on the draws and on counters that a checkpoint holds, so a resumed run decides alike.
"""

import math
from functools import partial

import numpy as np

from pybugs.errors import warn
from pybugs.results.draws import Draws
from pybugs.results.problems import FEWEST_EFFECTIVE
from pybugs.runs.inspection import Inspection, fall_back
from pybugs.runs.memory import NoRoom
from pybugs.runs.modes import Search, has_a_lost_chain
from pybugs.runs.precision import precision_of
from pybugs.runs.run import Run
from pybugs.runs.settings import DEFAULT_BURNIN
from pybugs.runs.threads import uninterrupted
from pybugs.runs.verdict import find_problems

# The aim is a Monte Carlo error near 3% of each sd. At the cap, the 5% that any run is held to is enough.
AIMED_EFFECTIVE_DRAWS = 1000
FIRST_DRAWS, FIRST_DRAWS_IF_SLOW, SLOW_NANOSECONDS = 10_000, 4000, 5e4
MOST_DRAWS = 50_000
# The cap is this much estimated work for each chain, within limits. It is not read from the clock.
CAP_NANOSECONDS, LEAST_CAP, GREATEST_CAP = 1.5e10, 20_000, 2_000_000
SHARE_OF_CAP_FOR_MODES = 1 / 8
MOST_SEARCHES, SETTLING_SWEEPS = 4, 200
PRECISION_GROWTH, PRECISION_PATIENCE = 1.1, 200


def draws_of(run: Run) -> Draws:
    return Draws(run.monitors.names, run.values, run.monitors.shapes, run.before + run.thin, run.thin)


def _cap(run: Run) -> int:
    """The most iterations for each chain, those of any burn-in that the run chose included."""
    settings = run.settings
    cap = settings.max_iterations
    if cap is None:
        cost = run.sampler.cost
        if run.model.posterior.cut_leaves.size:  # burn-in may raise the repeats below a cut a hundredfold
            cost = max(run.sampler.work(chain.memory) for chain in run.ensemble.chains)
        cap = settings.thin * int(min(max(CAP_NANOSECONDS / (cost + 1), LEAST_CAP), GREATEST_CAP))
        if settings.until_precise:
            cap = max(cap, PRECISION_PATIENCE * settings.thin * _least_draws(run))
    return cap + (settings.burnin or 0)


def _aim(run: Run) -> int:
    return FEWEST_EFFECTIVE if run.settings.until_precise else AIMED_EFFECTIVE_DRAWS


def _least_draws(run: Run) -> int:
    """For each chain. The stopping rule is not consulted until there are as many draws as the bound."""
    eps = run.settings.until_precise
    precision = precision_of(run.values[:, :, :0], eps) if eps else None
    usual = FIRST_DRAWS if run.sampler.cost < SLOW_NANOSECONDS else FIRST_DRAWS_IF_SLOW
    return max(-(-(precision.bound if precision else usual) // run.settings.chains), 250)


def _began_outside(run: Run) -> bool:
    """Whether a chain's first draw is far from all later ones. So brief a tail of burn-in escapes rank statistics."""
    later, first = run.values[:, :, run.draws // 2 :], run.values[:, :, 0]
    with np.errstate(all="ignore"):
        least, most = later.min(axis=(1, 2)), later.max(axis=(1, 2))
        margin = (most - least) / 2 + 1e-12 * np.abs(most)
        return bool(((first.min(axis=1) < least - margin) | (first.max(axis=1) > most + margin)).any())


def _mixes_badly(run: Run) -> bool:
    """Whether a record twice as long would still fall short."""
    return bool(find_problems(draws_of(run), run.continuous, (), max(_aim(run) // 2, FEWEST_EFFECTIVE)))


def _never_meet(run: Run) -> bool:
    """Whether, for some node, two chains' draws do not even overlap."""
    return bool((run.values.min(axis=2).max(axis=1) > run.values.max(axis=2).min(axis=1)).any())


def _thinning(run: Run, sweeps: int) -> int:
    """How much more to thin a long default run, so that its memory and its checks stay small."""
    factor, most = 1, max(MOST_DRAWS // run.settings.chains, 1000)
    while sweeps // (run.thin * factor) > most and not run.settings.until_precise:
        factor *= 2
    return factor


def _lengthen(run: Run, sweeps: int) -> None:
    factor = _thinning(run, sweeps)
    run.reserve(sweeps // factor)
    with uninterrupted():
        run.thin_further(factor)
        run.goal = sweeps


def _start_again(run: Run, burnin: int, sweeps: int) -> None:
    factor = _thinning(run, sweeps)
    run.reserve(sweeps // factor)
    run.burn(burnin, goal=sweeps, thin=run.thin * factor)


def _mend(run: Run, chains_differ: bool, settled: bool = True) -> bool:
    """Look for mass that the chains miss or misjudge. If they are changed for it, the record begins again."""
    if run.searches >= MOST_SEARCHES or run.unweighed or run.glimpses.shape[1] < 2:
        return False
    if not (run.sampler.live.size and (landscape := run.sampler.landscape)):
        return False
    earlier = run.ensemble.states()
    try:
        with np.errstate(all="ignore"):
            changed = Search(run, landscape, chains_differ).mend(settled)
        if changed:
            run.ensemble.walk(SETTLING_SWEEPS)
    except KeyboardInterrupt:
        run.ensemble.restore(earlier)
        raise
    with uninterrupted():
        run.searches = MOST_SEARCHES if run.ensemble.chains[0].mixture else run.searches + 1
        if changed:
            # A record that grew only because some chains were in the wrong place need not be as long again.
            brought_together = chains_differ and settled and not run.ensemble.chains[0].mixture
            run.burn(0, goal=min(run.goal, _least_draws(run) * run.thin) if brought_together else None)
            run.before += SETTLING_SWEEPS
    return changed


def _go_further(run: Run, inspection: Inspection) -> bool:
    """Judge the record, and if it falls short, set a new goal. False means that the run is over."""
    eps = run.settings.until_precise
    precision = precision_of(run.values, eps) if eps else None
    problems = find_problems(draws_of(run), run.continuous, inspection.problems, _aim(run))
    kinds = {problem.kind for problem in problems}
    cap, used, length = _cap(run), run.before + run.sweeps, run.sweeps
    # Missed mass is worth a new record beyond the usual cap, but not beyond one that the user set.
    room = run.settings.max_iterations is None or used + SETTLING_SWEEPS + length <= cap
    # Chains that merely differ are first given a longer burn-in.
    differ = "modes" in kinds or ("unconverged" in kinds and (run.before > DEFAULT_BURNIN or has_a_lost_chain(run)))
    if "unsolved" in kinds and kinds <= {"unsolved", "imprecise"}:  # a longer run cannot cure it
        return False
    if differ and used + 2 * length <= cap and run.searches < MOST_SEARCHES - 1 and _mend(run, True, "modes" in kinds):
        return True
    if used >= cap * SHARE_OF_CAP_FOR_MODES and (kinds & {"modes", "stuck"} or (problems and _never_meet(run))):
        return False
    if run.settings.burnin is None and used + 2 * length <= cap:
        # Draws that mix badly are worth less than the tuning that a longer burn-in brings.
        retune = "imprecise" in kinds and run.before <= DEFAULT_BURNIN and _mixes_badly(run)
        if kinds & {"modes", "stuck", "unconverged"} or retune or _began_outside(run):
            _start_again(run, length, min(2 * length, cap - used - length))
            return True
    if not problems and (precision is None or precision.reached):
        return room and _mend(run, chains_differ=False)
    if used + run.thin > cap:
        passes = not (precision or find_problems(draws_of(run), run.continuous, inspection.problems))
        return passes and room and _mend(run, chains_differ=False)
    growth = 2.0
    if precision and not problems and precision.ess > 0:
        growth = min(max(0.9 * precision.bound / precision.ess, PRECISION_GROWTH), 4)
    _lengthen(run, min(math.ceil(growth * run.draws) * run.thin, cap - run.before))
    return True


def plan(run: Run) -> None:
    """Set a new run's monitors and first goal. Draws that will not fit are refused here, before any work."""
    run.watch(run.settings.monitor, run.settings.thin)
    goal = run.settings.iterations
    if goal is None:
        goal = min(_least_draws(run) * run.thin, _cap(run) - first_burnin(run))
    run.reserve(goal)
    run.goal = goal


def first_burnin(run: Run) -> int:
    if run.settings.burnin is not None:
        return run.settings.burnin
    return min(DEFAULT_BURNIN, _cap(run) // 4) if run.settings.iterations is None else DEFAULT_BURNIN


def _carry_on(run: Run) -> Inspection:
    if not run.burnt:
        run.burn(first_burnin(run))
    while True:
        run.sample(run.goal - run.sweeps)
        inspection = Inspection(run)
        inspection.refuse_runaways()
        try:
            run.choosing = run.choosing and _go_further(run, inspection)
        except NoRoom as lack:
            warn(f"the run stopped early: {lack.cause}", advice=lack.advice)
            run.choosing = False
        if not run.choosing:
            return inspection


def _carry_on_in_view(run: Run) -> Inspection:
    if run.choosing and run.progress.wanted:
        from pybugs.runs.outlook import Outlook

        run.progress.outlook = Outlook(run, _aim(run), partial(_cap, run))
    try:
        return _carry_on(run)
    finally:
        run.progress.outlook = None


def complete(run: Run) -> None:
    """Carry a run on from wherever it is to its end. If it then fails its audit, make it again with plain updates."""
    run.findings = []
    inspection = _carry_on_in_view(run)
    if inspection.fault and not run.plain:
        goal = run.goal
        with uninterrupted():
            fall_back(run, inspection.fault)
            plan(run)
            run.goal = run.goal if run.choosing else goal
        inspection = _carry_on_in_view(run)
    run.findings = [*run.unweighed, *inspection.problems, *([inspection.fault] if inspection.fault else [])]
