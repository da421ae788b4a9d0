"""What the commands mean, and scripts as people write them."""

import os
import warnings

import numpy as np
import pytest
from read.reading import odc_document
from script_files import LOAD, assert_near, coda, exact, table_after

import pybugs
from pybugs.read import read_values
from pybugs.results.draws import Draws
from pybugs.runs.ensemble import Ensemble
from pybugs.scripts.commands import COMMANDS
from pybugs.scripts.reports import ranks_of
from pybugs.scripts.session import Session

SHORT = "samplesSet(centre)\nmodelUpdate(600)\nsamplesStats(*)\n"


def statistics(outcome):
    return table_after(outcome[0], "Node statistics")


def spans(outcome):
    return {name: (row["start"], row["sample"]) for name, row in statistics(outcome).items()}


def test_every_command_has_an_action_and_is_in_the_manual():
    manual = (pybugs.resources.folder("grammars").parent / "docs" / "scripts.md").read_text(encoding="utf-8")
    for command in COMMANDS.values():
        assert callable(getattr(Session, command.action))
        assert f"`{command.name}(" in manual or f"`{command.name}`" in manual


def test_monitors_come_and_go_between_updates(script):
    outcome = script(
        LOAD + "modelUpdate(10) samplesSet(level[2]) samplesSet(centre) modelUpdate(100) samplesSet('level')\n"
        "modelUpdate(200) samplesClear(centre) modelUpdate(30) samplesSet(centre) samplesClear(level[3])\n"
        "modelUpdate(60) samplesStats(*)"
    )
    assert spans(outcome) == {"centre": (341, 120), "level[1]": (111, 580), "level[2]": (11, 780)}


@pytest.mark.parametrize(("beg", "end", "thin"), [(1, 999, 1), (18, 71, 7), (41, 44, 1), (3, 90, 50), (45, 45, 3)])
def test_a_selection_picks_from_draws_that_span_updates(script, beg, end, thin):
    script(
        LOAD + "modelUpdate(10) samplesSet(level) modelUpdate(30) modelUpdate(4) modelUpdate(1) modelUpdate(55)\n"
        f"modelPrecision(12) samplesCoda(*, all) beg({beg}) end({end}) thin.samples({thin}) first(2) last(2)\n"
        "samplesCoda(level[2], some)"
    )
    whole = coda("allCODAindex.txt", "allCODAchain2.txt")["level[2]"]
    assert (
        coda("someCODAindex.txt", "someCODAchain1.txt")["level[2]"] == whole[:, max(beg - 11, 0) : end - 10 : thin]
    ).all()
    assert not os.path.exists("someCODAchain2.txt")


def test_thinning_runs_more_sweeps_for_the_same_count(folder, script):
    (folder / "model.txt").write_text("model { x ~ dlogis(0, 1)  y ~ dt(x, 1, 3) }")
    (folder / "data.txt").write_text("list(y = 1)")
    start = LOAD + "modelPrecision(12) modelUpdate(1000) samplesSet(x) "
    script(start + "modelUpdate(600) samplesCoda(*, '')")
    every = coda()["x"][1]
    script(start + "modelUpdate(100, 3) modelUpdate(100) samplesCoda(*, '')")
    iterations, thinned = coda()["x"]
    assert iterations.tolist() == list(range(1001, 1201)) and (thinned == every[2::3]).all()


@pytest.mark.parametrize("burnin", ["", "modelUpdate(0)", "modelUpdate(1)", "modelUpdate(1000) modelUpdate(1)"])
def test_a_script_with_little_burn_in_is_tuned_and_right(folder, script, burnin):
    (folder / "model.txt").write_text("model { p ~ dlnorm(0, 1.0E-6)  r ~ dpois(p) }")
    (folder / "data.txt").write_text("list(r = 1000000)")
    (folder / "inits1.txt").write_text("list(p = 0.001)")
    outcome = script(f"{LOAD}modelInits(inits1.txt) {burnin} set(p) update(4000) samplesStats(p)")
    row = statistics(outcome)["p"]
    assert row["mean"] == 1e6 and row["sd"] == pytest.approx(1000, rel=5 / np.sqrt(2 * 2000))
    assert row["MC_error"] < 1000 / np.sqrt(2000) and "warning" not in outcome[1]


def test_seeds(script):
    usual, second = (statistics(script(LOAD + seed + SHORT)) for seed in ("", "modelSetRN(2)\n"))
    assert usual != second
    assert statistics(script("set.seed(1)\n" + LOAD + SHORT, "--threads", "1")) == usual
    assert statistics(script(LOAD + "modelSetRN(9)\n" + SHORT, "--seed", "2")) == second


