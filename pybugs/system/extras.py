"""Importing the packages that only an optional feature needs."""

import importlib
from types import ModuleType

from pybugs.errors import UsageError


def need(module: str, extra: str) -> ModuleType:
    """The imported module, or an error that says what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise UsageError(
            f"this feature needs {package}, which cannot be imported ({error})",
            advice=f"Run `pip install {package}`, or install pybugs with its [{extra}] or [all] extra.",
        ) from None
