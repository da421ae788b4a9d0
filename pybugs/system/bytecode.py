"""What a Python function is made of, for telling whether it has changed since an earlier process saw it."""

from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any


def described(code: CodeType, describe: Callable[[Any], Any]) -> tuple[Any, ...]:
    """Its instructions, names and constants, without the file and lines that it stands in."""
    return code.co_code, code.co_names, [describe(constant) for constant in code.co_consts]


def _names_in(code: CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def closed_over(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def values_used(function: FunctionType, is_followed: Callable[[str], bool]) -> list[Any]:
    """Its closure, the globals that it names, and what it names within those modules whose names `is_followed`."""
    names, scope = _names_in(function.__code__), function.__globals__
    used = closed_over(function) + [scope[name] for name in names if name in scope]
    modules = [vars(value) for value in used if isinstance(value, ModuleType) and is_followed(value.__name__)]
    return used + [module[name] for module in modules for name in names if name in module]
