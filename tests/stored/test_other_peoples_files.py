"""What a stored file gives away, and what an altered one can do."""

import json
import os
import random
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pybugs
from pybugs.cli import execute
from pybugs.planning.chain import Chain
from pybugs.runs import revival, seal

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.BugsWarning")
MODEL = """Notes on patient 700127813.
model {
  for (id in 1:4) { z[id] ~ dcat(w[])  y[id] ~ dnorm(m[z[id]] + u, 1) }
  u ~ dlogis(0, 1)
}
DATA
list(y = c(1, -2, 2, 0), w = c(1, 1), m = c(-1, 1), patient = c(70011, 700127813, 70013, 70014))
"""
SMOOTH = MODEL.replace("z[id] ~ dcat(w[])", "").replace("m[z[id]] + ", "")
SCRIPT = "modelCheck(m.bug) modelData(m.bug) modelCompile(2) samplesSet(u) dicSet() modelUpdate(20) summarySet(u) "
SCRIPT += "modelUpdate(9) modelExternalize(a.img)"
ODD = [None, -1, 0, 10**30, 1.5, float("nan"), "x", "", [], [99], [[1]], {}, {"x": [1]}, True]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.bug").write_text(MODEL)


@pytest.fixture
def become_another_user(monkeypatch, tmp_path):
    def become():
        (tmp_path / "key").write_bytes(bytes(seal.KEY_BYTES))
        monkeypatch.setattr(seal, "key_path", lambda: tmp_path / "key")

    return become


def arrays_of(path):
    with np.load(path) as archive:
        return dict(archive)


def store(path, arrays):
    with open(path, "wb") as file:
        np.savez(file, **arrays)


def altered(arrays):
    """The archive with each array spoilt in several ways."""
    for name, x in arrays.items():
        yield {other: y for other, y in arrays.items() if other != name}
        fills = [np.full(x.shape, value, x.dtype) for value in (-3, 10**9)] if x.dtype.kind in "if" else []
        for spoilt in (*fills, np.full(x.shape, np.nan), x.reshape(-1)[1:], np.array(["x"])):
            yield arrays | {name: spoilt}


def test_no_file_holds_data_that_the_model_never_uses(capsys):
    pytest.importorskip("matplotlib")
    samples = pybugs.load("m.bug", {"id": [700127813.0] * 4}, {"u": 0, "patient": 700127813}).sample(50, monitor="u")
    samples.save("a.run")
    samples.report("a.html")
    Path("m.bug").write_text(SMOOTH)
    Path("s.txt").write_text(SCRIPT)
    assert execute(["script", "s.txt"]) == 0
    with ThreadPoolExecutor(1) as executor:
        pybugs.fit_many("m.bug", [{"y": [1, 2, 3, 4]}], 50, journal="a.journal", executor=executor)
    for name in ("a.run", "a.img", "a.journal", "a.html"):
        content = Path(name).read_bytes()
        assert b"700127813" not in content and np.float64(700127813).tobytes() not in content, name
    assert "dlogis" in Path("a.html").read_text("utf-8") and "c(1, -2" not in Path("a.html").read_text("utf-8")
    assert pybugs.resume("a.run", 10).model.inputs.program.place.line == 2


@pytest.mark.parametrize(
    ("frame", "prior"),
    [
        ("x <- 700127813\nfit <- function() {{ {} }}", "p ~ dbeta(1L, 1)"),
        ("x <- 700127813\ncode <- nimbleCode({{ {} }})", "logit(p) ~ dnorm(0, sd = 2)"),
        ('x <- 700127813\ntext <- "model {{ {} }}"', "p ~ dbeta(1, 1)"),
        ("var p;\ndata {{ a <- n / 9 }}\nmodel {{ {} }}", "p ~ dbeta(a, 1)"),
    ],
)
def test_a_model_is_stored_without_the_script_around_it(frame, prior):
    inits = {"logit_p": 2} if "logit" in prior else {"p": 0.9}
    samples = pybugs.loads(frame.format(f"\n{prior}\ny ~ dbin(p, n)\n"), {"y": 3, "n": 9}, inits).sample(20)
    samples.save("a.run")
    saved = pybugs.resume("a.run")
    assert b"700127813" not in Path("a.run").read_bytes() and saved.model.inputs.inits[0].keys() == inits.keys()
    assert_array_equal(saved.extend(20).values, samples.extend(20).values)


