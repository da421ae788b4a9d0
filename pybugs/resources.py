"""Where the files that ship with pybugs are."""

from pathlib import Path


def folder(name: str) -> Path:
    """`grammars` or `models`: inside the package when it is installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
