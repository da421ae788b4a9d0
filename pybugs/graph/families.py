"""Finds the statements that a loop could have written: generated models have thousands, with a name for each unit."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import count

from pybugs.graph.outline import Relation, walk
from pybugs.read.syntax import Call, Chain, Name, Stochastic

FEWEST = 12  # statements in a family. Fewer are more likely to be distinct parameters than units


def _form(relation: Relation, own_names: Counter[str], defined: set[str]) -> tuple[Hashable, list[str]]:
    """The statement without its numbers and data, and the variables that it uses, in order."""
    statement, used = relation.statement, []
    form: list[Hashable] = [relation.name if own_names[relation.name] >= FEWEST else "", len(relation.loops)]
    if isinstance(statement, Stochastic):
        bounds = statement.bounds
        roots = [statement.distribution, *((bounds.lower, bounds.upper) if bounds else ())]
        form.append(bounds and bounds.kind)
    else:
        roots = [statement.value]
        form.append(statement.link)
    for node in walk(roots):
        if isinstance(node, Name) and node.name in defined:
            used.append(node.name)
            form.append("unknown")
        elif isinstance(node, Call):
            form.append(node.function)
        elif isinstance(node, Chain):
            form.append(tuple(sign for sign, _ in node.rest))
    return tuple(form), used


def families(relations: list[Relation]) -> dict[int, int]:
    """A number above 0 for each statement, by its id, that has many like it: in its form, its parents and its uses."""
    if len(relations) < FEWEST:
        return {}
    own_names = Counter(relation.name for relation in relations)
    defined, numbers = set(own_names), defaultdict[Hashable, int](count(1).__next__)
    found = [_form(relation, own_names, defined) for relation in relations]
    forms = [numbers[form] for form, _ in found]
    defined_by, uses = defaultdict(set), defaultdict(set)
    for relation, form, (_, used) in zip(relations, forms, found, strict=True):
        defined_by[relation.name].add(form)
        for position, name in enumerate(used):
            # All the terms of one long sum play one part.
            uses[name].add((form, position if len(used) < FEWEST else -1))
    origin = {name: numbers[frozenset(own)] for name, own in defined_by.items()}
    role = {name: numbers[frozenset(own)] for name, own in uses.items()}
    kinds = [
        numbers[form, role.get(relation.name), tuple(origin[name] for name in used)]
        for relation, form, (_, used) in zip(relations, forms, found, strict=True)
    ]
    sizes = Counter(kinds)
    return {id(r.statement): kind for r, kind in zip(relations, kinds, strict=True) if sizes[kind] >= FEWEST}
