"""The tutorial's commands and code run as printed, and give its figures."""

import re
import shlex
from pathlib import Path

import pytest

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL)


def test_the_tutorial(pybugs):
    for name, text in zip(("larvae.bug", "three.bug"), blocks("bugs"), strict=True):
        Path(name).write_text(text)
    outcomes = [pybugs(shlex.split(line)[1:]) for line in "".join(blocks("sh")).splitlines()]
    assert [(outcome.status, "warning" in outcome.err) for outcome in outcomes] == [(0, False)] * 10
    _, *rows, note = blocks("text")[0].splitlines()
    assert note in outcomes[1].err
    answers, ours = blocks("text")[1].splitlines(), outcomes[7].out.splitlines()
    for printed, our_row in zip(answers[5:8], ours[5:8], strict=True):
        chances, our_chances = ([float(x) for x in row.split()[-4:]] for row in (printed, our_row))
        assert our_chances == pytest.approx(chances, abs=0.04)
    for printed, our_row in zip(rows + answers[1:3], outcomes[1].out.splitlines()[1:] + ours[1:3], strict=True):
        (name, mean, _, error, *_), (our_name, our_mean, *_) = printed.split(), our_row.split()
        rounding = 1e-3 * abs(float(mean))
        assert (our_name, float(our_mean)) == (name, pytest.approx(float(mean), abs=6 * float(error) + rounding))
    names = {}
    exec(*blocks("python"), names)
    lower, upper = names["replicates"].interval("dead[4]")
    assert lower < 17 < upper
    assert names["gap"].mean() == pytest.approx(float(ours[1].split()[1]), rel=1e-3)
    pictures = "larvae.png", "pairs.png", "ld50.png", "ranks.png", "check.png"
    for written in (*pictures, "larvae.html", "three.html", "larvaeCODAchain2.txt", "ld90.csv"):
        assert Path(written).stat().st_size > 1000
