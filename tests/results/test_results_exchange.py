"""CODA files, pandas and ArviZ."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pybugs
from pybugs.errors import BugsWarning, UsageError
from pybugs.results.table import format_number
from pybugs.system.writing import write_files


def written(draws, folder, **options):
    return Path(draws.write_coda(folder / "x", **options)[1]).read_text().split()[1::2]


def test_every_double_reads_back(rng, scalars, tmp_path):
    edges = np.array([float(f"1e{k}") for k in range(-323, 309)] + [2.0**k for k in range(-1074, 1024)])
    patterns = rng.integers(0, 0x7FF0 << 48, 200_000).view(float)
    short = rng.integers(-(10**6), 10**6, 20_000) / 10.0 ** rng.integers(0, 9, 20_000)
    special = [0, np.nan, np.inf, -np.inf, np.finfo(float).max]
    x = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf), patterns, short, special])
    assert_array_equal([float(text) for text in written(scalars(x=x[None]), tmp_path)], x)
    assert written(scalars(x=[[0.1, 3, -2.5e-7]]), tmp_path) == ["0.1", "3.0", "-2.5E-7"]


def test_openbugs_form(rng, scalars, draws, tmp_path):
    x = np.concatenate([rng.normal(size=5000) * 10.0 ** rng.integers(-8, 8, 5000), np.arange(0, 20_000, 5)])
    assert written(scalars(x=x[None]), tmp_path, form="openbugs") == [format_number(value) for value in x]
    index, chain, _ = map(Path, draws.write_coda(f"{tmp_path}/", "openbugs"))
    assert index.name == "CODAindex.txt" and index.read_bytes().startswith(b"mu\t1\t503\r\nb[1,1]\t504\t1006\r\n")
    assert chain.read_bytes().split(b"\r\n")[1] == f"1003\t{format_number(draws['mu'][0, 1])}".encode()


def test_a_failure_leaves_the_old_files(tmp_path, draws):
    def full_disk():
        yield b"half"
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_text("old")
    with pytest.raises(UsageError, match="No space"):
        write_files({str(tmp_path / "a"): [b"new"], str(tmp_path / "b"): full_disk()})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(UsageError, match="folder does not exist"):
        draws.write_coda(tmp_path / "absent" / "x")


def test_a_stale_chain_is_named(draws, tmp_path):
    (tmp_path / "xCODAchain3.txt").touch()
    with pytest.warns(BugsWarning, match="chain3"):
        draws.write_coda(tmp_path / "x")


@pytest.mark.parametrize("form", ["full", "openbugs"])
def test_r_reads_the_files(draws, tmp_path, form):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(coda)"], capture_output=True).returncode
    ):
        pytest.skip("needs R with coda")
    draws.write_coda(tmp_path / "x", form)
    code = (
        "x <- coda::read.openbugs('x', quiet=TRUE); cat(start(x), coda::thin(x), sprintf('%.17g', x[[2]][,'b[1,2]']))"
    )
    output = subprocess.check_output(["Rscript", "-e", code], cwd=tmp_path, text=True)
    assert_allclose(np.array(output.split(), float), [1001, 2, *draws["b[1,2]"][1]], 1e-15 if form == "full" else 5e-4)


def test_pandas(draws):
    assert draws.to_pandas().loc[(2, 1003), "b[1,2]"] == draws["b[1,2]"][1, 1]


def test_arviz(draws):
    arviz = pytest.importorskip("arviz")
    data = draws.to_arviz({"y": -(draws["b"] ** 2) / 9}, {"y": np.eye(2)}, dims={"a": ["arm"]}, prior=draws)
    assert_array_equal(data.posterior["a"].sel(arm=3), draws["a[3]"])
    assert list(data.log_likelihood["y_element"].values) == ["y[1,1]", "y[1,2]", "y[2,2]"]
    assert data.observed_data["y"].shape == (2, 2) and "mu" in data.prior
    assert np.isfinite(arviz.loo(data, pointwise=True, reff=1.0).pareto_k).all()


@pytest.mark.filterwarnings("ignore")
def test_arviz_pairs_up_data_with_gaps_and_gets_whole_counts():
    arviz = pytest.importorskip("arviz")
    text = """model {
      for (i in 1:2) { for (j in 1:3) { y[i, j] ~ dpois(rate) }  x[i] ~ dnorm(rate, 1) }
      rate ~ dgamma(1, 1)
    }"""
    samples = pybugs.loads(text, {"y": [[1, 4, np.nan], [2, 3, 0]], "x": [2, 3]}).sample(500, chains=2, seed=1)
    data = samples.to_arviz(posterior_predictive=samples.predictive())
    for group in (data.observed_data, data.log_likelihood, data.posterior_predictive):
        assert list(group["y_element"].values) == ["y[1,1]", "y[1,2]", "y[2,1]", "y[2,2]", "y[2,3]"]
    assert data.observed_data["y"].values.tolist() == [1, 4, 2, 3, 0]
    assert [data.posterior_predictive[name].dtype.kind for name in "yx"] == ["i", "f"]
    pit = arviz.loo_pit(data, y="y") if arviz.__version__.startswith("0.") else arviz.loo_pit(data)["y"]
    assert ((pit >= 0) & (pit <= 1)).all()
