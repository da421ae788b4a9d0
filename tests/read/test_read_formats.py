"""CSV, Excel, JSON and NPZ files of values."""

import numpy as np
import openpyxl
import pytest
from reading import plain, read_text

from pybugs.errors import ReadError

MODEL = "model{ for (i in 1:2) { y[i] ~ dnorm(x[i, 1], 1) } }"
TABLE = {"y": [1.5, None], "x": [[1, -2], [3, 4]]}


def data_in(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    return plain(read_text(MODEL, data=path).data)


@pytest.mark.parametrize(
    "text",
    [
        'y,"x[,1]","x[,2]"\n1.5,1,-2\n,3,4\n',
        "y,x[,1],x[,2]\n1.5,1,-2\nNA,3,4",
        "\ufeffy;x[,1];x[,2]\r\n1,5;1;-2\r\n;3;4\r\n",
        "sep=;\ny;x[,1];x[,2]\n1.5;1;-2\n;3;4\n",
        "y\tx[,1]\tx[,2]\n1,5\t1\t\u22122\n#N/A\t3\t4\n",
        'y,"x[,1]","x[,2]"\n"1,5",1,-2\n.,3,4\n',
        "Trial results;;\nYear;2024;\n\ny;x[,1];x[,2]\n\n1,5;1;-2\n\nNA;3;4\n;;\n",
        "# remark, with a comma\n y , x[,1] , x[,2] ,\n 1.5 , TRUE , -2 ,\n , 3 , 4 ,\n",
        '"","town","y","x[,1]","x[,2]"\n"1","Bath; Avon",1.5,1,-2\n"2","York",NA,3,4\n',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert data_in(tmp_path / "d.csv", text) == TABLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2\n", [1.5, 2]),
        ('y\n1.5\n""\n2\n\n', [1.5, None, 2]),
        ("y;z\n1,250;0,5\n2;1\n", [1.25, 2]),
        ("y,z\n1.250,a\n2,b\n", [1.25, 2]),
    ],
)
def test_decimal_marks_and_single_columns(tmp_path, text, expected):
    assert data_in(tmp_path / "d.csv", text)["y"] == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2\n3,4\n", "1:1: this table has no headings"),
        ("y,z\n", "no rows"),
        ("y,z\n1,2\n3\n", "3:1: this row has 1 cells"),
        ("y,z\n1,5,2\n3,5,4\n", "decimal commas"),
        ("z,y\n1,2\n3,4 kg\n", "3:3: '4 kg' in column y"),
        ("y,z\n1_000,2\n", "'1_000'"),
        ('y,z\n"1,250",2\n', "thousands separator"),
        ("y;z\n1.250;2,5\n", "thousands separator"),
        ("y\n1\n\n2\n", "3:1: this empty row"),
        ("z,y\na,1\nb,2\nTotal,3\n", "4:1: this row looks like a total"),
        ("Y,z\n1,2\n", "'Y' where the model has 'y'"),
        ("y (kg),z\n1,2\n", "nothing would be observed"),
        ("y,y\n1,2\n", "two columns"),
        ('y,z\n1,"2\n3,4\n', "quotation mark"),
        ("w\nten\n", "not a number"),
    ],
)
def test_csv_that_is_faulty_or_ambiguous(tmp_path, text, words):
    with pytest.raises(ReadError, match=words):
        data_in(tmp_path / "d.csv", text)


def test_excel(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "d.xlsx"
    for row in (
        ["Trial results"],
        [],
        ["town", "y", "x[,1]", "x[,2]"],
        ["Bath", 1.5, 1, -2],
        [],
        ["York", None, 3, "4"],
    ):
        book.active.append(row)
    book.create_sheet("Notes").append(["Collected in spring"])
    book.calculation = None
    book.save(path)
    assert data_in(path) == TABLE
    book.active["B6"] = "=B4*2"
    book.save(path)
    with pytest.raises(ReadError, match=r"row 6 .* never calculated"):
        data_in(path)
    with pytest.raises(ReadError, match="cannot be read as an Excel workbook"):
        data_in(path, "y,x")


@pytest.mark.parametrize(
    "text",
    [
        '{"y": [1.5, null], "x": [[1, -2], [3, 4]], "about": {"by": "me"}}',
        '{"y": ["1.5", "NA"], "x": [[true, -2], [3, 4]]}',
        '[{"y": 1.5, "x[,1]": 1, "x[,2]": -2}, {"x[,1]": 3, "x[,2]": 4}]',
    ],
)
def test_json(tmp_path, text):
    assert data_in(tmp_path / "d.json", text) == TABLE


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"y": [1,\n 2,]}', r"d.json:2:\d: this is not valid JSON"),
        ("[1, 2]", "does not give names"),
        ('{"y": 1, "y": 2}', "given twice"),
        ('{"n": 1,\n"x": [[1], [1, 2]]}', "2:1: x is not a rectangular array"),
        ('{"x[,1]": [1, 2], "x[,2]": 3}', "not vectors of one length"),
        ('{"y": {"0": 1}, "x": {"1": 2}}', "different rows"),
        ('{"data": {"y": 1}}', "not a real number"),
        ('{"y": ' + "[" * 10**5, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_faulty_json(tmp_path, text, words):
    with pytest.raises(ReadError, match=words):
        data_in(tmp_path / "d.json", text)


def test_npz_keeps_its_layout_and_refuses_pickles(tmp_path):
    path = tmp_path / "d.npz"
    np.savez(path, y=[1.5, np.nan], x=np.asfortranarray(TABLE["x"]))
    assert data_in(path) == TABLE
    np.savez(path, y=np.array([1, None]))
    with pytest.raises(ReadError, match="Object arrays"):
        data_in(path)
