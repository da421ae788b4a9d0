"""The kernel cache: object files named by a hash of all that went into them."""

import contextlib
import hashlib
import importlib.util
import os
import sys
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from pybugs.native.language import JIT_OPTIONS, Definition
from pybugs.system import bytecode

# All that object code may ask of the C library. An unresolved symbol would be a crash, so the compiler checks.
C_FUNCTIONS = frozenset(
    "exp expm1 exp2 log log1p log2 log10 pow sqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh "  # noqa: SIM905
    "erf erfc floor ceil trunc fmod fma memcpy memmove memset".split()
)
FOLDER = "kernels"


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
    files += [Path(__file__).with_name(name) for name in ("language.py", "lowering.py", "compiler.py")]
    return b"".join(file.read_bytes() for file in files)


def _describe(value: Any) -> str:
    """Text that changes whenever a value that a kernel uses would compile differently."""
    if isinstance(value, CodeType):
        return repr(bytecode.described(value, _describe))
    if isinstance(value, type):
        return _describe_type(value)
    if isinstance(value, np.ndarray):
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, FunctionType):
        return f"{value.__module__}.{value.__name__}"
    return repr(value) if isinstance(value, int | float | str | tuple) else getattr(value, "__name__", "")


@cache
def _describe_type(value: type) -> str:
    fields = value.__annotations__.items() if issubclass(value, tuple) else ()
    return repr((value.__name__, [(name, _describe(kind)) for name, kind in fields]))


@cache
def _contents(function: FunctionType) -> tuple[str, list[FunctionType]]:
    """A description of a function and of the globals that it names, and the functions among those."""
    used = bytecode.values_used(function, lambda module: module.startswith("pybugs"))
    parts = [function, function.__code__, function.__defaults__, *JIT_OPTIONS[function], *used]
    called = [value for value in used if isinstance(value, FunctionType) and value in JIT_OPTIONS]
    return repr([_describe(part) for part in parts]), called


def sources(kernel: Definition) -> list[FunctionType]:
    functions: list[Any] = [kernel.function]
    for function in functions:
        functions += [f for f in dict.fromkeys(_contents(function)[1]) if f not in functions]
    return functions


def symbol_of(kernel: Definition) -> str:
    identity = [_contents(f)[0] for f in sources(kernel)], [_describe(k) for k in kernel.kinds], kernel.elementwise
    return f"{kernel.function.__name__}_{hashlib.sha256(_toolchain() + repr(identity).encode()).hexdigest()[:24]}"


def file_name(symbol: str) -> str:
    return f"{FOLDER}/{symbol}.o"