def test_a_saved_state_is_the_last_draw_and_loads_as_inits(script):
    script(LOAD + "set(level) update(20) modelPrecision(17) samplesCoda(*, '') modelSaveState('state')")
    state = read_values("state2.txt", "inits")
    assert state["level"].values.tolist() == [values[-1] for _, values in coda(chain="CODAchain2.txt").values()]
    log, messages = script(LOAD + "modelInits(state1) modelInits(state2) modelPrecision(12) infoNodeValue(level)")
    assert log.count("initial values loaded\n") == 2 and not messages
    shown = [float(line.split("\t")[-1]) for line in log.splitlines()[-3:]]
    assert shown == pytest.approx(state["level"].values.tolist())


def test_new_inits_and_seeds_in_mid_run_keep_the_monitors(script):
    script(LOAD + "set(centre) update(2000) modelSetRN(3) inits(2, inits1.txt) update(2000) samplesCoda(*, '')")
    values = coda()["centre"][1]
    assert values.size == 4000
    assert_near(values, exact()[0][0])


def test_dic_covers_only_the_updates_since_it_was_set(script):
    log, _ = script(
        LOAD + "dicSet() modelUpdate(300) dicClear() set(deviance) modelUpdate(100) dicSet() modelUpdate(200, 2)\n"
        "modelUpdate(50) beg(401) modelPrecision(9) samplesStats(*) dicStats()"
    )
    mean = table_after(log, "Node statistics")["deviance"]["mean"]
    assert table_after(log, "Deviance information")["total"]["Dbar"] == pytest.approx(mean)


def test_an_update_made_in_stretches_gives_the_same_results(script, monkeypatch):
    text = LOAD + "set(centre) dicSet() modelUpdate(700, 2) samplesStats(*) dicStats()"
    whole = script(text)[0].partition("Node statistics")[2]
    monkeypatch.setattr("pybugs.runs.steering.MOST_KEPT_UNKNOWNS", 1000)
    assert script(text)[0].partition("Node statistics")[2] == whole


def test_a_script_in_a_document(script):
    document = odc_document((LOAD + SHORT).replace("\n", "\r"))
    assert statistics(script(document, name="run.odc")) == statistics(script(LOAD + SHORT))


def test_ranks_and_means(script):
    log, _ = script(LOAD + "ranksSet(level) summarySet(level) modelUpdate(1000) ranksStats(*) summaryMean(level[2])")
    assert [row["median"] for row in table_after(log, "Rank statistics").values()] == [2, 3, 1]
    assert list(table_after(log, "Summary means")) == ["level[2]"]
    values = np.random.default_rng(1).integers(0, 4, (6, 2, 30)).astype(float)
    assert (ranks_of(Draws(list("abcdef"), values, {})).values == (values[:, None] <= values).sum(axis=0)).all()


def test_a_picture_is_drawn_where_a_file_is_named(folder, script):
    pytest.importorskip("matplotlib")
    script(LOAD + "set(centre) update(50) set(level[1]) update(50) history(*, 'trace.png')")
    assert (folder / "trace.png").read_bytes().startswith(b"\x89PNG")


def test_chains_in_different_modes_get_a_warning(folder, script):
    (folder / "model.txt").write_text("model { centre ~ dnorm(0, 0.01)  y ~ dnorm(centre * centre, 10000) }")
    (folder / "data.txt").write_text("list(y = 25)")
    _, messages = script(LOAD + "modelInits(inits1.txt) modelInits(inits2.txt) set(centre) update(30) stats(*)")
    assert "warning" in messages and "centre" in messages


def test_ctrl_c_keeps_the_draws_and_writes_the_reports(script, monkeypatch):
    def interrupted(self, out, until, thin):
        self._round(out, 300, thin)
        yield
        raise KeyboardInterrupt

    monkeypatch.setattr(Ensemble, "sample", interrupted)
    outcome = script(LOAD + "set(centre) update(5000) update(5000) samplesCoda(*, '') samplesStats(*)", status=130)
    assert spans(outcome) == {"centre": (1, 600)} and coda()["centre"].shape == (2, 300)
    assert "interrupted at iteration 300" in outcome[1]


