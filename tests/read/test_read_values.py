"""Lists, tables, R's output and Python objects as arrays, and how they merge."""

import numpy as np
import pandas as pd
import pytest
from reading import MODEL, plain, read_text, values_of

from pybugs.errors import BugsWarning, ReadError, Source, UsageError
from pybugs.read import read_values

BY_ROW, BY_COLUMN = [[1, 2, 3], [4, 5, 6]], [[1, 3, 5], [2, 4, 6]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("list(x = structure(.Data = c(1,2,3,4,5,6), .Dim = c(2, 3)))", BY_ROW),
        ("list(x = structure(.Dim = c(2, 3), .Data = 1:6))", BY_ROW),
        ("list(x = structure(.Data = c(1,2,3,4,5,6), .\n Dim = c(2, 3)))", BY_ROW),
        ("d <- list(x = structure(.Data = 1:6, .Dim = c(2, 3)))", BY_ROW),
        ("list(x = structure(c(1,2,3,4,5,6), .Dim = c(2L, 3L)))", BY_COLUMN),
        ("list(x = structure(1:6, dim = 2:3, dimnames = list(NULL, c('a', 'b', 'c'))))", BY_COLUMN),
        ('"x" <-\nstructure(.Data = c(1,2,3,4,5,6), .Dim = as.integer(c(2, 3)))', BY_COLUMN),
        ("`x` <- matrix(1:6, 2)", BY_COLUMN),
        ("x = matrix(1:6, ncol = 3, byrow = TRUE)", BY_ROW),
        ("x <- array(1:6, c(2, 3))", BY_COLUMN),
        ("x[,1] x[,2] x[,3]\n1 2 3\n4 5 6\nEND", BY_ROW),
        ("x[ ,3]\tx[, 1]\n3 1 # first\n\n6 4\nEND\nx[,2]\n2\n5\n", BY_ROW),
        ("x[,1] x[,2]\nx[,3]\n1 2\n3\n4 5\n6\nEND", BY_ROW),
        ("x[,1,2] x[,1,1]\n1 2\nEND", [[[2, 1]]]),
        ("list(x = 2)", 2),
        ("LIST(x = c(2),)", [2]),
        ("list(x = c(1e-3, 1.0E-3, .5, 5., -3L, +1, - 2, TRUE, F))", [0.001, 0.001, 0.5, 5, -3, 1, -2, 1, 0]),
        ("list(x = c(NA, NA_real_, NaN, -Inf, 3:1, NA))", [None, None, None, -np.inf, 3, 2, 1, None]),
        ("list(x = c(\u22121.5, # remark\n \u20132))", [-1.5, -2]),
        ("x <- c(a = 1, b = 2)", [1, 2]),
        ("x <- c(rep(0, 2), rep(1:2, each = 2), rep(7:8, c(1, 2)))", [0, 0, 1, 1, 2, 2, 7, 8, 8]),
        ('x <- structure(c(2L, 1L), levels = c("f", "m"), class = "factor")', [2, 1]),
        ('structure(list(x = c(1, 2)), class = "data.frame", row.names = c(NA, \n-2L))', [1, 2]),
        ('".RNG.name" <- "base::Super-Duper"\n.RNG.seed <- 3\nx <- numeric(0)', []),
    ],
)
def test_forms_of_an_array(text, expected):
    assert values_of(text) == {"x": expected}


