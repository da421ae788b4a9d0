"""Loads a kernel's object code through llvmlite, from the cache or else from the compiler."""

import ctypes
import sys
import threading
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from pybugs.native.cache import C_FUNCTIONS, file_name, symbol_of, target_machine
from pybugs.native.language import Definition
from pybugs.system import caching

_lock = threading.RLock()
_compiled: dict[str, bytes | str] = {}  # by this process: each kernel's code, or why it does not compile


@cache
def _engine() -> Any:
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    for name in C_FUNCTIONS:
        if hasattr(library, name):
            llvm.add_symbol(name, ctypes.cast(getattr(library, name), ctypes.c_void_p).value)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


def load(kernel: Definition) -> int:
    """The address of a kernel's machine code, which is compiled if the cache lacks it."""
    with _lock:
        engine, symbol = _engine(), symbol_of(kernel)
        if address := engine.get_function_address(symbol):
            return int(address)
        code = _compiled.get(symbol) or caching.read(file_name(symbol))
        if code is None:
            from pybugs.native.workers import compile_all

            common = {symbol_of(k): k for k in Definition.common}
            missing = {s: k for s, k in common.items() if s not in _compiled and not caching.read(file_name(s))}
            _compiled.update(compile_all(missing | {symbol: kernel}))
            code = _compiled[symbol]
        if isinstance(code, str):
            raise RuntimeError(f"the kernel {kernel.function.__name__} does not compile:\n{code}")
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return int(engine.get_function_address(symbol))
