"""Makes the tests independent of how they are started, and of their order."""

import signal

import pytest


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_compiling_notice(monkeypatch):
    """Whichever test first needs a kernel would find the notice in its output. The cache's own tests check it."""
    monkeypatch.setattr("pybugs.native.workers.print", lambda *words, **options: None, raising=False)
