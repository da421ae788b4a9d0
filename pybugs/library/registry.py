"""The tables of distributions, functions and links, and finding an entry by the way a model calls it."""

from collections.abc import Iterable
from typing import TypeVar

from pybugs.library.derived import derived_function
from pybugs.library.distribution import Distribution
from pybugs.library.function import Function

Entry = TypeVar("Entry", Distribution, Function)
Kind = TypeVar("Kind", bound=type[Distribution])

DISTRIBUTIONS: dict[str, list[Distribution]] = {}
FUNCTIONS: dict[str, list[Function]] = {}
R_FUNCTIONS: dict[str, list[Function]] = {}  # looked up after FUNCTIONS
LINKS: dict[str, Function] = {}


def add(table: dict[str, list[Entry]], entry: Entry) -> Entry:
    for name in (entry.name, *entry.aliases):
        table.setdefault(name, []).append(entry)
    return entry


def register(kind: Kind) -> Kind:
    add(DISTRIBUTIONS, kind())
    return kind


def signature(name: str, entry: Distribution | Function) -> str:
    return f"{name}({', '.join([*entry.parameters, '...'] if entry.variadic else entry.parameters)})"


def _near_miss(name: str, names: Iterable[str]) -> str:
    from difflib import get_close_matches

    from pybugs.library.substitutes import SUBSTITUTES

    if name.lower() in SUBSTITUTES:
        return f"\n{SUBSTITUTES[name.lower()]}"
    spelt = {known.lower(): known for known in names}
    # Most names are abbreviations, which people write out in full: dpoisson, dbernoulli.
    stems = sorted((known for known in spelt if len(known) > 3 and name.lower().startswith(known)), key=len)
    matches = stems[-1:] if stems and len(name) > len(stems[-1]) + 2 else []
    matches = matches or get_close_matches(name.lower(), spelt, 1, 0.7)
    return f". Did you mean {spelt[matches[0]]}?" if matches else ""


def _takes(entry: Distribution | Function, count: int) -> bool:
    return count == len(entry.parameters) or (entry.variadic and count > len(entry.parameters))


def _find(entries: list[Entry], name: str, count: int, dialect: str | None) -> Entry:
    fitting = [entry for entry in entries if _takes(entry, count)]
    if not fitting:
        counts = " or ".join(sorted({f"{'at least ' * e.variadic}{len(e.parameters)}" for e in entries}))
        noun = "argument" if counts.split()[-1] == "1" else "arguments"
        forms = " or ".join(signature(name, e) for e in entries if e.dialect in (None, _spelt(dialect)))
        raise LookupError(f"{name} takes {counts} {noun}, not {count}: write {forms}")
    return next((e for e in fitting if e.dialect in (None, _spelt(dialect))), fitting[0])


def _spelt(dialect: str | None) -> str:
    """Where BUGS and JAGS differ over a call, NIMBLE has BUGS's meaning or none."""
    return "jags" if dialect in ("jags", "jags3") else "bugs"


def find_distribution(name: str, argument_count: int, dialect: str | None = None) -> Distribution:
    if name not in DISTRIBUTIONS:
        if name in FUNCTIONS and f"d{name}" not in DISTRIBUTIONS:
            raise LookupError(f"{name} is a function, not a distribution: write <- in place of ~")
        hint = _near_miss(name if name.lower().startswith("d") else f"d{name}", DISTRIBUTIONS)
        raise LookupError(f"there is no distribution called {name}{hint}")
    found = _find(DISTRIBUTIONS[name], name, argument_count, dialect)
    if found.variadic:
        [(stem, domain)] = found.parameters.items()
        parameters = {f"{stem}{k + 1}": domain for k in range(argument_count)}
        found = type(type(found).__name__, (type(found),), {"parameters": parameters})()
    return found


def _functions(name: str) -> list[Function]:
    if found := FUNCTIONS.get(name) or R_FUNCTIONS.get(name):
        return found
    prefix = next(filter(name.startswith, ("logdensity.", "logcdf.", "logsurvival.")), name[:1])
    derived = (derived_function(prefix, d) for d in DISTRIBUTIONS.get("d" + name.removeprefix(prefix), ()))
    return [function for function in derived if function]


def find_function(name: str, argument_count: int, dialect: str | None = None) -> Function:
    entries = _functions(name)
    fits = any(e.variadic or len(e.parameters) == argument_count for e in entries)
    if not fits and any(len(e.parameters) == argument_count for e in DISTRIBUTIONS.get(name, ())):
        raise LookupError(f"{name} is a distribution: write ~ in place of <-")
    if not entries:
        raise LookupError(f"there is no function called {name}{_near_miss(name, FUNCTIONS)}")
    return _find(entries, name, argument_count, dialect)


def has_call(name: str, argument_count: int, after_tilde: bool) -> bool:
    entries = DISTRIBUTIONS.get(name, ()) if after_tilde else _functions(name)
    return any(_takes(entry, argument_count) for entry in entries)


def entry_for(name: str, argument_count: int, after_tilde: bool, dialect: str) -> Distribution | Function:
    if after_tilde:
        return _find(DISTRIBUTIONS[name], name, argument_count, dialect)
    return _find(_functions(name), name, argument_count, dialect)


def find_link(name: str) -> Function:
    """The inverse of the function that may stand on the left of `<-`."""
    if name not in LINKS:
        raise LookupError(f"{name} cannot stand on the left of <-: the link functions are {', '.join(LINKS)}")
    return LINKS[name]
