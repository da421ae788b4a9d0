"""Replacing files: their permissions, and Windows's refusal to move one that another program has open."""

import os
import stat
from pathlib import Path

import pytest

from pybugs import load
from pybugs.system.writing import KeptElsewhere

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.ConvergenceWarning")
RUN = "run model.bug --iter 100 --chains 3"


@pytest.fixture
def hold(monkeypatch):
    """Opens a file. Other systems are made to act as Windows then does."""
    held, replace = {}, os.replace

    def refusing(source, target):
        if any(Path(path).name in held for path in (source, target)):
            raise PermissionError(13, "The file is in use", os.fspath(source))
        replace(source, target)

    if os.name != "nt":
        monkeypatch.setattr(os, "replace", refusing)
    yield lambda name: held.update({name: Path(name).open()})  # noqa: SIM115
    for file in held.values():
        file.close()


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(("options", "name"), [("--coda x", "xCODAchain2.txt"), ("--save a.run", "a.run")])
def test_a_held_file_is_found_before_sampling(pybugs, hold, options, name):
    assert pybugs(f"{RUN} --seed 1 {options}").status == 0
    before = files()
    hold(name)
    status, out, err = pybugs(f"{RUN} --seed 2 {options}")
    assert (status, out) == (2, "") and f"{name}, which may be open in another program" in err
    assert files() == before


def test_chains_of_two_runs_never_lie_side_by_side(folder, hold):
    first, second = (load("model.bug").sample(100, chains=3, seed=seed) for seed in (1, 2))
    first.write_coda("x")
    second.write_coda("y")
    before = files()
    hold("xCODAchain2.txt")
    with pytest.raises(KeptElsewhere, match="new-1-xCODA"):
        second.write_coda("x")
    assert files() == before | {f"new-1-x{name[1:]}": text for name, text in before.items() if name[0] == "y"}


def test_a_later_chains_file_does_not_replace_the_data(pybugs):
    Path("xCODAchain3.txt").write_text("list(unused = 1)")
    assert "is read by this run" in pybugs(f"{RUN} --data xCODAchain3.txt --coda x").err


@pytest.mark.skipif(os.name != "posix", reason="sets permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_replacing_a_file_keeps_its_permissions(pybugs, mode):
    pybugs(f"{RUN} --coda x --save a.run")
    for path in Path().iterdir():
        path.chmod(mode)
    assert pybugs("resume a.run --iter 10 --coda x").status == 0
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()} == {mode}
