"""Makes the tests independent of how they are started, and of their order."""

import ctypes
import signal
import sys

import pytest


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        # Wine 8 aborts in this call, and shutil manages without it.
        vars(sys.modules["_winapi"]).pop("CopyFile2", None)


@pytest.fixture(autouse=True)
def no_compiling_notice(monkeypatch):
    """Whichever test first needs a kernel would find the notice in its output. The cache's own tests check it."""
    monkeypatch.setattr("pybugs.native.workers.print", lambda *words, **options: None, raising=False)
