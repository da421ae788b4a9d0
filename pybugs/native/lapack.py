"""LAPACK and BLAS for kernels, from SciPy, which is imported only when `routines` is first called.

A kernel calls `invoke(table[POTRF], (UPPER, n, matrix, n, info))`: Fortran's arguments, with the scalars by value.
"""

import ctypes
import os
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# For each argument: `s` is a scalar, which is passed as the address of its word, and `a` is an address already.
SIGNATURES = {
    "dpotrf": "ssasa",
    "dpotri": "ssasa",
    "dgetrf": "ssasaa",
    "dgetri": "sasaasa",
    "dsyev": "sssasaasa",
    "dtrsm": "sssssssasas",
    "dgemm": "ssssssasassas",
}
POTRF, POTRI, GETRF, GETRI, SYEV, TRSM, GEMM = range(len(SIGNATURES))
UPPER, LOWER, LEFT, PLAIN, TRANSPOSED = b"ULLNT"
NEVER_THREADED = 250_000  # multiplications
_lock = threading.RLock()
_holders: Counter[str] = Counter()  # by library
_threads: dict[str, int] = {}  # that each had before


def _address(name: str) -> int:
    from scipy.linalg import cython_blas, cython_lapack

    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    opened = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(opened(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))


@cache
def _adapters() -> tuple[Any, list[int]]:
    """Each routine behind the signature of a kernel, and the engine that holds their code."""
    import llvmlite.binding as llvm
    from llvmlite import ir

    from pybugs.native.cache import target_machine

    module, word = ir.Module(), ir.IntType(64)
    pointer = word.as_pointer()
    for name, kinds in SIGNATURES.items():
        adapter = ir.Function(module, ir.FunctionType(word, [pointer, pointer]), f"pybugs_{name}")
        builder, arguments = ir.IRBuilder(adapter.append_basic_block()), []
        for k, kind in enumerate(kinds):
            place = builder.gep(adapter.args[1], [word(k)])
            arguments.append(place if kind == "s" else builder.inttoptr(builder.load(place), pointer))
        routine = ir.FunctionType(ir.VoidType(), [pointer] * len(kinds)).as_pointer()
        builder.call(builder.inttoptr(word(_address(name)), routine), arguments)
        builder.ret(word(0))
    machine = target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
    engine.finalize_object()
    return engine, [engine.get_function_address(f"pybugs_{name}") for name in SIGNATURES]


def _pin(with_numpy: bool) -> list[Any]:
    """BLAS rounds differently on more threads, and its threads would compete with the chains."""
    from threadpoolctl import ThreadpoolController

    of_numpy = os.path.realpath(np.__path__[0])  # its wheels have a BLAS of their own
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    libraries = [library for library in found if with_numpy or not library.filepath.startswith(of_numpy)]
    with _lock:
        for library in libraries:
            _holders[library.filepath] += 1
            if _holders[library.filepath] == 1:
                _threads[library.filepath] = library.get_num_threads()
            library.set_num_threads(1)
    return libraries


def _release(libraries: list[Any]) -> None:
    with _lock:
        for library in libraries:
            _holders[library.filepath] -= 1
            if not _holders[library.filepath]:
                library.set_num_threads(_threads[library.filepath])


def routines() -> NDArray[np.int64]:
    """The table of addresses. For as long as any such array lives, SciPy's BLAS keeps to one thread."""
    table = np.array(_adapters()[1], np.int64)
    weakref.finalize(table, _release, _pin(with_numpy=False)).atexit = False
    return table


@contextmanager
def one_thread(multiplications: float) -> Iterator[None]:
    """For NumPy's work on constants, so that it too has one result."""
    libraries = _pin(with_numpy=True) if multiplications > NEVER_THREADED else []
    try:
        yield
    finally:
        _release(libraries)
