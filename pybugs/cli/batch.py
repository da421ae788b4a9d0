"""`pybugs batch`: fit one model to many data sets, and print one table."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from pybugs.batch.processes import local_executor
from pybugs.cli import console
from pybugs.cli.options import (
    add_model_options,
    add_run_options,
    add_summary_options,
    count,
    run_settings,
    with_table_options,
)
from pybugs.errors import UsageError
from pybugs.system.cores import available_cores
from pybugs.system.extras import need
from pybugs.system.writing import CannotWrite, KeptElsewhere, check_outputs, replacing

if TYPE_CHECKING:
    from pybugs.batch.table import Batch

_FORMS: dict[str, Callable[[Batch], str]] = {
    "table": lambda batch: f"{batch}\n",
    "csv": lambda batch: batch.to_csv(),
    "json": lambda batch: batch.to_json(),
}
MOST_EARLY_WORKERS = 8  # more are started only once there are known to be fits for them


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("datasets", metavar="DATA", nargs="+", help="a file for each fit, a folder, or a pattern")
    add = parser.add_argument_group("the batch").add_argument
    add("--by", metavar="COLUMN", help="DATA is one long CSV file, with a fit for each value of this column")
    add("--rows", metavar="NAME", help="with --by, the model's name for the number of rows in each fit")
    add("--workers", metavar="N", type=count, help="how many fits run at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster whose scheduler is at this address")
    add("--journal", metavar="FILE", help="keep finished fits here (default: in the cache, until the batch ends)")
    add_run_options(parser)
    group = parser.add_argument_group("the results")
    add_summary_options(group)
    group.add_argument("--format", choices=_FORMS, help="default: table, or with -o, CSV unless FILE ends in .json")
    group.add_argument("-o", "--output", metavar="FILE", help="write the table here")


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    distributed = need("distributed", "cluster")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        advice = "Give the address that `dask scheduler` printed, in the form tcp://HOST:PORT."
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}", advice=advice) from None
    with client:
        if not client.nthreads():
            console.say("pybugs: the cluster has no workers yet, so the batch waits for one")
        yield client


def _write(batch: Batch, form: str | None, path: str | None) -> None:
    usual = "table" if path is None else "json" if path.lower().endswith(".json") else "csv"
    text = _FORMS[form or usual](batch)
    if path is None:
        console.show(text)
        return
    try:
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))
    except KeptElsewhere:
        raise
    except CannotWrite:
        console.show(text)  # so that the fits are not lost
        raise


def _is_earlier_table(path: str) -> bool:
    """An earlier batch's output may lie among the data files, and may be written again."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return b"".join(file.read(1000).split()).startswith((b"fit,node,mean,", b"fitnodemean", b'[{"fit":'))


def execute(options: argparse.Namespace) -> int:
    """A few local workers start first, and do their importing while this process does its own."""
    workers = options.workers or available_cores()
    early = options.scheduler is None and workers <= MOST_EARLY_WORKERS
    with local_executor(workers) if early else nullcontext() as local:
        return _execute(options, local)


def _execute(options: argparse.Namespace, local: Any) -> int:
    from pybugs.batch.datasets import data_files
    from pybugs.batch.fitting import fit_many

    shared = [options.file, *options.data, *options.inits]
    spare = [options.journal, options.output if options.output and _is_earlier_table(options.output) else None]
    files = data_files(options.datasets, [*shared, *spare])
    if len(files) == 1 and not os.path.exists(files[0]):
        raise UsageError(f"there is no file or folder {options.datasets[0]}")
    check_outputs([path for path in (options.output, options.journal) if path is not None], [*shared, *files])
    tables, inits = with_table_options(options, [*options.data, *files], options.inits)
    with _cluster(options.scheduler) as client:
        batch = fit_many(
            options.file,
            tables[len(options.data) :],
            data=tables[: len(options.data)],
            inits=inits,
            **run_settings(options),
            **{name: getattr(options, name) for name in ("dialect", "full_conditionals", "pick")},
            **{name: getattr(options, name) for name in ("by", "rows", "seed", "quantiles", "hpd")},
            workers=options.workers,
            executor=client or local,
            journal=options.journal,
        )
        if batch.interrupted:
            return console.INTERRUPTED
        _write(batch, options.format, options.output)
    if batch.resumed:
        console.say(f"{batch.resumed:,} of the {len(batch):,} fits came from the journal.")
    if batch.errors:
        return console.BAD_INPUT
    return console.NOT_CONVERGED if options.iter is None and batch.unconverged else console.DONE
