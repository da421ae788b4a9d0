"""Compiles a kernel to object code that needs nothing of numba's."""

import contextlib
from collections.abc import Iterator
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba import cfunc
from numba.core import config
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from pybugs.native import language, lowering
from pybugs.native.cache import C_FUNCTIONS, target_machine

OPTIONS = {"error_model": "numpy", "_nrt": False}
# numba's own optimiser is off, since each finished kernel is optimised once.
SETTINGS = {"OPT": type(config.OPT)(0), "DISABLE_JIT": 0, "BOUNDSCHECK": None, "DEBUGINFO_DEFAULT": 0}
_registered: set[Any] = set()


@cache
def _code_generator() -> Any:
    """One of our own, since it keeps the level of optimisation at which it was made."""
    return JITCPUCodegen("pybugs")


@contextlib.contextmanager
def _own_settings() -> Iterator[None]:
    """The user's settings for numba must neither change a kernel nor be changed."""
    with global_compiler_lock:
        config.reload_config()
        context = cpu_target.target_context
        users_generator, users_settings = context.codegen(), {name: getattr(config, name) for name in SETTINGS}
        try:
            vars(config).update(SETTINGS)
            context._internal_codegen = _code_generator()
            yield
        finally:
            vars(config).update(users_settings)
            context._internal_codegen = users_generator


def compile_kernel(kernel: language.Definition, symbol: str) -> bytes:
    for function in language.JIT_OPTIONS.keys() - _registered:
        register_jitable(**OPTIONS, **language.JIT_OPTIONS[function])(function)
        _registered.add(function)
    with _own_settings():
        compiled = cfunc(lowering.SIGNATURE, **OPTIONS)(lowering.entry_point(kernel))
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for value in [*module.functions, *module.global_variables]:
        if value.name == compiled.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    machine = target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = True
    # Plates are often short, and unrolled loops would leave most of one to the scalar remainder.
    tuning.loop_unrolling = tuning.loop_interleaving = not kernel.elementwise
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    # By now it is plain that nothing raises, so numba's error path can drop out.
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    needed = {f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")}
    if unknown := needed - C_FUNCTIONS:
        raise TypeError(f"the kernel may raise or allocate: it needs {sorted(unknown)}")
    return bytes(machine.emit_object(module))