def test_long_runs_are_read_exactly():
    numbers = np.random.default_rng(1).normal(size=50_000) * 10.0 ** np.arange(-25, 25).repeat(1000)
    written = list(map(repr, numbers.tolist()))
    for text in (f"list(x = c({', '.join(written)}))", "x[]\n" + "\n".join(written) + "\nEND"):
        np.testing.assert_array_equal(read_values(Source("d", text))["x"].values, numbers)


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("list(h = (1, 2))", "1:10", "h need c( )"),
        ("list(h = 1, 2)", "1:13", "h = c(1, 2, 3)"),
        ("list(h = c(1, 2\n3))", "2:1", "comma is missing"),
        ("list(h = 1 g = 2)", "1:12", "comma is missing"),
        ("list(h = c(1,, 2))", "1:14", "value is missing"),
        ("list(h = c(" + "1, " * 99 + "\n2 3, 4))", "2:3", "comma is missing after 2"),
        ("list(h = c(" + "1, " * 99 + "\n , 4))", "2:2", "value is missing"),
        ("list(h = c(" + "1, " * 99 + "\n1L2, 4))", "2:1", "'1L2' is not a number"),
        ("list(h = c(1, 2,))", "1:16", "value is missing"),
        ("list(h = c(1, na))", "1:15", "NA in capitals"),
        ("list(h = c(1, 2.3.4))", "1:15", "'2.3.4' in h"),
        ("list(h = c(1, 2)", "1:5", "never closed"),
        ("list(h = 1), g = 2)", "1:11", "more values follow"),
        ("list(h[1] = 2)", "1:6", "element by element"),
        ("list(h <- 2)", "1:8", "uses '='"),
        ("list(h = 1, h = 2)", "1:13", "h is 2 at d.txt:1:13, but 1 at d.txt:1:6"),
        ("list(h = structure(.Data = 1:5, .Dim = c(2, 3)))", "1:6", "h has 5 values"),
        ("list(h = structure(.Data = 1:6, .dim = c(2, 3)))", "1:33", "cannot take '.dim'"),
        ("list(h = system('ls'))", "1:10", "system( )"),
        ("h <- c(1, 2) * 10", "1:14", "'*'"),
        ("h <- c(1, 2)\nn <- length(h)", "2:1", "gives n a value"),
        ("n = 2, h = c(1, 2)", "1:1", "outside any list"),
        ("a[] b[]\n1 2\n3\n4 5\n6\nEND", "3:1", "1 values, but the table has 2 columns"),
        ("a[] b[]\n1 2\n3 4,5\nEND", "3:3", "'4,5'"),
        ("list(n = 1)\na[] b\n1 2\nEND", "2:1", "not a row of table headings"),
        ("a[] a[]\n1 2\nEND", "1:5", "two columns"),
        ("a[] b[,0]\n1 2\nEND", "1:5", "count the others from 1"),
        ("just words", "1:1", "no values"),
        ("list(h = 1:1e12)", "1:6", "limit"),
        ("list(h = rep(1:1e4, 1e9))", "1:6", "limit"),
        ("list(h = array(0, c(1e6, 1e6)))", "1:6", "limit"),
        ("h[,999999999]\n1\nEND", "1:1", "limit"),
        ("list(h = " + "c(" * 10**4, "1:208", "100 levels"),
    ],
    ids=lambda value: value[:40],
)
def test_slips_are_named_at_their_place(text, place, words):
    with pytest.raises(ReadError) as caught:
        values_of(text)
    assert str(caught.value).startswith(f"d.txt:{place}: ")
    assert words in str(caught.value)


def test_python_objects_and_their_missing_values():
    given = {
        "scalar": np.int8(3),
        "nested": [[1, None], [True, np.nan]],
        "masked": np.ma.array([1, 2], mask=[False, True]),
        "rows": [np.ma.array([1, 2], mask=[True, False])],
        "series": pd.Series([1, None], dtype="Int64"),
        "flags": pd.Series([True, None], dtype="boolean"),
        "frame": pd.DataFrame({"a": [1, 2], "b": pd.array([3, None], dtype="Int64")}),
    }
    assert plain(read_values(given)) == {
        "scalar": 3,
        "nested": [[1, None], [1, None]],
        "masked": [1, None],
        "rows": [[None, 2]],
        "series": [1, None],
        "flags": [1, None],
        "frame": [[1, 3], [2, None]],
    }


def test_added_data_merge_and_the_users_array_is_untouched():
    mine = np.array([np.nan, 2.0, 3.0])
    frame = pd.DataFrame({"x[,2]": [3, 4], "x[,1]": [1, 2], "town": ["a", "b"]})
    inputs = read_text(MODEL + "list(n = 3, y = c(1, 2))", data=[{"y": mine, "n": [3]}, frame])
    assert plain(inputs.data) == {"n": [3], "y": [1, 2, 3], "x": [[1, 3], [2, 4]]}
    assert np.isnan(mine[0])
    assert mine.flags.writeable


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"y": [1, 5]}, r"y\[2\] is 5 in the values passed in, but 2 at m.bug:5:6"),
        ({"y": [[1, 2]]}, "2 dimensions"),
        ({"n": ["1", "2"]}, "n holds text"),
        ({"n": 1j}, "not a real number"),
        ({"n": [[1], [1, 2]]}, "not a rectangular array"),
    ],
)
def test_data_that_cannot_be_used(data, words):
    with pytest.raises(ReadError, match=words):
        read_text(MODEL + "list(y = c(1, 2))", data=data)


def test_text_is_left_out_with_a_warning_when_no_model_is_known():
    with pytest.warns(BugsWarning, match="town"):
        assert values_of('list(town = c("a", "b"), n = 2)') == {"n": 2}


def test_a_bare_array_is_refused():
    with pytest.raises(UsageError, match="mapping"):
        read_text(MODEL, data=np.ones(3))
