"""Files that the first release wrote open whole, and can be carried on.

`format1/` is never to be written again. Its `results.json` has the tables that the same release printed for them.
"""

import ast
import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pybugs
from pybugs.cli import execute
from pybugs.planning import Sampler

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.BugsWarning")
FILES = Path(__file__).parent / "format1"
RESULTS = json.loads((FILES / "results.json").read_text())
RUNS = sorted(path.name for path in FILES.glob("*.run"))


@pytest.fixture(autouse=True)
def another_engine(tmp_path, monkeypatch):
    shutil.copytree(FILES, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Sampler, "signature", "not that of the files")


def assert_table(table, text, tolerance=1e-9):
    ours, theirs = (list(csv.DictReader(each.splitlines())) for each in (table.to_csv(), text))
    assert len(ours) == len(theirs)
    for our, their in zip(ours, theirs, strict=True):
        for heading, cell in their.items():
            assert our[heading] == cell or float(our[heading]) == pytest.approx(float(cell), tolerance), heading


@pytest.mark.parametrize("name", RUNS)
def test_a_run_has_its_table_and_can_be_extended(name):
    saved = pybugs.resume(name)
    assert_table(saved.summary(), RESULTS[name]["table"])
    pybugs.resume(name, 100)
    longer = pybugs.resume(name)
    assert (longer.names, longer.start, longer.length) == (saved.names, saved.start, saved.length + 100 // saved.thin)
    assert_array_equal(longer.values[:, :, : saved.length], saved.values)
    assert np.isfinite(longer.loo().column("elpd_loo")).all()
    assert b"70012" not in Path(name).read_bytes()


@pytest.mark.parametrize("name", ["finished.run", "stopped.run", "choosing.run", "forms.run", "kept.run"])
def test_criteria_are_those_of_the_stored_draws(name):
    saved = pybugs.resume(name)
    for criterion in RESULTS[name].keys() - {"table"}:
        assert_table(getattr(saved, criterion)(), RESULTS[name][criterion], 1e-6)


def test_predictions_pair_up_with_the_stored_draws():
    saved = pybugs.resume("finished.run", 400)
    chance, r = 1 / (1 + np.exp(-saved["b"])), np.array([3, 9, 12, 6, 15, 8])
    kernel = r * np.log(chance) + (20 - r) * np.log1p(-chance)
    assert np.ptp(saved.log_likelihood()["r"] - kernel, axis=(0, 1)).max() < 1e-9
    squares = (saved.predictive()["r"] - 20 * chance) ** 2 / (20 * chance * (1 - chance))
    assert abs(squares.mean() - 1) < 4 * squares.std() / np.sqrt(squares.size)


def test_criteria_come_from_new_draws_where_the_unknowns_were_not_stored():
    saved = pybugs.resume("partial.run")
    deviance = pybugs.load("wards.bug").sample(20_000, monitor="deviance", seed=1)["deviance"]
    assert "new draws" in saved.dic().notes[-1]
    assert abs(saved.dic()["r", "Dbar"] - deviance.mean()) < 4 * deviance.std() / np.sqrt(saved.length / 6)
    assert_table(saved.summary(), RESULTS["partial.run"]["table"])


@pytest.mark.parametrize("name", ["stopped.run", "choosing.run"])
def test_a_stopped_run_is_finished(name):
    stopped = pybugs.resume(name)
    assert not stopped.finished and execute(["resume", name, "--dic"]) == 0
    finished = pybugs.resume(name)
    assert finished.finished and finished.length >= 1000
    assert_allclose(
        finished["mu"].mean(),
        pybugs.load("wards.bug").sample(50_000, seed=1)["mu"].mean(),
        atol=4.5 * finished.summary()["mu", "MC error"],
    )


def test_the_command_that_was_stopped_carries_on():
    stopped = pybugs.resume("stopped.run")
    assert execute(["run", "wards.bug", "--iter=2000", "--chains=2", "--thin=2", "--save=stopped.run"]) == 0
    assert_array_equal(pybugs.resume("stopped.run").values[:, :, : stopped.length], stopped.values)


def test_the_command_that_was_finished_runs_anew_and_keeps_the_old_file():
    old = pybugs.resume("finished.run").values
    assert execute(["run", "wards.bug", "--iter=300", "--chains=2", "--thin=2", "--seed=1", "--save=finished.run"]) == 0
    assert_array_equal(pybugs.resume("finished.earlier-1.run").values, old)
    fresh = pybugs.load("wards.bug").sample(300, chains=2, thin=2, seed=1)
    assert_array_equal(pybugs.resume("finished.run").values, fresh.values)


def test_a_run_keeps_the_reading_that_it_was_run_with():
    """In BUGS's reading, 1:n-1 leaves out the last value, and rank(v, 2) is a count."""
    saved = pybugs.resume("reading.run", 4000)
    assert np.unique(saved["second"]).tolist() == [1]
    assert saved["mu"].mean() == pytest.approx(2, abs=4 / np.sqrt(3 * 4100))


def test_an_image_has_its_draws_and_dic_and_goes_on(capsys):
    tables = "samplesStats('*')\nsummaryStats('*')\ndicStats()\n"
    Path("s.txt").write_text(f"modelInternalize('image')\n{tables}modelUpdate(50)\n{tables}modelExternalize('image')")
    assert execute(["script", "s.txt"]) == 0
    before, _, after = capsys.readouterr().out.partition("50 updates")
    assert RESULTS["image.bug"]["log"] in before
    assert "\t1001\t400\n" in after and "Deviance information" in after


def test_a_journal_gives_its_fits_and_takes_more(monkeypatch):
    for module in ("batch.dispatch", "batch.work", "version"):  # so that none imports the changed value
        monkeypatch.setattr(f"pybugs.{module}.__version__", "9.0")
    with ThreadPoolExecutor(1) as executor:
        options = {"by": "site", "journal": "batch.journal", "executor": executor}
        batch = pybugs.fit_many("mean.bug", "sites.csv", 1000, **options)
        assert batch.resumed == 3
        assert_table(batch, RESULTS["batch.journal"]["table"])
        with open("sites.csv", "a") as file:
            file.write("d,5,1\nd,5,2\nd,5,3\n")
        more = pybugs.fit_many("mean.bug", "sites.csv", 1000, **options)
    assert (more.resumed, len(more), more.seed) == (3, 4, batch.seed)


@pytest.mark.parametrize(
    "line",
    [
        "resume finished.run",
        "resume stopped.run --iter 10",
        "run wards.bug --iter=2000 --chains=2 --thin=2 --save=stopped.run",
        "script s.txt",
        "batch mean.bug sites.csv --by site --iter 1000 --journal batch.journal",
    ],
)
def test_one_line_says_that_the_first_release_could_be_wrong(line, capsys):
    Path("s.txt").write_text("modelInternalize('image')")
    assert execute(line.split()) == 0
    (said,) = [text for text in "".join(capsys.readouterr()).splitlines() if "0.1.0" in text]
    assert "were wrong" in said and "to be safe" in said


def test_the_doubt_stays_with_a_run_that_is_saved_again_and_with_no_other(capsys):
    pybugs.resume("finished.run", 10)
    with pytest.warns(pybugs.BugsWarning, match="finished.run was begun by pybugs 0.1.0"):
        pybugs.resume("finished.run")
    batch = "batch mean.bug sites.csv --by site --iter 1000 --journal new.journal --workers 1"
    for line in "run wards.bug --iter 100 --save new.run", "resume new.run", batch, batch:
        assert execute(line.split()) == 0
    said = capsys.readouterr().err
    assert "came from the journal" in said and "0.1.0" not in said


def test_a_users_distribution_is_described_by_the_members_that_it_had_in_format_1():
    """The description is in a journal's keys. It holds bytecode, so no stored file would serve every Python."""
    pybugs.distribution(lambda x, m: -x * m, name="dstored")
    description = pybugs.loads("model { x ~ dunif(0, 1); y ~ dstored(x) }", {"y": 1}).definitions.description
    members = [name for name, _ in ast.literal_eval(description.replace("inf", "0"))[0]]
    assert members == ["log_density", "support", "name", "discrete", "parameters"]
