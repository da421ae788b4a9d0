"""Names that other programs have only through a module or a package. A user's own definition may replace them."""

from pybugs.library.registry import Kind, register

ADD_ONS: set[str] = set()


def add_on(kind: Kind) -> Kind:
    """In place of `register`."""
    ADD_ONS.update((kind.name, *kind.aliases))
    return register(kind)
