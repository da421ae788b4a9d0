"""The kernel cache: object files named by a hash of all that went into them, loaded through llvmlite."""

import contextlib
import ctypes
import hashlib
import importlib.util
import os
import sys
import threading
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from pybugs import caching
from pybugs.native.jit import JIT_OPTIONS, Kernel

# All that object code may ask of the C library. An unresolved symbol would be a crash, so the compiler checks.
C_FUNCTIONS = frozenset(
    "exp expm1 exp2 log log1p log2 log10 pow sqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh "  # noqa: SIM905
    "erf erfc floor ceil trunc fmod fma memcpy memmove memset".split()
)
FOLDER = "kernels"
_lock = threading.RLock()
_compiled: dict[str, bytes | str] = {}  # by this process: each kernel's code, or why it does not compile


def _features() -> str:
    with contextlib.suppress(RuntimeError):  # llvmlite's way of saying that this platform does not list them
        return str(llvm.get_host_cpu_features().flatten())
    return ""


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=llvm.get_host_cpu_name(), features=_features(), opt=3, jit=True)


@cache
def _engine() -> Any:
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    for name in C_FUNCTIONS:
        if hasattr(library, name):
            llvm.add_symbol(name, ctypes.cast(getattr(library, name), ctypes.c_void_p).value)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


@cache
def _toolchain() -> bytes:
    """What all kernels depend on: the processor, the versions, and this folder's code."""
    facts = sys.version, llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name(), _features()
    return hashlib.sha256(repr(facts).encode() + _compiler_version()).digest()


def _compiler_version() -> bytes:
    if getattr(sys, "frozen", False):  # an application holds no source files, and is replaced as a whole
        return f"{sys.executable} {os.path.getmtime(sys.executable) if os.path.exists(sys.executable) else ''}".encode()
    numba = importlib.util.find_spec("numba")
    assert numba and numba.origin
    files = [Path(numba.origin).with_name("_version.py")]
    files += [Path(__file__).with_name(name) for name in ("jit.py", "lowering.py", "compiler.py")]
    return b"".join(file.read_bytes() for file in files)


def _describe(value: Any) -> str:
    """Text that changes whenever a value that a kernel uses would compile differently."""
    if isinstance(value, CodeType):
        return repr((value.co_code, value.co_names, [_describe(c) for c in value.co_consts]))
    if isinstance(value, type):
        fields = value.__annotations__.items() if issubclass(value, tuple) else ()
        return repr((value.__name__, [(name, _describe(kind)) for name, kind in fields]))
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, FunctionType):
        return f"{value.__module__}.{value.__name__}"
    return repr(value) if isinstance(value, int | float | str | tuple) else getattr(value, "__name__", "")


@cache
def _contents(function: FunctionType) -> tuple[str, list[FunctionType]]:
    """A description of a function and of the globals that it names, and the functions among those."""
    names, scope = function.__code__.co_names, function.__globals__
    used = [scope[name] for name in names if name in scope]
    for module in [m for m in used if isinstance(m, ModuleType) and m.__name__.startswith("pybugs")]:
        used += [getattr(module, name) for name in names if hasattr(module, name)]
    parts = [function, function.__code__, function.__defaults__, *JIT_OPTIONS[function], *used]
    return repr([_describe(part) for part in parts]), [
        f for f in used if isinstance(f, FunctionType) and f in JIT_OPTIONS
    ]


def sources(kernel: Kernel) -> list[FunctionType]:
    functions: list[Any] = [kernel.function]
    for function in functions:
        functions += [f for f in dict.fromkeys(_contents(function)[1]) if f not in functions]
    return functions


def symbol_of(kernel: Kernel) -> str:
    identity = [_contents(f)[0] for f in sources(kernel)], [_describe(k) for k in kernel.kinds], kernel.elementwise
    return f"{kernel.function.__name__}_{hashlib.sha256(_toolchain() + repr(identity).encode()).hexdigest()[:24]}"


def file_name(symbol: str) -> str:
    return f"{FOLDER}/{symbol}.o"


def load(kernel: Kernel) -> int:
    """The address of a kernel's machine code, which is compiled if the cache lacks it."""
    with _lock:
        engine, symbol = _engine(), symbol_of(kernel)
        if address := engine.get_function_address(symbol):
            return int(address)
        code = _compiled.get(symbol) or caching.read(file_name(symbol))
        if code is None:
            from pybugs.native.workers import compile_all

            common = {symbol_of(k): k for k in Kernel.common}
            missing = {s: k for s, k in common.items() if s not in _compiled and not caching.read(file_name(s))}
            _compiled.update(compile_all(missing | {symbol: kernel}))
            code = _compiled[symbol]
        if isinstance(code, str):
            raise RuntimeError(f"the kernel {kernel.function.__name__} does not compile:\n{code}")
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return int(engine.get_function_address(symbol))
