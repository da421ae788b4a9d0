"""pybugs: an interpreter for the BUGS model language.

model = pybugs.load("rats.bug")
print(model.sample().summary())
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pybugs.errors import BugsError, BugsWarning, ModelError, ReadError, UsageError
from pybugs.version import __version__ as __version__

if TYPE_CHECKING:
    from pybugs.batch.fitting import fit_many
    from pybugs.batch.table import Batch
    from pybugs.library.extending import distribution, function
    from pybugs.model import Model, load, loads, resume
    from pybugs.read.files import DataFile
    from pybugs.runs.samples import ConvergenceWarning, Samples

__all__ = [
    "Batch",
    "BugsError",
    "BugsWarning",
    "ConvergenceWarning",
    "DataFile",
    "Model",
    "ModelError",
    "ReadError",
    "Samples",
    "UsageError",
    "distribution",
    "fit_many",
    "function",
    "load",
    "loads",
    "resume",
]

# Names are imported on first use, so that the command line can set up the process before NumPy loads.
_HOMES = {
    "pybugs.batch.fitting": ("fit_many",),
    "pybugs.batch.table": ("Batch",),
    "pybugs.library.extending": ("distribution", "function"),
    "pybugs.model": ("Model", "load", "loads", "resume"),
    "pybugs.read.files": ("DataFile",),
    "pybugs.runs.samples": ("ConvergenceWarning", "Samples"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'pybugs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
