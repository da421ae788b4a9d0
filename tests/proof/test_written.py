"""The models of written.toml against the oracle."""

import tomllib
from pathlib import Path

import pytest

from .judge import judge
from .sketch import sketched

MODELS = tomllib.loads(Path(__file__).with_name("written.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", MODELS)
def test_a_written_model_is_sampled_rightly(name):
    entry = MODELS[name]
    sketch = sketched(entry["model"], entry.get("shown", ()), entry.get("sampler"), **entry.get("data", {}))
    verdict = judge(sketch, entry.get("lowered", ()))
    assert verdict.outcome == "right", f"{verdict.outcome}: {verdict.detail}"
