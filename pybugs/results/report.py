"""One self-contained HTML page about a run."""

import base64
import os
import platform
from collections.abc import Collection, Iterator, Mapping, Sequence
from html import escape
from importlib import metadata
from typing import Any

from pybugs.errors import UsageError
from pybugs.read.syntax import Program
from pybugs.results.canvas import render
from pybugs.results.diagram import draw_graph
from pybugs.results.draws import Draws
from pybugs.results.plots import CAPACITY, plot, representatives
from pybugs.results.problems import Problem, diagnose
from pybugs.results.ranks import Ranks
from pybugs.results.summary import Summary
from pybugs.results.table import Table
from pybugs.system import FilePath
from pybugs.system.extras import need
from pybugs.system.writing import write_files
from pybugs.version import __version__

MOST_PICTURED, MOST_TROUBLED, MOST_CATERPILLARS, MOST_PAIRED = 16, 8, 8, 5
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #22303c; background: white; max-width: 72rem; margin: auto;
  padding: 1rem 1.5rem 3rem }
h1 { margin-bottom: .2rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dbe0 }
nav a { margin-right: 1rem; color: #2b6ca3; display: inline-block }
.scroll { max-height: 34rem; overflow: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; white-space: nowrap }
th:first-child { text-align: left }
thead th { position: sticky; top: 0; background: #e3ebf2 }
tbody tr:nth-child(even) { background: #f5f7f9 }
.sound, .problem { padding: .6rem 1rem; border-left: 4px solid #2e7d4f; background: #edf7f0 }
.problem { border-color: #b3471d; background: #fdf1ea }
img { max-width: 100% }
pre { background: #f5f7f9; padding: 1rem; overflow: auto; tab-size: 4 }
dl { display: grid; grid-template-columns: max-content auto; gap: .1rem 1.5rem }
dd { margin: 0; overflow-wrap: anywhere }
@media print { .scroll { max-height: none } nav { display: none } }
"""


def _image(figure: Any, description: str, form: str = "png") -> str:
    kind = "svg+xml" if form == "svg" else form
    content = base64.b64encode(render(figure, form)).decode()
    return f'<div><img alt="{escape(description)}" src="data:image/{kind};base64,{content}"></div>'


def _verdict(problems: Sequence[Problem]) -> str:
    boxes = [
        f'<p class="problem"><b>{escape(p.cause[:1].upper() + p.cause[1:])}.</b><br>{escape(p.advice)}</p>'
        for p in problems
    ]
    return (
        "".join(boxes) or '<p class="sound">The checks of convergence and effective sample size found no problem.</p>'
    )


def _table(table: Table) -> tuple[str, str]:
    """The section that it belongs in, and its HTML."""
    body = f'<div class="scroll">{table._repr_html_()}</div>'
    if isinstance(table, Ranks):
        body += _image(table.plot(detached=True), "The probability of each rank")
    subheading = f"<h3>{escape(table.title)}</h3>" if table.section else ""
    return table.section or table.title or "Tables", subheading + body


def _pictures(draws: Draws, problems: Sequence[Problem]) -> Iterator[tuple[str, str]]:
    troubled = [node for problem in problems for node in problem.nodes if node in draws][:MOST_TROUBLED]
    others = [draws.names[row] for row in representatives(draws, MOST_PICTURED - len(troubled))]
    nodes = list(dict.fromkeys(troubled + others)) if len(draws.names) > MOST_PICTURED else list(draws.names)
    choice = "the worst of those with problems, then " if troubled else ""
    note = f"<p>{len(nodes)} of {len(draws.names)} nodes: {choice}the first few of each variable.</p>"
    overview = _image(plot(draws, "overview", nodes, detached=True), "Trace, density and autocorrelation of each node")
    yield "Chains", (note if len(nodes) < len(draws.names) else "") + overview
    arrays = [variable for variable in draws if 2 < len(draws.rows(variable)) <= CAPACITY["caterpillar"][1]]
    if arrays:
        note = f"<p>The first {MOST_CATERPILLARS} of {len(arrays)} arrays.</p>" * (len(arrays) > MOST_CATERPILLARS)
        figures = ((plot(draws, "caterpillar", name, detached=True), name) for name in arrays[:MOST_CATERPILLARS])
        yield "Intervals", note + "".join(_image(figure, f"Credible sets of {name}") for figure, name in figures)
    paired = [draws.names[row] for row in representatives(draws, MOST_PAIRED)]
    if len(paired) > 1:
        yield "Pairs", _image(plot(draws, "pairs", paired, detached=True), "Draws of each pair of nodes")


def _graph(program: Program, data_names: Collection[str]) -> str:
    try:
        return _image(draw_graph(program, data_names, detached=True), "The model's graph", "svg")
    except UsageError as error:
        return f"<p>Not drawn: {escape(error.cause)}.</p>"


def _run_facts(draws: Draws, seed: object, facts: Mapping[str, object]) -> str:
    versions = [f"pybugs {__version__}", f"Python {platform.python_version()}"]
    versions += [f"{package} {metadata.version(package)}" for package in ("numpy", "numba", "llvmlite", "matplotlib")]
    rows = {
        "Seed": "not recorded" if seed is None else seed,
        "Chains": draws.chains,
        "Draws in each chain": draws.length,
        "First stored iteration": draws.start,
        "Thinning": draws.thin,
        **facts,
        "Versions": ", ".join(versions),
        "System": f"{platform.system()} {platform.machine()}",
    }
    return f"<dl>{''.join(f'<dt>{escape(key)}</dt><dd>{escape(str(value))}</dd>' for key, value in rows.items())}</dl>"


def report(
    path: FilePath,
    draws: Draws,
    *,
    program: Program | None = None,
    data_names: Collection[str] = (),
    model_text: str | None = None,
    seed: object = None,
    criteria: Sequence[Table] = (),
    checks: Any = None,
    summary: Summary | None = None,
    problems: Sequence[Problem] | None = None,
    title: str = "pybugs report",
    facts: Mapping[str, object] | None = None,
) -> None:
    """Write the page. The summary and the problems are worked out unless given; `facts` are listed beside the seed.

    `criteria` are any further tables, and `checks` is a figure of the data against their replicates.
    """
    need("matplotlib", "plot")
    summary = draws.summary(diagnostics=True) if summary is None else summary
    problems = diagnose(draws) if problems is None else problems
    sections = {"Summary": f'<div class="scroll">{summary._repr_html_()}</div>'}
    for table in criteria:
        heading, body = _table(table)
        sections[heading] = sections.get(heading, "") + body
    if checks is not None:
        sections["Predictions"] = _image(checks, "The data against the model's replicates of them")
    if draws.values.size:
        sections |= _pictures(draws, problems)
    if program is not None:
        sections["Graph"] = _graph(program, data_names)
    if model_text is not None:
        sections["Model"] = f"<pre>{escape(model_text)}</pre>"
    sections["Run"] = _run_facts(draws, seed, facts or {})
    page = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
        """style-src 'unsafe-inline'">""",
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n<h1>{escape(title)}</h1>",
        "<nav>" + "".join(f'<a href="#{escape(name.lower())}">{escape(name)}</a>' for name in sections) + "</nav>",
        _verdict(problems),
        *(f'<h2 id="{escape(name.lower())}">{escape(name)}</h2>\n{body}' for name, body in sections.items()),
        "</body>\n</html>\n",
    ]
    write_files({os.fspath(path): ["\n".join(page).encode(errors="replace")]})
