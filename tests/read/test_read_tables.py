"""Tables whose headings, rows or numbers are open to doubt, and the options that settle them."""

import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from reading import plain, read_text

import pybugs
from pybugs import DataFile, ReadError, UsageError
from pybugs.cli import execute
from pybugs.read.arrays import R_INTEGER_NA

MODEL = "model{ for (i in 1:length(y)) { y[i] ~ dnorm(b, 1) }  b ~ dnorm(0, 1.0E-8) }"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def y_in(text, name="d.csv", **options):
    Path(name).write_text(text, encoding="utf-8")
    return plain(read_text(MODEL, data=DataFile(name, **options)).data)["y"]


@pytest.mark.parametrize("name", ["d.csv", "d.txt"])
@pytest.mark.parametrize(
    "text",
    [
        "Patient ID,Study site,Treatment arm,y\nP1,north,drug,10\nP2,south,b,NA\nP3,north,none,30\n",
        "Patient ID, y\nSite A, 10\nSite B,\nSite C, 30\n",
        "Effect of b on y\nid,y\na,10\nb,\nc,30\n",
        "Study,Trial A\nid,2019,y\n1,5,10\n2,5,\n3,5,30\n",
        '"Weight\n(kg)",y,notes,notes,dose [1]\n1,10,,,1\n2,,,,1\n3,30,,,1\n',
        "id,y\n#1,10\n#2,NA\n#3,30\n",
        "id,y\nA,10\n#b,\nC,30\n",
        "id,y\n# 1,10\n# 2,\n# 3,30\n",
        "#,y\n1,10\n# checked, twice\n2,\n3,30\n",
        "id,y\na,10\n,\nb,\nc,30\n,\n",
        "# id,y\nid,y\na,10\nb,\nc,30\n",
        "state,y\nAL,10\nCA,\nSD,30\n",
        "smokes,y\nN,10\nyes,\nN,30\n",
        "operation,y\nTotal hip,10\nPartial hip,\nTotal knee,30\n",
        "name,y\nMax,10\nRex,\nBella,30\n",
        "dose,y\n5%,10\n10%,\n25%,30\n",
        "Group b\ty\nSite A\t10\nSite B\t\nSite C\t30\n",
        "  x     y\n  1    10\n  1    NA\n  1\t30\nEND\n",
        "y b\tz\n10 1\t1\nNA 1\t1\n30 1\t1\n",
        "x\ty\t\n1\t10\t\n1\tNA\t\n1\t30\t\n",
        '"x" "y"\n"r \\"1\\"" 1 10\n"r2" 1 NA\n"r3" 1 30\n',
        "y\n1 10\n2 NA\n3 30\n",
        '"y"\n"1",10\n"2",NA\n"3",30\n',
    ],
)
def test_tables_that_leave_no_doubt(text, name):
    assert y_in(text, name) == [10, None, 30]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("id,y\na,10\nb,25\nc,30\nMean,21.7\nSD,10.4\nn,3\n", [5, 6, 7]),
        ("id,y\na,10\nb,25\nc,30\nTotal (n=3),65\n", [5]),
        ("id,y\nTOTAL:,65\na,10\nb,25\nc,30\n", [2]),
        ("id,y\na,10\nb,25\nSub-total,35\nc,30\nSub-total,30\n", [4, 6]),
        ("id,y\na,10\nb,25\nNorth total,35\nc,30\n", [4]),
        ("id,y\na,10\nb,25\n,35\nc,30\n,65\n", [4, 6]),
        ("id,y\na,10\nb,25\nc,30\n,\n,21.67\n", [6]),
        ("y,id\n10,1\n25,2\n30,3\n65,Summe\n", [5]),
        ("id,y\n1,10\n2,25\n3,30\nYhteensä,65\n", [5]),
        ("id,y\na,10\nb,25\nc,30\nAll sites,22\n", [5]),
        ("id,y\na,10\nb,25\nc,30\nSource: the clinic,\n", [5]),
        ("y,z\n10,1\n25,1\n30,1\n65,3\n", [5]),
        ("y,z\n10,1\n25,1\n30,1\n21.67,1\n", [5]),
        ("y,z\n10,1\n,\n25,1\n30,1\n", [3]),
        ("y\n10\n25\n\n30\n", [4]),
        ("y\n10\n25\n  \n30\n", [4]),
        ("id,y\n1,10\n#2,99\n3,25\n4,30\n", [3]),
    ],
)
def test_doubtful_rows_are_refused_until_they_are_skipped_or_kept(text, lines):
    with pytest.raises(ReadError, match=re.escape(f"skip_rows={lines}")) as caught:
        y_in(text)
    assert caught.value.place.line == lines[0]
    assert y_in(text, skip_rows=lines) == [10, 25, 30]
    assert len(y_in(text, keep_rows=lines)) == 3 + len(lines)


