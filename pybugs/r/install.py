"""Installs the two R packages from the files in `packages/`, and tells them which Python to use.

The stand-in for rjags goes into a library of its own inside the package pybugs, where R finds it only when asked.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from pybugs.errors import UsageError, warn

PACKAGES = Path(__file__).parent / "packages"
_WINDOWS_HOMES = (("PROGRAMFILES",), ("LOCALAPPDATA", "Programs"))
_NO_R = "Install R, or name its Rscript with --rscript. In R, file.path(R.home('bin'), 'Rscript') gives the path."


def find_rscript() -> str:
    """R's installer for Windows does not put it on the PATH."""
    homes = [Path(os.environ[name], *parts, "R") for name, *parts in _WINDOWS_HOMES if name in os.environ]
    installed = sorted((path for home in homes for path in home.glob("R-*/bin/Rscript.exe")), key=lambda x: x.parts[-3])
    if found := shutil.which("Rscript") or (installed and str(installed[-1])):
        return found
    raise UsageError("R was not found", advice=_NO_R)


def install(library: str | None = None, rscript: str | None = None) -> str:
    """Returns the library that was used: by default, the first that can be written, or a new personal one."""
    with tempfile.TemporaryDirectory() as scratch:
        sources = shutil.copytree(PACKAGES, Path(scratch, "packages"))
        jags = shutil.which("pybugs-jags", path=sysconfig.get_path("scripts")) or shutil.which("pybugs-jags") or ""
        (sources / "pybugs" / "inst" / "programs").write_text(f"{sys.executable}\n{jags}\n", encoding="utf-8")
        report = Path(scratch, "report")
        chosen = [os.path.abspath(os.path.expanduser(library))] if library else []
        command = [rscript or find_rscript(), str(sources / "install.R"), str(sources), str(report), *chosen]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}", advice=_NO_R) from None
        if done.returncode or not report.exists():
            raise UsageError(f"R could not install the package:\n{done.stdout.decode(errors='replace').strip()}")
        used, *lacking = report.read_text(encoding="utf-8").splitlines()
    if lacking:
        advice = 'In R, run install.packages("coda"), and then run pybugs install-r again.'
        warn("R lacks the coda package, so pybugs::run() will work but use_as_jags() will not", advice=advice)
    return used
