"""`pybugs batch`: its ways of naming data, its outputs and its exit statuses."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from batch_cases import MODEL

from pybugs.cli import execute


@pytest.fixture
def batch(capsys, monkeypatch):
    monkeypatch.setattr("pybugs.batch.dispatch.local_executor", ThreadPoolExecutor)  # which start sooner
    Path("m.bug").write_text(MODEL + "DATA\nlist(N = 2, prec = 2)")
    Path("sims").mkdir()
    for k in (1, 2, 10):
        Path(f"sims/s{k}.csv").write_text(f"y\n{k}\n{3 * k}\n")
    return lambda line: (execute(f"batch m.bug --iter 2000 --seed 1 {line}".split()), *capsys.readouterr())


def test_files_a_folder_and_a_pattern_give_one_table(batch):
    status, table, err = batch("sims")
    assert (status, err) == (0, "")
    assert [line.split()[0] for line in table.splitlines()] == ["fit", "s1.csv", "s2.csv", "s10.csv"]
    assert batch("sims/*.csv")[1] == batch("sims/s1.csv ./sims/s2.csv sims/s10.csv")[1] == table


def test_an_output_among_the_data_is_not_read_back_and_data_are_not_overwritten(batch):
    for _ in range(2):
        assert batch("sims -o sims/all.csv") == (0, "", "")
        assert pd.read_csv("sims/all.csv")["mean"].tolist() == pytest.approx([1, 2, 10], abs=0.05)
    status, _, err = batch("sims -o sims/s1.csv")
    assert status == 2 and "is read by this run" in err


def test_a_long_table_with_one_bad_cell(batch):
    Path("long.csv").write_text("site;N;y\nOak Hill;2;1,5\n=Elm;1;6\nOak Hill;2;2,5\nAsh;1;oops\n", "utf-8-sig")
    status, _, err = batch("long.csv --by site -o out.json")
    rows = json.loads(Path("out.json").read_text())
    assert status == 2 and "long.csv:5:7:" in err
    assert [row["fit"] for row in rows] == ["Oak Hill", "=Elm", "Ash"]
    assert [row["mean"] for row in rows[:2]] == pytest.approx([1, 2], abs=0.06)
    assert rows[2]["mean"] is None and "'oops'" in rows[2]["error"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent", "no file or folder absent"),
        ("sims --by y", "only one CSV"),
        ("sims/s1.csv --by sim", "no column sim"),
        ("sims --rows N", "split by a column"),
        ("sims --scheduler bogus://127.0.0.1:1", "cannot reach a Dask scheduler"),
    ],
)
def test_bad_input(batch, line, cause):
    if "--scheduler" in line:
        pytest.importorskip("distributed")
    status, out, err = batch(line)
    assert (status, out) == (2, "") and cause in err