@pytest.mark.parametrize(
    "text",
    [
        "y,z\n1,1\n2,1\n1,1\n4,1\n",
        "y,b\n10,1\n20,5\n30,2\n60,3\n",
        "id,y\n1,10\n2,20\n3,30\n4,60\n",
        "id,y\nP1,10\nP2,20\nP3,30\nP4,60\n",
        "y,comment\n1,\nNA,lost: broken tube\n3,\n4,all fine\n",
        "rating,y\naverage,1\ngood,2\npoor,3\naverage,7\n",
        "town,y\nBath,1\nYork,1\n,1\nHull,0\n",
    ],
)
def test_observations_that_resemble_summaries_by_chance(text):
    assert len(y_in(text)) == 4


def test_ordinary_tables_are_seldom_doubted():
    generator = np.random.default_rng(1)
    labels = ["Total hip", "Total knee", "average", "good", "N", "SD", "", "north", "south", "east", "west"]
    for rate in np.tile([0.5, 3, 40], 30):
        rows = zip([*generator.choice(labels, 80), "west"], generator.poisson(rate, 81), strict=True)
        assert len(y_in("kind,y\n" + "".join(f"{label},{count}\n" for label, count in rows))) == 81


@pytest.mark.parametrize("text", ["y;x\n1.200;1\n", "y\tx\n1.200\t1\n600\t1\n", "y;x\n1.200;0,5\n", "y\n1.200\n"])
def test_a_point_that_may_group_thousands(text):
    if ";" in text or "\t" in text:
        with pytest.raises(ReadError, match=r"d.csv:2:1: .*\n.*\n.*\n.*--decimal d.csv:point"):
            y_in(text)
    else:
        assert y_in(text) == [1.2]
    assert (y_in(text, decimal=".")[0], y_in(text, decimal=",")[0]) == (1.2, 1200)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y;x\n1 250;1\n2\u202f000,5;1\n", [1250, 2000.5]),
        ("y;x\n1.250;1\n0.125;1\n", [1.25, 0.125]),
        ("y\tx\n1.250\t1\n2.375\t1\n", [1.25, 2.375]),
        ("y;x\n1.250;1\n1.234,5;1\n", [1250, 1234.5]),
        ('y,x\n"1,250",1\n"1,234,567",1\n', [1250, 1234567]),
    ],
)
def test_marks_that_other_cells_explain(text, expected):
    assert y_in(text) == expected


@pytest.mark.parametrize(("cell", "given", "advised"), [("1.5", ",", "point"), ("1,5", ".", "comma")])
def test_a_mark_that_contradicts_the_option_is_named(cell, given, advised):
    with pytest.raises(ReadError, match=rf"(?s)'{cell}' in column y does not have.*--decimal d.csv:{advised}"):
        y_in(f"y;x\n{cell};1\n", decimal=given)


@pytest.mark.parametrize("text", ["b,z\n1,2\n\nid,y,z\n1,10,1\n", "5,6\n\n\nid,y\n1,10\n"])
def test_data_above_the_headings_are_not_dropped(text):
    with pytest.raises(ReadError, match=r"--header-row d.csv:[14]|cells"):
        y_in(text)
    assert y_in(text, header_row=4) == [10]


def test_a_plain_table_beside_a_list_is_not_taken_for_prose():
    with pytest.raises(ReadError, match=r"d.txt:2:1: this table cannot share"):
        y_in("list(n = 2)\nid y\na 10\nb 20\n", "d.txt")


def test_a_workbook_passes_over_sheets_that_the_model_does_not_use():
    book = openpyxl.Workbook()
    for row in (["Summary"], ["rows", 2]):
        book.active.append(row)
    sheet = book.create_sheet("Data")
    for row in (["id", "y"], ["a", 1.25], ["b", 600], ["Total", 601.25]):
        sheet.append(row)
    book.save("d.xlsx")
    with pytest.raises(ReadError, match=r"--skip-rows d\.xlsx:4"):
        read_text(MODEL, data="d.xlsx")
    assert plain(read_text(MODEL, data=DataFile("d.xlsx", skip_rows=4)).data) == {"y": [1.25, 600]}


def test_a_misspelt_heading_on_another_sheet_is_noticed():
    book = openpyxl.Workbook()
    for sheet, heading in ((book.active, "x"), (book.create_sheet(), "Y")):
        sheet.append([heading])
        sheet.append([1])
    book.save("d.xlsx")
    with pytest.raises(ReadError, match="'Y' where the model has 'y'"):
        read_text("model{ y ~ dnorm(x, 1) }", data="d.xlsx")


