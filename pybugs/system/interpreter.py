"""How to start another process of this Python, which may be embedded in a program such as R, or frozen into one."""

import os
import sys
from pathlib import Path


def executable() -> str | None:
    """None if there is no such program. Running an application in its place would start the user's work again."""
    if getattr(sys, "frozen", False):
        return None
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    usual = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else (f"bin/python{version}",)
    for path in (Path(sys.executable or ""), *(Path(sys.exec_prefix, name) for name in usual)):
        if path.name.lower().startswith("python") and os.path.isfile(path):
            return str(path)
    return None


def import_path() -> str:
    """A PYTHONPATH that finds what this process finds. Like `import`, it passes over entries that are not strings."""
    return os.pathsep.join(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
