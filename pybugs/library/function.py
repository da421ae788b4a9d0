"""What a function is, and how its arguments' shapes are matched.

Every argument has a leading axis of lanes, of one length or of length 1, and then its own axes. So has the result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pybugs.algebra import Expr, as_expr
from pybugs.limits import MAX_NODES

SCALAR, VECTOR, MATRIX, ANY = 0, 1, 2, -1


def describe_shape(shape: tuple[int, ...]) -> str:
    if len(shape) < 2:
        return f"a vector of {shape[0]}" if shape else "a single number"
    return f"a {' x '.join(map(str, shape))} {'matrix' if len(shape) == 2 else 'array'}"


def limit_size(name: str, count: float) -> None:
    if count > MAX_NODES:
        raise ValueError(f"this use of {name} needs {count:,.0f} elements, and the limit is {MAX_NODES:,}")


def _long_axes(x: Expr) -> tuple[int, ...]:
    return tuple(n for n in x.shape[1:] if n != 1)


def _reshaped(x: Expr, own: tuple[int, ...]) -> Expr:
    return x if x.shape[1:] == own else x.reshape(x.shape[0], *own)


@dataclass(frozen=True)
class Function:
    """`axes` counts each argument's own axes. Without it, the function acts on each element."""

    name: str
    parameters: tuple[str, ...]
    body: Callable[..., Any]
    summary: str
    axes: tuple[int, ...] | None = None
    aliases: tuple[str, ...] = ()
    dialect: str | None = None  # set where the other dialect reads the same call differently
    variadic: bool = False  # the last parameter may be repeated

    def __call__(self, *arguments: Expr) -> Expr:
        matched = self._aligned(arguments) if self.axes is None else self._fitted(arguments, self.axes)
        result = as_expr(self.body(*matched))
        return result if result.ndim else result.reshape(1)

    def _aligned(self, arguments: tuple[Expr, ...]) -> list[Expr]:
        """Single numbers pair with every element. Arrays must have one shape."""
        arrays = [x for x in arguments if _long_axes(x)]
        own = max((x.shape[1:] for x in arrays or arguments), key=len, default=())
        for x in arrays[1:]:
            if _long_axes(x) != _long_axes(arrays[0]):
                first, second = describe_shape(arrays[0].shape[1:]), describe_shape(x.shape[1:])
                raise ValueError(f"{self.name} works element by element, so it cannot combine {first} with {second}")
        return [_reshaped(x, own if _long_axes(x) else (1,) * len(own)) for x in arguments]

    def _fitted(self, arguments: tuple[Expr, ...], axes: tuple[int, ...]) -> list[Expr]:
        """Axes of length 1 are dropped or added as needed."""
        fitted = []
        for k, x in enumerate(arguments):
            at = min(k, len(axes) - 1)
            if axes[at] not in (ANY, x.ndim - 1):
                own = _long_axes(x)
                if len(own) > axes[at]:
                    wanted = ("a single number", "a vector", "a matrix", "an array with 3 subscripts")[axes[at]]
                    given = describe_shape(x.shape[1:])
                    raise ValueError(f"the argument {self.parameters[at]} of {self.name} must be {wanted}, not {given}")
                x = _reshaped(x, own + (1,) * (axes[at] - len(own)))
            fitted.append(x)
        return fitted