@pytest.mark.parametrize("options", [{"iterations": 300, "thin": 3, "chains": 2}, {}])
def test_a_colleagues_short_run_goes_on_exactly(become_another_user, options):
    samples = pybugs.load("m.bug").sample(monitor="u", **options).extend(50)
    samples.save("a.run")
    become_another_user()
    assert_array_equal(pybugs.resume("a.run").predictive().values, samples.predictive().values)
    assert_array_equal(pybugs.resume("a.run", 100).values, samples.extend(100).values)


def test_a_long_run_goes_on_exactly_only_under_its_seal(become_another_user, monkeypatch):
    monkeypatch.setattr(revival, "QUICK_NANOSECONDS", 0)
    samples = pybugs.load("m.bug").sample(100, monitor="u", save="a.run")
    assert_array_equal(pybugs.resume("a.run").extend(100).values, samples.extend(100).values)
    become_another_user()
    with pytest.warns(pybugs.BugsWarning, match="another user"):
        assert_array_equal(pybugs.resume("a.run", 100).values[:, :, :100], samples.values[:, :, :100])


@pytest.mark.skipif(os.name != "posix", reason="reads permissions")
def test_the_key_is_private(monkeypatch, tmp_path):
    monkeypatch.setattr(seal, "key_path", lambda: tmp_path / "new" / "key")
    seal.seal_of({})
    assert (tmp_path / "new" / "key").stat().st_mode & 0o077 == 0


def test_no_altered_state_reaches_a_chain(monkeypatch, capsys):
    pybugs.load("m.bug").sample(20, burnin=20, monitor="u", save="a.run", seed=1, keep_unknowns=True)
    restore, statuses = Chain.restore, set()

    def watched(chain, state):
        assert not any(np.isin(x, (-3, 1e9)).all() or np.isnan(x).all() for x in state.values())
        restore(chain, state)

    monkeypatch.setattr(Chain, "restore", watched)
    for arrays in altered(arrays_of("a.run")):
        store("b.run", arrays)
        statuses.add(execute(["resume", "b.run", "--iter=5", "--waic"]))
    assert statuses == {0, 2}


def test_an_altered_header_gets_a_message_or_runs(capsys):
    pybugs.load("m.bug").sample(20, burnin=20, save="a.run", seed=1)
    arrays, rng, statuses = arrays_of("a.run"), random.Random(1), set()
    header = json.loads(arrays["header"].tobytes())
    changes = [{key: odd} for key in header for odd in ODD]
    changes += [
        {k: part | {key: odd}} for k, part in header.items() if type(part) is dict for key in part for odd in ODD
    ]
    for change in rng.sample(changes, 120):
        store("b.run", arrays | {"header": np.frombuffer(json.dumps(header | change).encode(), np.uint8)})
        statuses.add(execute(["resume", "b.run", "--iter=5"]))
    assert statuses == {0, 2}


def test_an_altered_image_gets_a_message_or_runs(capsys):
    Path("m.bug").write_text(SMOOTH)
    Path("s.txt").write_text(SCRIPT)
    Path("t.txt").write_text("modelInternalize(b.img) modelUpdate(5) samplesStats(*) summaryStats(*) dicStats()")
    assert execute(["script", "s.txt"]) == 0
    whole, statuses = arrays_of("a.img"), set()
    for arrays in altered({name: x for name, x in whole.items() if name.startswith("script")}):
        store("b.img", {name: x for name, x in whole.items() if not name.startswith("script")} | arrays)
        statuses.add(execute(["script", "t.txt"]))
    assert statuses == {0, 2}


def test_an_altered_entry_of_a_journal_is_fitted_again():
    with ThreadPoolExecutor(1) as executor:

        def fit():
            return pybugs.fit_many(SMOOTH, [{"y": [1, 2, 3, 4]}], 50, seed=1, journal="j", executor=executor)

        table = fit().to_csv()
        heading, *lines = Path("j").read_text().splitlines()
        plan, entry = (json.loads(line[9:]) for line in lines)
        changes = [{"figures": [[1]]}, {"figures": 3}, {"nodes": ["a", "b"]}, {"nodes": [1]}, {"notes": 1}, {"key": []}]
        for entries in ([plan, entry | change] for change in changes):
            texts = [json.dumps(x) for x in (7, {}, plan | {"seed": "x"}, plan | {"process": -1}, *entries)]
            Path("j").write_text("\n".join([heading, *(f"{zlib.crc32(x.encode()):08x} {x}" for x in texts), ""]))
            assert (batch := fit()).resumed == 0 and batch.to_csv() == table
