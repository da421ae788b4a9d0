"""How kernels are written. Nothing here imports numba, so a run with a full cache never does.

A kernel is a plain function whose annotations say how its arguments travel. Every compiled kernel has the one
signature `int64 (double *memory, int64 *words)`, so any of them can call any other by address. Kernels allocate
nothing, raise nothing, and may call `@inline` and `@routine` functions, the intrinsics below, and `math`'s
wrappers of the C library (not `math.gamma` or `math.lgamma`, which live in numba's own runtime).
"""

from collections.abc import Callable
from typing import Any, ClassVar, Generic, Self, TypeVar

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


class Pointer(Generic[T]):
    """An unchecked address. Python passes a C-contiguous array of the right type."""

    dtype: ClassVar[str]

    def __getitem__(self, index: int) -> T:
        raise NotImplementedError

    def __setitem__(self, index: int, value: T) -> None:
        raise NotImplementedError

    def __add__(self, count: int) -> Self:
        raise NotImplementedError


class Floats(Pointer[float]):
    dtype = "float64"


class Longs(Pointer[int]):
    dtype = "int64"


class Ints(Pointer[int]):
    dtype = "int32"


class Bytes(Pointer[int]):
    dtype = "uint8"


class Memory(Floats):
    """A chain's whole state. It travels apart from the words, so that all chains can share one tape."""


class Own(Floats):
    """A stretch of the chain's memory. Python passes its offset."""


class Vector(Floats):
    """A vector argument of a primitive; see `length`."""


class Result(Vector):
    """The vector that a primitive fills in place of returning a number."""


JIT_OPTIONS: dict[Callable[..., Any], dict[str, Any]] = {}


def inline(function: Function) -> Function:
    """Let kernels call a small function, which is always merged into its caller."""
    JIT_OPTIONS[function] = {"forceinline": True}
    return function


def routine(function: Function) -> Function:
    """Let kernels call a function. It may not recurse."""
    JIT_OPTIONS[function] = {}
    return function


def reduction(function: Function) -> Function:
    """A routine whose sums may be reordered, so that they vectorise."""
    JIT_OPTIONS[function] = {"fastmath": {"reassoc", "contract"}}
    return function


class Definition:
    """A function that is to be compiled. An elementwise one is wrapped in a loop over its operands.

    Those that are not `rare` are compiled together the first time that any is missing, so that later models need not.
    """

    common: ClassVar[list["Definition"]] = []

    def __init__(self, function: Callable[..., Any], elementwise: bool = False, rare: bool = False) -> None:
        JIT_OPTIONS.setdefault(function, {})
        if not rare:
            Definition.common.append(self)
        self.function, self.elementwise = function, elementwise
        self.kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self.memory_at = self.kinds.index(Memory) if Memory in self.kinds else None


# The intrinsics. Their bodies are in `lowering.py`.


def jump(address: int, memory: Floats, words: Longs) -> int:
    """Call the kernel at an address."""
    raise NotImplementedError


def invoke(address: int, arguments: tuple[Any, ...]) -> int:
    """Call the kernel at an address with integers, floats and pointers. It may not ask for `Memory`."""
    raise NotImplementedError


def local_floats(size: int) -> Floats:
    """Room on the stack, for a literal size."""
    raise NotImplementedError


def local_ints(size: int) -> Ints:
    raise NotImplementedError


def local_longs(size: int) -> Longs:
    raise NotImplementedError


def as_longs(pointer: Floats | int) -> Longs:
    raise NotImplementedError


def as_floats(address: int) -> Floats:
    raise NotImplementedError


def bits_of(x: float) -> int:
    raise NotImplementedError


def float_of(bits: int) -> float:
    raise NotImplementedError


def fma(a: float, b: float, c: float) -> float:
    """a * b + c, in one instruction where the processor has it."""
    raise NotImplementedError


def floor(x: float) -> float:
    """Unlike `math.floor`, this stays a float, so it is right for infinities and NaN."""
    raise NotImplementedError


def choose(condition: bool, a: T, b: T) -> T:
    """A conditional with no branch, which keeps a loop vectorisable. Both values have one type."""
    raise NotImplementedError


def wrapping_add(a: int, b: int) -> int:
    raise NotImplementedError


def wrapping_multiply(a: int, b: int) -> int:
    raise NotImplementedError


def shift_right(bits: int, count: int) -> int:
    """A shift that brings in zeros."""
    raise NotImplementedError


@inline
def length(vector: Vector) -> int:
    return int(vector[-1])
