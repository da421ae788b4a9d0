"""The elementary functions of expressions, with their derivatives."""

from collections.abc import Callable
from typing import Any

from pybugs.algebra import scalars, store
from pybugs.algebra.expr import Expr, Primitive, as_expr, concatenate
from pybugs.native import maths


def _fast(function: Callable[..., float], op: int, partials: Any = None, cost: float = 0.4, **traits: Any) -> Primitive:
    return Primitive(function, partials, op=op, vectorises=True, cost=cost, **traits)


def _test(function: Callable[..., float], op: int) -> Primitive:
    return _fast(function, op, lo=0, hi=1, whole=True, flat=True)


# `Expr` reaches these through its operators.
_fast(scalars.multiply, store.MULTIPLY, lambda out, a, b: (b, a))
_fast(scalars.divide, store.DIVIDE, lambda out, a, b: (1 / b, -out / b), 0.6)
_fast(scalars.absolute, store.ABS, lambda out, x: (2 * (x > 0) - 1,), lo=0)
Primitive(scalars.power, lambda out, a, b: (b * a ** (b - 1), out * log(a)), op=store.POWER)
_fast(scalars.rescue, store.RESCUE, lambda out, x, plain, fused: (0, 0, 1))
_test(scalars.at_most, store.AT_MOST)
_test(scalars.less, store.LESS)
_test(scalars.equal, store.EQUAL)

square = _fast(scalars.square, store.SQUARE, lambda out, x: (2 * x,), lo=0)
sqrt = _fast(scalars.sqrt, store.SQRT, lambda out, x: (0.5 / out,), 1, lo=0)
exp: Primitive = _fast(maths.positive_exp, store.EXP, lambda out, x: (out,), 1.5)
log: Primitive = _fast(maths.log, store.LOG, lambda out, x: (1 / x,), 2)
ilogit = _fast(maths.ilogit, store.ILOGIT, lambda out, x: (out * (1 - out),), 2)
softplus = _fast(maths.softplus, store.SOFTPLUS, lambda out, x: (ilogit(x),), 4, lo=0)
log1mexp = _fast(maths.log1mexp, store.LOG1MEXP, lambda out, x: (-exp(x - out),), 5, hi=0)
_share = Primitive(scalars.share, lambda out, part, total: (out, -out), lo=0, hi=1, vectorises=True, cost=1.7)
logaddexp = _fast(maths.logaddexp, store.LOGADDEXP, lambda out, a, b: (_share(a, out), _share(b, out)), 4.5)
floor = _fast(scalars.floor, store.FLOOR, whole=True, flat=True)
minimum = _fast(scalars.minimum, store.MINIMUM, lambda out, a, b: (a < b, ~(a < b)))
maximum = _fast(scalars.maximum, store.MAXIMUM, lambda out, a, b: (b < a, ~(b < a)))
where = _fast(scalars.where, store.WHERE, lambda out, c, a, b: (0, c != 0, c == 0))
# The log of an indicator: 0 where the condition holds, and -inf where it does not.
require = _fast(scalars.require, store.REQUIRE, hi=0, flat=True)
# The identity, as a node of its own that no rule looks through.
hold = _fast(scalars.same, store.HOLD, lambda out, x: (1,))
# lookup(index, table): counting from 1 along the table's last axis; NaN for any other index.
lookup = Primitive(scalars.lookup, op=store.LOOKUP, cost=2)


def fold(combine: Callable[[Expr, Expr], Expr], x: Any) -> Expr:
    """Reduce the last axis in pairs, so that the result is only logarithmically deep."""
    x = as_expr(x)
    while (count := x.shape[-1]) > 1:
        half = count // 2
        pairs = combine(x[..., :half], x[..., half : 2 * half])
        x = concatenate([pairs, x[..., 2 * half :]]) if count % 2 else pairs
    return x[..., 0]


def logsumexp(x: Any) -> Expr:
    return fold(logaddexp, x)
