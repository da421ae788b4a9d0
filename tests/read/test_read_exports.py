"""What R, pandas and NumPy write by default. R's files are in from_r/, with the script that wrote them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import plain, read_text

from pybugs import DataFile, ReadError

FROM_R = Path(__file__).with_name("from_r")
MODEL = "model{ for (i in 1:3) { y[i] ~ dnorm(mu + x[i, 1], k[i]) }  mu ~ dnorm(0, 1) }"
COLUMNS = {"y": [10.5, None, 30], "k": [1, None, 3]}
MATRIX = [[6, 3], [5, 2], [4, 1]]
FRAME = pd.DataFrame({"id": ["a b", "c", "d"], **COLUMNS}, index=[7, 2, 5])


def data_in(path):
    return {name: x for name, x in plain(read_text(MODEL, data=path).data).items() if name in ("y", "k", "x", "mu")}


@pytest.mark.parametrize("path", [*sorted(FROM_R.glob("frame*")), FROM_R / "workspace.RData"], ids=lambda x: x.name)
def test_a_data_frame_from_r(path):
    assert data_in(path) == COLUMNS | {"x": MATRIX}


@pytest.mark.parametrize("path", [*sorted(FROM_R.glob("inits*")), FROM_R / "workspace.RData"], ids=lambda x: x.name)
def test_several_chains_from_r(path):
    chains = read_text(MODEL, inits=[path, {"mu": 3}]).inits
    assert list(map(plain, chains)) == [{"mu": 1}, {"mu": 2}, {"mu": 3}]


@pytest.mark.parametrize(
    ("name", "expected"), [("x.txt", MATRIX), ("x.rds", MATRIX), ("y.csv", COLUMNS["y"]), ("k.rds", [5, 4, 3, 2, 1])]
)
def test_an_array_from_r_takes_the_name_of_its_file(name, expected):
    model = MODEL.replace("x[i, 1]", "0") if name == "y.csv" else MODEL  # R heads a vector x
    assert plain(read_text(model, data=FROM_R / name).data) == {name[0]: expected}


def test_true_values_saved_beside_the_data_are_not_observed():
    with pytest.raises(ReadError, match="mu is inside the list truth"):
        data_in(FROM_R / "truth.RData")


def test_two_data_frames_are_not_blended(tmp_path):
    frame = "structure(list(y = c({})), class = 'data.frame', row.names = 1:2)"
    (tmp_path / "d.R").write_text(f"a <- {frame.format('1, NA')}\nb <- {frame.format('1, 2')}\n")
    with pytest.raises(ReadError, match="y is given in a and in b"):
        data_in(tmp_path / "d.R")


def test_r_files_that_are_damaged_or_too_large(tmp_path):
    path = tmp_path / "d.rds"
    for content in ((FROM_R / "frame.rds").read_bytes()[:-20], b"y,x\n1,2\n", b""):
        path.write_bytes(content)
        with pytest.raises(ReadError, match="cannot be read as R's objects"):
            data_in(path)
    five, many = (np.array(length, ">f8").tobytes() for length in (5, 1e9))
    path.write_bytes(gzip.decompress((FROM_R / "k.rds").read_bytes()).replace(five, many))
    with pytest.raises(ReadError, match="limit"):
        data_in(path)


WRITERS = {
    "d.csv": FRAME.to_csv,
    "tabs.txt": lambda path: FRAME.to_csv(path, sep="\t"),
    "spaces.txt": lambda path: FRAME.to_csv(path, sep=" "),
    "printed.txt": FRAME[["y", "k"]].to_string,
    "d.xlsx": FRAME.to_excel,
    "d.json": FRAME.to_json,
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    **{f"{x}.json": lambda path, x=x: FRAME.to_json(path, orient=x) for x in ("index", "records", "split", "table")},
    "saved.txt": lambda path: np.savetxt(path, FRAME[["y", "k"]], header="y k"),
    "saved.csv": lambda path: np.savetxt(path, FRAME[["y", "k"]], header="y,k", delimiter=","),
    "d.npy": lambda path: np.save(path, FRAME[["y", "k"]].to_records()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_from_pandas_or_numpy(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert data_in(tmp_path / name) == COLUMNS


@pytest.mark.parametrize(
    ("ending", "write"),
    [
        (".txt", np.savetxt),
        (".npy", np.save),
        (".npz", np.savez),
        (".csv", lambda path, array: pd.DataFrame(array).to_csv(path)),
        (".json", lambda path, x: pd.Series(x).to_json(path) if x.ndim == 1 else path.write_text(str(x.tolist()))),
    ],
)
@pytest.mark.parametrize("values", [MATRIX, [0, 1.5, 2]])
def test_an_array_with_no_name(tmp_path, ending, write, values):
    named, other = tmp_path / f"x{ending}", tmp_path / f"other{ending}"
    for path in (named, other):
        write(path, np.array(values))
    assert data_in(named) == data_in(DataFile(other, array="x")) == {"x": values}
    with pytest.raises(ReadError, match="--array"):
        data_in(other)


def test_the_numbered_headings_of_pandas_are_not_a_row(tmp_path):
    pd.DataFrame(MATRIX).to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(ReadError, match="headings that pandas writes"):
        data_in(tmp_path / "x.csv")
    assert data_in(DataFile(tmp_path / "x.csv", skip_rows=1)) == {"x": MATRIX}


def test_json_rows_that_were_sorted_as_text_and_chains(tmp_path):
    path = tmp_path / "d.json"
    path.write_text(json.dumps({"y": {str(k): k for k in range(12)}}, sort_keys=True))
    assert data_in(path) == {"y": list(range(12))}
    path.write_text('[{"mu": 1}, {"mu": 2}]')
    assert list(map(plain, read_text(MODEL, inits=path).inits)) == [{"mu": 1}, {"mu": 2}]
