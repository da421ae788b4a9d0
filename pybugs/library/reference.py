"""Prints the reference page from the definitions: `python -m pybugs.library.reference > docs/reference.md`."""

import inspect
import math
import textwrap
from collections.abc import Iterable

from pybugs.library import ecology, reliability, spatial
from pybugs.library.distribution import REAL, Distribution
from pybugs.library.ecology.abundance import MOST_UNSEEN
from pybugs.library.function import Function
from pybugs.library.registry import DISTRIBUTIONS, FUNCTIONS, LINKS, Entry, signature
from pybugs.library.special import LARGEST_SHAPE

PAGE = """\
# Distributions and functions

This page is made from the definitions by `python -m pybugs.library.reference > docs/reference.md`.
To add your own, see [extending.md](extending.md).

Every name works in every dialect. Where a call is marked BUGS or JAGS, the model's dialect decides its meaning.
[Migrating](migrating.md#nimble) lists NIMBLE's named arguments and further functions.

## Distributions

A formula with no other explanation is the density at x. Bounds on counts are inclusive.

A state is ruled out if an unknown shape, count or number of degrees of freedom exceeds 10^{largest:.0f}. The density
would be lost in rounding there. [Migrating](migrating.md#the-zeros-trick) says what counts as the zeros trick.

### Continuous

{continuous}

### Discrete

{discrete}

### Vectors and matrices

{multivariate}

### Observable functions

{observable}

### Lifetimes

F is P(X <= x), and S is 1 - F.

{lifetimes}

### Spatial

[spatial.md](spatial.md) explains maps, islands and prediction.

{spatial}

### Ecology

These are the distributions of nimbleEcology, with the hidden states summed out. The letters that end a name say whether
each of its probabilities is a single number (s), a vector (v) or a matrix (m). `len` is the length of x, or 0.

An NA in x is imputed, and is left out of the deviance. An N-mixture's limit of -1 means the whole sum. A state is ruled
out if that sum would have to go past {unseen:,} unseen animals.

{ecology}

## Operators

All but `%*%` act on each element. Arrays must have one shape, and a single number pairs with every element.

{operators}

## Functions of each element

{elementwise}

These may stand on the left of `<-` as links: {links}.

## Functions of vectors and matrices

{arrays}

## Functions of a distribution

Each distribution brings four functions, shown here for `dnorm`. Those of vectors and matrices bring the first two.

| Call | Value |
|---|---|
| `dnorm(x, mu, tau)` | the density |
| `logdensity.norm(x, mu, tau)` | its log |
| `pnorm(x, mu, tau)` | P(X <= x) |
| `qnorm(p, mu, tau)` | the least x with P(X <= x) >= p |

## Functions of a node

These take a stochastic node `y`, and use the distribution that the model gives it.

| Call | Value |
|---|---|
| `cut(y)` | y, but nothing computed from it informs y |
| `density(y, x)` | the density of y's distribution at x |
| `cumulative(y, x)` | its distribution function at x |
| `deviance(y, x)` | -2 times its log density at x |
| `replicate.post(y)` | a new draw from y's distribution, given the current parents |
| `replicate.prior(y)` | the same, with the stochastic parents drawn afresh too |
| `post.p.value(y)`, `prior.p.value(y)` | 1 if such a draw is below y, else 0 |

Each use makes its own draws. For a vector node, `replicate.postM`, `replicate.priorM` and `p.valueM` do the same.
"""


def _entries(table: dict[str, list[Entry]]) -> list[Entry]:
    return [entry for name in sorted(table, key=str.lower) for entry in table[name] if entry.name == name]


def _call(entry: Distribution | Function) -> str:
    if entry.name[0].isalpha() and entry.name != "neg":
        text = signature(entry.name, entry)
    else:
        *left, right = entry.parameters
        text = f"{left[0]} {entry.name} {right}" if left else entry.name.replace("neg", "-") + right
    aliases = "".join(f" or `{alias}`" for alias in entry.aliases)
    return f"`{text}`{aliases}" + (f" ({entry.dialect.upper()})" if entry.dialect else "")


def _calls(family: list[Distribution]) -> str:
    """Variants share a row, and those with the same arguments show them once."""
    alike: dict[tuple[str, ...], list[Distribution]] = {}
    for variant in family:
        alike.setdefault(tuple(variant.parameters), []).append(variant)
    merged = (
        first.varied(aliases=(*first.aliases, *(name for other in rest for name in (other.name, *other.aliases))))
        for first, *rest in alike.values()
    )
    return "; ".join(map(_call, merged))


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in [headings, *rows]]
    return textwrap.indent(" |\n".join([lines[0], " | ".join(["---"] * len(headings)), *lines[1:]]) + " |", "| ")


def _rules(distribution: Distribution) -> str:
    names: dict[str, list[str]] = {}
    for name, domain in distribution.parameters.items():
        if domain.holds is not REAL.holds:
            names.setdefault(domain.rule, []).append(name)
    return "; ".join(f"{', '.join(group)}: {rule}" for rule, group in names.items())


def _distribution_section(distribution: Distribution) -> str:
    if type(distribution).__module__ == reliability.__name__:
        return "lifetimes"
    if type(distribution).__module__.startswith(spatial.__name__):
        return "spatial"
    if type(distribution).__module__.startswith(ecology.__name__):
        return "ecology"
    if distribution.ndim or distribution.deterministic:
        return "multivariate" if distribution.ndim else "observable"
    return "discrete" if distribution.discrete else "continuous"


def _function_section(function: Function) -> str:
    if function.name == "neg" or not function.name[0].isalpha():
        return "operators"
    return "elementwise" if function.axes is None else "arrays"


def page() -> str:
    rows: dict[str, list[list[str]]] = {}
    families: dict[str, list[Distribution]] = {}
    for distribution in _entries(DISTRIBUTIONS):
        families.setdefault(" ".join((inspect.getdoc(distribution) or "").split()), []).append(distribution)
    for meaning, family in families.items():
        rows.setdefault(_distribution_section(family[0]), []).append([_calls(family), meaning, _rules(family[0])])
    for function in _entries(FUNCTIONS):
        rows.setdefault(_function_section(function), []).append([_call(function), function.summary])
    tables = {name: _table(["Call", "Meaning", "Arguments"][: len(part[0])], part) for name, part in rows.items()}
    links = ", ".join(f"`{name}`" for name in LINKS)
    return PAGE.format(largest=math.log10(LARGEST_SHAPE), unseen=MOST_UNSEEN, links=links, **tables)


if __name__ == "__main__":
    print(page(), end="")
