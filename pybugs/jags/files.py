"""The files that JAGS writes: R dumps, and CODA files with their tables of means."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pybugs.jags.monitors import AnyMonitor, NodeMonitor
from pybugs.results.coda import coda_paths, write_coda
from pybugs.system.writing import check_outputs, write_files


def _number(x: float) -> str:
    return "NA" if math.isnan(x) else repr(x).removesuffix(".0").replace("inf", "Inf")


def dump(values: Mapping[str, Any]) -> str:
    """At full precision."""
    lines = []
    for name, value in values.items():
        if isinstance(value, str):
            lines.append(f'`{name}` <- "{value}"\n')
            continue
        text = ",".join(map(_number, np.ravel(value, order="F").tolist()))
        text = f"c({text})" if np.ndim(value) else text
        if np.ndim(value) > 1:
            text = f"structure({text}, .Dim = c({','.join(f'{size}L' for size in value.shape)}))"
        lines.append(f"`{name}` <- \n{text}\n")
    return "".join(lines)


def write_texts(texts: Mapping[str, str], inputs: Iterable[str]) -> None:
    check_outputs(texts, inputs)
    write_files({path: [text.encode()] for path, text in texts.items()})


def _rows(labels: Iterable[Any], values: np.ndarray) -> str:
    return "".join(f"{label} {_number(x)}\n" for label, x in zip(labels, values.tolist(), strict=True))


def write_monitors(monitors: Sequence[AnyMonitor], stem: str, inputs: Sequence[str]) -> None:
    """Traces go to STEMindex.txt and STEMchain1.txt, and means to STEMtable1.txt. Pooled chains are number 0."""
    traces, texts = [], dict[str, str]()

    def add(name: str, rows: str) -> None:
        texts[f"{stem}{name}.txt"] = texts.get(f"{stem}{name}.txt", "") + rows

    for monitor in monitors:
        if isinstance(monitor, NodeMonitor) and monitor.kind == "trace":
            traces.append(monitor.draws())
        elif isinstance(monitor, NodeMonitor):
            for chain, values in enumerate(monitor.values.T, 1):
                add(f"table{chain}", _rows(monitor.defined_names, values))
        elif monitor.kind == "trace":  # only pD has one
            add("index0", f"{monitor.text} 1 {monitor.count}\n")
            add("chain0", _rows(range(monitor.first, monitor.due, monitor.thin), monitor.values))
        else:
            add("table0", _rows(monitor.names, monitor.values))
    if traces:
        check_outputs(coda_paths(stem, traces[0].chains, "jags"), inputs)
        write_coda(traces, stem, "jags")
    if texts:
        write_texts(texts, inputs)
