"""The wall time and peak memory of a whole process."""

import contextlib
import multiprocessing
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.harness import HERE, Failed, Result
from pybugs.errors import BugsError

POLL_SECONDS = 0.01


class Finished(NamedTuple):
    output: str
    seconds: float
    megabytes: float


def _peak_megabytes(process: subprocess.Popen) -> float:
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)]))
        time.sleep(POLL_SECONDS)
    return peak / 1e6


def execute(
    command: Sequence[object],
    memory: bool = False,
    environment: Mapping[str, str] | None = None,
    folder: Path = HERE.parent,
    patience: float | None = None,
) -> Finished:
    """Run a command to its end. Watching its resident `memory` blurs the wall time by `POLL_SECONDS`."""
    variables = {**os.environ, **(environment or {})}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        began = time.perf_counter()
        words = [str(word) for word in command]
        with subprocess.Popen(words, stdout=output, stderr=messages, env=variables, cwd=folder) as process:
            megabytes = _peak_megabytes(process) if memory else float("nan")
            try:
                process.wait(patience)
            except subprocess.TimeoutExpired:
                process.kill()
                raise Failed(f"{words[0]} was stopped after {patience} s") from None
        seconds = time.perf_counter() - began
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            raise Failed(f"{words[0]} failed: {messages.read().strip()[-600:]}")
        return Finished(output.read(), seconds, megabytes)


def _answer(pipe: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    warnings.simplefilter("ignore")
    try:
        pipe.send(function(*arguments))
    except (Failed, BugsError) as error:
        pipe.send(Failed(str(error)))


def call_apart(cpu_seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function in a new process, so that a crash or a run past `cpu_seconds` fails this call alone."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(theirs, function, arguments))
    process.start()
    theirs.close()
    try:
        while not ours.poll(0.2):
            if sum(psutil.Process(process.pid).cpu_times()[:2]) > cpu_seconds:
                raise Failed(f"stopped after {cpu_seconds:g} CPU seconds")
        answer = ours.recv()
    except EOFError:
        process.join()
        raise Failed(f"crashed, with exit status {process.exitcode}") from None
    finally:
        process.kill()
        process.join()
    if isinstance(answer, Failed):
        raise answer
    return answer


def rscript(script: str, *words: object) -> list[object]:
    """The command for one of the R scripts in this folder."""
    return ["Rscript", HERE / script, *words]
