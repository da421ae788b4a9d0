"""Small loops over arrays, for kernels to call."""

from pybugs.native.language import Floats, Ints, fma, inline, reduction


@reduction
def dot(count: int, a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total


@inline
def copy(count: int, target: Floats, source: Floats) -> None:
    for k in range(count):
        target[k] = source[k]


@inline
def add_multiple(count: int, target: Floats, multiple: float, source: Floats) -> None:
    for k in range(count):
        target[k] = fma(multiple, source[k], target[k])


@inline
def root_of(parent: Ints, member: int) -> int:
    """In a forest of disjoint sets, whose paths it halves on the way."""
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member