def test_a_space_in_a_single_column_is_never_a_thousands_separator():
    assert y_in("y\n1 250\n2 300\n") == [250, 300]
    for text in ("y\n3 250\n7 300\n", "y\n1 250\n7 300\n"):
        with pytest.raises(ReadError):
            y_in(text)


def test_columns_that_the_model_does_not_use_cannot_clash():
    Path("a.csv").write_text("id,y\n1,5\n")
    Path("b.csv").write_text("id,b\n7,5\n")
    assert plain(read_text(MODEL, data=["a.csv", "b.csv"]).data)["y"] == [5]


@pytest.mark.parametrize("text", ["i,weight\n1,10\n", "list(weight = 3)", ""])
def test_a_file_that_leaves_nothing_observed_is_refused(text):
    Path("d.txt").write_text(text)
    prior = "model{ for (i in 1:1) { y[i] ~ dnorm(b, 1) }  b ~ dnorm(0, 1) }"
    with pytest.raises(ReadError, match=r"uses nothing in d\.txt, and no node is observed"):
        read_text(prior, data="d.txt")
    assert "y" in read_text(prior, data=["d.txt", {"y": 1}]).data


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.csv", "y,x\n1,1\n-2147483648,1\n"),
        ("d.csv", "y\n1\n-2147483648\n"),
        ("d.txt", "y[]\n1\n-2147483648\nEND"),
        ("d.txt", "list(y = c(1, -2.147483648E+09))"),
        ("d.R", "y <- c(1L, -2147483648)"),
        ("d.json", '{"y": [1, -2147483648]}'),
    ],
)
def test_the_integer_na_of_r_is_missing_in_files(name, text):
    assert y_in(text, name) == [1, None]


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.float32, float, object])
def test_the_integer_na_of_r_is_missing_in_arrays(kind):
    given = {"y": np.array([1, R_INTEGER_NA]).astype(kind)}
    inputs = read_text(MODEL, data=given, inits=given)
    assert plain(inputs.data) == plain(inputs.inits[0]) == {"y": [1, None]}


def test_a_model_does_not_follow_changes_to_the_callers_arrays():
    import pandas as pd

    y, b, frame = np.full(2, 5.0), np.array(1.0), pd.DataFrame({"z": [3.0, 4.0]})
    inputs = read_text(MODEL, data=[{"y": y[:]}, frame], inits={"b": b})
    y -= 5
    b -= 1
    frame.iloc[0, 0] = 0
    assert plain(inputs.data | inputs.inits[0]) == {"y": [5, 5], "z": [3, 4], "b": 1}


@pytest.mark.parametrize("options", [{"decimal": ";"}, {"skip_rows": [0]}, {"keep_rows": [1.5]}, {"header_row": "x"}])
def test_options_that_make_no_sense(options):
    with pytest.raises(UsageError):
        DataFile("d.csv", **options)


def test_the_option_that_a_message_names_works_on_the_command_line(capsys):
    Path("m.bug").write_text(MODEL)
    Path("my data.csv").write_text("id,y\na,10\nb,30\nTotal,40\n")
    words = ["run", "m.bug", "--data", "my data.csv", "--iter", "2000", "--format", "csv", "--seed", "1"]
    assert execute(words) == 2
    execute(words + shlex.split(re.search(r"--skip-rows .*?(?= \()", capsys.readouterr().err)[0]))
    assert float(capsys.readouterr().out.splitlines()[1].split(",")[1]) == pytest.approx(20, abs=0.1)
    assert execute([*words, "--skip-rows", "other.csv:4"]) == 2
    assert "names other.csv" in capsys.readouterr().err


def test_options_reach_every_data_set_of_a_batch():
    from concurrent.futures import ThreadPoolExecutor

    Path("sims").mkdir()
    Path("sims/1.csv").write_text("id;y\na;1.000\nb;3.000\nTotal;4.000\n")
    Path("sims/2.csv").write_text("id;y\na;5.000\nTotal;5.000\n")
    Path("long.txt").write_text("fit;y\n1;1.000\n1;3.000\n2;5.000\nTotal;9.000\n")
    for path, by in (("sims", None), ("long.txt", "fit")):
        sets = DataFile(path, decimal=",", skip_rows="Total")
        with ThreadPoolExecutor(1) as threads:
            batch = pybugs.fit_many(MODEL, sets, 2000, by=by, seed=1, executor=threads, journal=False)
        assert batch.to_pandas()["mean"].tolist() == pytest.approx([2000, 5000], abs=0.3)
