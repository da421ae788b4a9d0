"""A distribution is what its class says, whatever it is called."""

import ast
from pathlib import Path

import numpy as np
import pytest
from numpy import nan

import pybugs
from pybugs.library import DISTRIBUTIONS

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")
ALSO_WORDS = {"sum", "df"}
LINE = {"adj": [2, 1, 3, 2], "w": [1, 1, 1, 1], "num": [1, 2, 1]}
MODELS = [
    ("dmnorm", "x ~ dnorm(0, 1)  y[1:2] ~ dmnorm(c(x, x), T)", {"y": [1, nan], "T": [[2, 1], [1, 2]]}),
    ("dmulti", "x ~ ddirch(c(1, 1, 1))  y[1:3] ~ dmulti(x, 9)", {"y": [2, nan, nan]}),
    ("dt", "x ~ dt(0, 1, 3)  y ~ dnorm(x, 1)", {"y": 2}),
    ("dnorm", "x ~ dnorm(5, 1) T(0, )  y ~ dnorm(x, 1)", {"y": 2}),
    ("dgamma", "x ~ dgamma(0.001, 0.001)  y ~ dpois(x)", {"y": 2}),
    ("dunif", "x[1] ~ dunif(0, x[2])  x[2] ~ dunif(x[1], 5)  y ~ dnorm(x[1], 1)", {"y": 2}),
    ("dbern", "x ~ dbeta(1, 1)  z ~ dbern(x)  y ~ dbern(0.5 * z)", {"y": 1}),
    ("dinterval", "x ~ dnorm(0, 1)  t ~ dnorm(x, 1)  y ~ dinterval(t, 2)", {"y": 1}),
    ("dsum", "x ~ dnorm(0, 1)  t ~ dnorm(0, 1)  y ~ dsum(x, t)", {"y": 1}),
    ("car.l1", "x[1:3] ~ car.l1(adj, w, num, 1)  y ~ dnorm(x[1], 1)", LINE | {"y": 1}),
]


def test_no_other_folder_names_a_distribution():
    package, names = Path(pybugs.__file__).parent, DISTRIBUTIONS.keys() - ALSO_WORDS
    found = [
        f"{path.relative_to(package)}:{node.lineno}: {node.value}"
        for path in package.rglob("*.py")
        if package / "library" not in path.parents
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert not found, "give the class a trait or a method, and ask that"


@pytest.mark.parametrize(("name", "text", "data"), MODELS, ids=[model[0] for model in MODELS])
def test_a_copy_under_another_name_gives_the_same_draws(name, text, data, monkeypatch):
    copy = type("Copy", (type(DISTRIBUTIONS[name][0]),), {"name": "dcopy", "aliases": ()})
    monkeypatch.setitem(DISTRIBUTIONS, "dcopy", [copy()])
    monitor = ["x"] if name == "dsum" else ["x", "deviance"]
    original, copied = (
        pybugs.loads(f"model {{ {words} }}", data).sample(50, burnin=50, chains=1, monitor=monitor, seed=1)
        for words in (text, text.replace(f"~ {name}(", "~ dcopy("))
    )
    for variable in monitor:
        assert np.array_equal(original[variable], copied[variable])