@pytest.mark.parametrize(
    "retyped",
    [
        lambda text: text.replace("'", '"'),
        lambda text: text.replace("('", "(\u2018").replace("')", "\u2019)"),
        lambda text: text.replace("'", ""),
        lambda text: text.replace(".txt", ""),
        lambda text: text.replace("('", "('.\\"),
        lambda text: text.replace("(", "\u00a0( ").replace("\n", ";  # it's (done\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: text.replace("600", "6e2").lower() + "modelQuit()\nmodelUpdate(1e12)",
    ],
)
def test_ways_of_writing_one_script(script, retyped):
    assert statistics(script(retyped(LOAD + SHORT))) == statistics(script(LOAD + SHORT))


def test_folders(folder, script):
    expected = statistics(script(LOAD + SHORT))
    inner = folder / "O'Neil #2 \u2013 rats"
    inner.mkdir()
    for name in ("model.txt", "data.txt"):
        (folder / name).rename(inner / name)
    assert statistics(script(LOAD + SHORT, name=f"{inner.name}/run.txt")) == expected
    assert statistics(script(f"modelSetWD('{inner}')\nscript('run.txt')\nsamplesCoda(*, 'a')")) == expected
    assert (inner / "aCODAindex.txt").exists()
    if not os.path.isdir("Q:/"):
        moved = script(LOAD.replace("('", f"('Q:\\Users\\{inner.name}\\") + SHORT)
        assert statistics(moved) == expected and moved[1].count("is used in its place") == 1
        assert "cannot stand for both" in script("check('Q:/a/m.txt') data('Q:/b/d.txt')", status=2)[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sampleSet(centre)", "5:1: there is no script command called sampleSet"),
        ("gen.init()", "Did you mean gen.inits?"),
        ("__import__('os')", "5:1: there is no script command"),
        ("modelUpdate(1+1)", "5:13: updates must be a number"),
        ("modelUpdate(-5)", "5:13: updates must be a whole number, 0 or more"),
        ("modelUpdate(10, 0)", "5:17: thin must be a whole number, 1 or more"),
        ("modelUpdate(1e999)", "must be a whole number"),
        ("inits('inits1.txt', 1)", "Write inits(chain, file)."),
        ("modelInits()", "modelInits cannot take 0 arguments"),
        ("modelGenInits", "5:1: modelGenInits is not followed by '('"),
        ("set(centre\nupdate(1)", "6:1: found update where a comma or ')' should be"),
        ("set(centre", "a command"),
        ("save('log.txt\")", "5:6: this quotation does not end"),
        ("set(" * 10_000, "5:8: found ("),
        ("samplesSet(center)", "5:1: there is no node called center"),
        ("samplesStats(level[4])", "there is no level[4]"),
        ("coda(*, 'nowhere/out')", "5:1: cannot write nowhere/outIndex.txt: its folder does not exist"),
        ("save('data.txt')", "it is read by this run"),
        ("save('script.txt')", "it is read by this run"),
        ("modelExternalize('inits1.txt')", "it is a text file"),
        ("modelSetWD('nowhere')", "there is no folder nowhere"),
        ("script('script.txt')", "runs itself"),
    ],
    ids=lambda text: text[:24],
)
def test_faults_are_found_before_the_first_update(script, line, message):
    log, messages = script(f"{LOAD}modelUpdate(100)\n{line}", status=2)
    assert message in messages and messages.startswith("script.txt:") and "updates took" not in log


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "holds no commands"),
        ("model { x ~ dnorm(0, 1) }", "use: pybugs run script.txt"),
        ("modelData('data.txt')", "Put modelCheck first"),
        ("check('model.txt') update(10)", "Put compile first"),
        ("check('absent.txt')", "script.txt:1:1: cannot open absent.txt"),
        (LOAD + "modelData('data.txt')", "once the model is compiled"),
        (LOAD + "inits(3, 'inits1.txt')", "there is no chain 3"),
        (LOAD + "set(centre) update(1e12)", "of memory"),
        (LOAD + "set(centre) update(9) beg(10) stats(*)", "The last iteration is 9"),
        (LOAD + "set(centre) update(9) first(3) stats(*)", "no chain is selected"),
        ("modelInternalize('data.txt')", "not those of OpenBUGS"),
    ],
    ids=lambda text: text[-24:],
)
def test_commands_that_cannot_be_carried_out(script, text, message):
    assert message in script(text, status=2)[1]


def test_a_report_that_fails_does_not_cost_the_others(script):
    _, messages = script(LOAD + "set(centre) update(50) stats(level) dic.stats() samplesCoda(*, '')", status=2)
    assert "no samples monitor has draws of level" in messages and "no DIC to show" in messages
    assert coda()["centre"].shape == (2, 50)


def test_an_image_is_also_a_checkpoint(script):
    script(LOAD + "modelUpdate(100) modelExternalize('image')")
    with warnings.catch_warnings(action="ignore"):
        assert pybugs.resume("image.bug", 50)["centre"].shape == (2, 50)


def test_a_warning_on_each_chains_inits_is_given_once(script, folder):
    for chain in (1, 2):
        (folder / f"inits{chain}.txt").write_text(f"list(centre={chain}, spare=1, other=2)")
    messages = script(LOAD + "modelInits('inits1.txt', 1) modelInits('inits2.txt', 2) modelUpdate(10)")[1]
    assert messages.count("a value for spare") == messages.count("a value for other") == 1
