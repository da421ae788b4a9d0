"""The result of a run: its draws, its verdict, and all that needs the model as well as the draws."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pybugs.errors import BugsWarning, UsageError, announce, warn
from pybugs.graph.wording import listed
from pybugs.results.draws import Draws
from pybugs.results.names import Nodes
from pybugs.results.problems import MOST_NAMED, Problem, diagnose
from pybugs.results.summary import Summary
from pybugs.results.table import Table
from pybugs.runs import length
from pybugs.runs.built import BuiltModel
from pybugs.runs.ensemble import Floats
from pybugs.runs.precision import Precision, precision_of
from pybugs.runs.run import Run
from pybugs.runs.settings import Settings, whole
from pybugs.runs.verdict import find_problems
from pybugs.system import FilePath

if TYPE_CHECKING:
    from pybugs.results.criteria import Criterion, Predictive
    from pybugs.results.diagnostics import Diagnostics
    from pybugs.runs.checkpoint import Checkpoint
    from pybugs.runs.evidence import Evidence
    from pybugs.runs.revival import Revived
    from pybugs.runs.saving import Checkpointer
    from pybugs.runs.sensitivity import Sensitivity


class ConvergenceWarning(BugsWarning):
    """The draws do not support the summaries that would be made of them."""


def warn_if_not_finite(draws: Draws) -> None:
    with np.errstate(all="ignore"):
        doubtful = np.flatnonzero(~np.isfinite(draws.values.sum(axis=(1, 2)))).tolist()
    if names := [draws.names[row] for row in doubtful if not np.isfinite(draws.values[row]).all()]:
        advice = "Look for a division by zero, the log of a negative number, an overflow, a subscript out of range "
        advice += "or an invalid argument of a distribution."
        warn(f"some draws of {listed(names, MOST_NAMED)} are NaN or infinite", advice=advice)


def _texts(given: Any) -> list[str]:
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not texts:
        raise UsageError("no nodes were named")
    return texts


class Samples(Draws):
    """`samples["beta"]` has shape (chains, draws, *shape of beta), and `samples["beta[3]"]` (chains, draws).

    `interrupted` is true if Ctrl-C cut the run short, and `unsaved` if its last checkpoint could not be written.
    """

    def __init__(self, source: Run | Checkpoint, threads: int | None = None, progress: bool | None = None) -> None:
        self._source, self._threads, self._progress = source, threads, progress
        self.interrupted = self.unsaved = False
        self._revived: Revived | None = None
        self._written = set() if isinstance(source, Run) else {hash(source.arrays["header"].tobytes())}
        self._refresh()

    def _refresh(self) -> None:
        self._criteria: dict[str, Any] = {}
        for stale in ("problems", "precision"):
            vars(self).pop(stale, None)
        held = length.draws_of(self._source) if isinstance(self._source, Run) else self._source
        super().__init__(held.names, held.values, held.shapes, held.start, held.thin)

    def __reduce__(self) -> tuple[Any, ...]:
        """The pickle holds a checkpoint, so later releases open it as they do a saved run."""
        from pybugs.runs.checkpoint import Checkpoint

        stored = Checkpoint.of(self._source) if isinstance(self._source, Run) else self._source
        flags = {"interrupted": self.interrupted, "unsaved": self.unsaved}
        return Samples, (stored, self._threads, self._progress), flags

    @property
    def _record(self) -> Run:
        """The draws with their model, which for those from a file is built when it is first needed."""
        if isinstance(self._source, Run):
            return self._source
        from pybugs.runs.revival import Revived

        self._revived = self._revived or Revived(self._source, self._threads, self._progress)
        return self._revived

    @property
    def run(self) -> Run:
        """The live chains."""
        run = self._record
        if self._revived:
            self._revived.wake()
        self._source = run
        return run

    @property
    def model(self) -> BuiltModel:
        return self._record.model

    @property
    def _settings(self) -> Settings | Checkpoint:
        return self._source.settings if isinstance(self._source, Run) else self._source

    @property
    def seed(self) -> int:
        return int(self._settings.seed)

    @property
    def finished(self) -> bool:
        """Whether the run reached the end that was planned for it."""
        return self._source.finished

    @property
    def chose_length(self) -> bool:
        return bool(self._source.chose_length)

    @cached_property
    def precision(self) -> Precision | None:
        """For a run with `until_precise`: the multivariate ESS and its bound."""
        eps = self._settings.until_precise
        return precision_of(self.values, eps) if eps else None

    @cached_property
    def problems(self) -> list[Problem]:
        """Reasons not to trust the summaries, each with its nodes and what to try."""
        return self.problems_given(None)

    def problems_given(self, known: Diagnostics | None) -> list[Problem]:
        """For a caller that may already have the diagnostics of every node."""
        found = find_problems(self, self._source.continuous, self._source.findings, known=known)
        if (precision := self.precision) and not precision.reached:
            advice = "Allow more iterations (--max-iter), ask for less precision, or monitor fewer nodes."
            found.append(Problem("imprecise", self.names, f"the {precision}", advice))
        return found

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def left_out(self) -> str | None:
        """A sentence on the variables that the default monitors passed over."""
        sizes = self._source.monitors.left_out if isinstance(self._source, Run) else self._source.left_out
        named = [f"{name} ({size:,} nodes)" for name, size in sizes.items()]
        return f"Not monitored: {listed(named, 12)}. Name any that you want as monitors." if named else None

    def summary(
        self,
        quantiles: Sequence[float] = (2.5, 50, 97.5),
        hpd: float | Sequence[float] | None = None,
        diagnostics: bool = False,
        nodes: Nodes = None,
    ) -> Summary:
        """The table. `quantiles` and `hpd` are in percent; `diagnostics` adds R-hat and effective sample sizes."""
        table = super().summary(quantiles, hpd, diagnostics, nodes)
        table.notes = tuple(str(note) for note in (self.precision, self.left_out) if note and nodes is None)
        return table

    def checkpointer(self, path: FilePath) -> Checkpointer:
        from pybugs.runs.saving import Checkpointer

        return Checkpointer(self.run, path, self._written)

    def complete(self, save: FilePath | None = None) -> Self:
        """Carry the run on to the end that was planned for it, and warn of anything wrong with the result."""
        run, checkpointer = self.run, None if save is None else self.checkpointer(save)
        if checkpointer:
            run.after_round = checkpointer.save_if_due
        self.interrupted = False
        try:
            length.complete(run)
        except KeyboardInterrupt:
            self.interrupted = True
            if not run.draws:
                raise
        finally:
            run.after_round = lambda: None
            self._refresh()
        if checkpointer:
            checkpointer.save()
            self.unsaved = checkpointer.failed
        if self.interrupted:
            warn(f"interrupted after {run.sweeps:,} iterations of each chain, which are all that the results hold")
        self.warn_of_problems()
        return self

    def extend(self, iterations: int, save: FilePath | None = None) -> Self:
        """Add this many iterations to each chain, in place. The draws are those of an unbroken run."""
        run = self.run
        goal = run.sweeps + whole("the number of iterations", iterations, 0 if run.draws else run.thin)
        run.reserve(goal)
        run.goal, run.choosing, run.chose_length = goal, False, False
        return self.complete(save)

    def warn_of_problems(self, new: Draws | None = None) -> None:
        """Those of the run, or those that only show in `new`, which came from `draws_of`."""
        warn_if_not_finite(self if new is None else new)
        known = {problem.kind for problem in self.problems}
        for problem in self.problems if new is None else (x for x in diagnose(new) if x.kind not in known):
            announce(ConvergenceWarning(str(problem)), stacklevel=4)

    def save(self, path: FilePath) -> None:
        """Write a checkpoint, which `pybugs.resume` opens."""
        from pybugs.runs.checkpoint import contents, write

        arrays = contents(self.run)
        self._written.add(hash(arrays["header"].tobytes()))
        write(arrays, path)

    def evaluate(self, expression: str) -> Floats:
        """BUGS text such as "exp(d[2] - d[1])", at each stored draw: (chains, draws, ...).

        It may use any node of the model, monitored or not.
        """
        from pybugs.runs.questions import evaluate

        return evaluate(self._record, self, expression)

    def draws_of(self, nodes: str | Sequence[str]) -> Draws:
        """The draws that other monitors would have given: any nodes, and expressions such as "gap=d[2]-d[1]"."""
        from pybugs.runs.questions import draws_of

        return draws_of(self._record, self, _texts(nodes))

    def _criterion(self, name: str, by: Any = None) -> Any:
        from pybugs.runs.scores import score

        if by is not None:
            return score(name, self._record, lambda: self.run, by)
        if name not in self._criteria:
            self._criteria[name] = score(name, self._record, lambda: self.run)
        return self._criteria[name]

    def dic(self) -> Criterion:
        """Dbar, Dhat, DIC and pD for each observed variable, as OpenBUGS defines them."""
        return self._criterion("dic")

    def penalties(self) -> Table:
        """DIC with OpenBUGS's plug-in penalty, R2jags's pV, and rjags's pD and popt."""
        return self._criterion("penalties")

    def leverage(self) -> Table:
        """Each observation's mean deviance, its deviance at the posterior means, and their difference."""
        return self._criterion("leverage")

    def waic(self, by: Any = None) -> Predictive:
        """`by` scores whole groups. It is a variable of the data, a loop's counter, or an array of labels."""
        return self._criterion("waic", by)

    def loo(self, by: Any = None) -> Predictive:
        """Cross-validation by Pareto-smoothed importance sampling: of each observation, or of groups as in `waic`."""
        return self._criterion("loo", by)

    def evidence(self) -> Evidence:
        """The log marginal likelihood. `a.evidence().difference(b.evidence())` is the log Bayes factor."""
        from pybugs.runs.evidence import evidence

        if "evidence" not in self._criteria:
            self._criteria["evidence"] = evidence(self.run)
        return self._criteria["evidence"]

    def sensitivity(self, nodes: str | Sequence[str] = ()) -> Sensitivity:
        """Which priors move which of the monitored nodes, or of any `nodes` that `draws_of` takes, by power-scaling."""
        from pybugs.runs.sensitivity import sensitivity

        return sensitivity(self._record, self.draws_of(nodes) if nodes else self)

    def updates(self) -> Table:
        """The acceptance rate and divergences of each update that can reject."""
        from pybugs.runs.updates import updates_table

        return updates_table(self.run)

    def log_likelihood(self) -> dict[str, Floats]:
        """By observed variable: (chains, draws, *shape), with NaN for elements that are not observations."""
        from pybugs.runs import derived

        return derived.log_likelihood(self._record, "a log likelihood", every_draw=True)

    def predictive(self) -> Draws:
        """For each stored draw, new values of the observed nodes given their parents."""
        from pybugs.runs import derived

        return derived.posterior_predictive(self._record)

    def to_arviz(self, log_likelihood: Any = True, observed: Any = True, **more: Any) -> Any:
        """ArviZ's container, with the pointwise log likelihood and the observed data unless they are turned off.

        Other groups go by ArviZ's names, as in `posterior_predictive=samples.predictive()`.
        """
        from pybugs.runs import derived

        if observed is True or log_likelihood is True or isinstance(self._source, Run):
            more.setdefault("counts", {x.variable.name for x in self.model.dag.plates if x.distribution.discrete})
        if observed is True:
            observed = derived.observed_data(self.model)
        if log_likelihood is True:
            try:
                log_likelihood = self.log_likelihood() if derived.observed_variables(self.model) else None
            except UsageError as lack:
                warn(f"the log likelihood is left out: {lack.cause}", advice=lack.advice)
                log_likelihood = None
        return super().to_arviz(log_likelihood or None, observed or None, **more)

    def plot(self, kind: str = "trace", nodes: Nodes = None, **options: Any) -> Any:
        """A Matplotlib figure of any kind that `Draws.plot` has, of the "graph", or a "predictive" check."""
        if kind == "graph":
            return self.model.plot(**options)
        if kind != "predictive":
            return super().plot(kind, nodes, **options)
        from pybugs.results.replicates import plot_checks
        from pybugs.runs.derived import predictive_checks

        return plot_checks(predictive_checks(self._record, () if nodes is None else _texts(nodes)), **options)

    def _table(self, wanted: str | Table) -> Table:
        if isinstance(wanted, Table):
            return wanted
        return getattr(self, wanted)() if wanted in ("evidence", "sensitivity", "updates") else self._criterion(wanted)

    def report(
        self,
        path: FilePath,
        criteria: Sequence[str | Table] = (),
        quantiles: Sequence[float] = (2.5, 50, 97.5),
        hpd: float | Sequence[float] | None = None,
        *,
        predictive: bool = False,
        draws: Draws | None = None,
    ) -> None:
        """Write one self-contained HTML page.

        criteria: further tables, such as `samples.ranks("d")`, or the names of methods that give them, such as "loo".
        predictive: add the picture of the data against their replicates. Otherwise the page holds no data.
        draws: what to show in place of the monitored nodes, from `draws_of`.
        """
        from pybugs.results.report import report
        from pybugs.runs.essentials import model_text

        model, shown = self.model, self if draws is None else draws
        wanted = [criteria] if isinstance(criteria, str | Table) else criteria
        report(
            path,
            shown,
            program=model.dag.program,
            data_names=model.inputs.data.keys(),
            model_text=model_text(model.inputs.program).strip("\n"),
            seed=self.seed,
            criteria=[self._table(each) for each in wanted],
            checks=self.plot("predictive", detached=True) if predictive else None,
            summary=shown.summary(quantiles, hpd, diagnostics=True),
            problems=self.problems,
            title=os.path.basename(model.source.name),
        )


def carry_out(run: Run, save: FilePath | None, any_seed: bool, any_data_seed: bool = False) -> Samples:
    """Take a planned run to its end. If `save` holds an earlier attempt at it, that is carried on in its place."""
    if save is not None and os.path.exists(os.path.expanduser(save)):
        from pybugs.runs.saving import earlier_attempt

        if stored := earlier_attempt(run, save, any_seed, any_data_seed):
            samples = Samples(stored, run.threads, run.progress.wanted)
            how = "finished, so these are its draws" if stored.finished else "so it is carried on"
            warn(f"{stored.name} holds this same run, {how}", advice="For a new run, delete it or choose another name.")
            stored.warn_if_from_faulty_release()
            if not stored.finished:
                return samples.complete(save)
            samples.warn_of_problems()
            return samples
    return Samples(run).complete(save)
