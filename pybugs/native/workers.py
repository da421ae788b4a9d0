"""Shares out the compiling of kernels among processes. Run as a program, this file is one of them.

The user's process then never holds numba. It compiles only what no worker did, as where there is no Python to start.
"""

import contextlib
import gc
import importlib
import os
import subprocess
import sys
import traceback

from pybugs.native import cache
from pybugs.native.language import Definition
from pybugs.system import caching, interpreter
from pybugs.system.cores import available_cores

MOST_WORKERS = 4
# Set for a worker and all that it starts, so that nothing in its start-up can set off workers without end.
INSIDE_WORKER = "PYBUGS_COMPILING"


def compile_all(kernels: dict[str, Definition]) -> dict[str, bytes | str]:
    """For each symbol, the kernel's code, or why it does not compile."""
    print(_notice(len(kernels)), file=sys.stderr, flush=True)
    python = None if INSIDE_WORKER in os.environ else interpreter.executable()
    done = _compile_in_workers(python, kernels) if python else {}
    return {symbol: done.get(symbol) or _compile_here(kernel, symbol) for symbol, kernel in kernels.items()}


def _notice(count: int) -> str:
    wait = "a moment" if count < 10 else "about 20 seconds"
    if obstacle := caching.obstacle(cache.FOLDER):
        return (
            f"pybugs: compiling kernels for this run, which takes {wait}. They cannot be kept, because {obstacle}.\n"
            "Set the environment variable PYBUGS_CACHE to a folder that only you can write to."
        )
    return f"pybugs: compiling kernels for this machine. This happens once, and takes {wait}."


def _compile_here(kernel: Definition, symbol: str) -> bytes | str:
    from pybugs.native.compiler import compile_kernel

    try:
        code = compile_kernel(kernel, symbol)
    except Exception:
        return traceback.format_exc()
    caching.write(cache.file_name(symbol), code)
    return code


def _shares(kernels: dict[str, Definition]) -> list[list[str]]:
    """The symbols for each worker, with about as much code for each."""
    sizes = {symbol: sum(len(f.__code__.co_code) for f in cache.sources(k)) + 200 for symbol, k in kernels.items()}
    shares: list[list[str]] = [[] for _ in range(min(available_cores(), MOST_WORKERS, 1 + len(kernels) // 4))]
    for symbol in sorted(sizes, key=sizes.__getitem__, reverse=True):
        min(shares, key=lambda share: sum(sizes[s] for s in share)).append(symbol)
    return shares


def _start(python: str) -> subprocess.Popen[bytes]:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    settings |= {INSIDE_WORKER: "1", "PYTHONPATH": interpreter.import_path()}
    return subprocess.Popen(
        [python, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=settings,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _compile_in_workers(python: str, kernels: dict[str, Definition]) -> dict[str, bytes]:
    done = {}
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        replies = []
        for share in _shares(kernels):
            process = stack.enter_context(_start(python))
            stack.callback(process.kill)
            assert process.stdin and process.stdout
            with process.stdin as requests:
                for symbol in share:
                    function = kernels[symbol].function
                    elementwise = kernels[symbol].elementwise
                    requests.write(f"{function.__module__} {function.__name__} {symbol} {elementwise}\n".encode())
            replies.append(process.stdout)
        for reply in replies:
            for line in reply:
                match line.decode(errors="replace").split():
                    case [symbol, code, "end"] if symbol in kernels:  # Python's start-up may print other lines
                        done[symbol] = bytes.fromhex(code)
    return done


def _serve() -> None:
    """Each kernel is cached as soon as it is done, and all are sent back in case the cache cannot be used."""
    gc.disable()
    replies = []
    for request in sys.stdin.buffer.read().decode().splitlines():
        module, name, symbol, elementwise = request.split()
        found = getattr(importlib.import_module(module), name)
        kernel = Definition(getattr(found, "function", found), elementwise == "True")
        # The symbols differ if this is another Python, or if pybugs was upgraded while the user's process ran.
        if cache.symbol_of(kernel) == symbol and isinstance(code := _compile_here(kernel, symbol), bytes):
            replies.append(f"\n{symbol} {code.hex()} end\n")
    with open(1, "wb") as output:
        output.write("".join(replies).encode())
    os._exit(0)  # tearing numba down takes most of a second


if __name__ == "__main__":
    _serve()
