"""The rules applied to every new node: constant folding, collecting sums, and fusing logs with links.

The fusions make densities both fast and right in the tails: log(1 - ilogit(x)) never forms 1 - ilogit(x).
A node that is asked for AS_WRITTEN gets only those of `written.py`.
"""

import math

from pybugs.algebra import store
from pybugs.algebra.shapes import absorbs, adds_counts, affine, can_cancel
from pybugs.algebra.store import (
    AS_WRITTEN,
    CONSTANT,
    DIVIDE,
    EXP,
    ILOGIT,
    LINEAR,
    LOG,
    MULTIPLY,
    ONE,
    POWER,
    SQRT,
    SQUARE,
    ZERO,
    Store,
    combination,
    constant,
    operation,
    stored,
)
from pybugs.algebra.written import operation_as_written, sum_as_written
from pybugs.native.jit import Floats, Ints, jump, kernel, local_floats, local_longs, routine
from pybugs.native.maths import log

NO_RULE = -1
DEEPEST = 6  # rules that descend stop here, so that a long product costs no more than a short one
WIDEST_MERGED = 2  # wider sums stay nodes of their own, or a running total would grow quadratically
WIDEST_SORTED = 24


@routine
def _linear(g: Store, n: int, args: Ints, weights: Floats, exact: bool) -> int:
    """The terms are collected in the free space after the last edge."""
    free = g.counters[store.EDGES]
    terms, scales, count, offset = g.arg + free, g.weight + free, 0, 0.0
    room = g.counters[store.EDGE_ROOM] - free - 1
    widest = WIDEST_MERGED
    for k in range(n):
        # In a - max(a, b) a tie must come out as exactly 0, so a must be rounded here as it is there.
        op = g.op[args[k]]
        if op == store.LOOKUP or op == store.WHERE or op == store.MINIMUM or op == store.MAXIMUM:
            widest = 0
    for k in range(n):
        node, weight = args[k], weights[k]
        if weight == 0.0:
            continue
        first, width = g.start[node], g.start[node + 1] - g.start[node]
        merged = g.op[node] == LINEAR and width - (g.arg[first + width - 1] == ONE) <= widest
        merged = merged and (exact or not can_cancel(g, int(node)))
        for j in range(width if merged else 1):
            term, scale = (g.arg[first + j], weight * g.weight[first + j]) if merged else (node, weight)
            if g.op[term] == CONSTANT:
                offset += scale * g.lo[term]
            elif g.seen[term]:
                scales[g.seen[term] - 1] += scale
            elif count < room:
                terms[count], scales[count] = term, scale
                count += 1
                g.seen[term] = count
            else:
                g.counters[store.NEEDS] = store.ROOM
    kept = 0
    for k in range(count):
        term, scale = terms[k], scales[k]
        g.seen[term] = 0
        if scale != 0.0:
            at = kept
            while count <= WIDEST_SORTED and at > 0 and terms[at - 1] > term:
                terms[at], scales[at] = terms[at - 1], scales[at - 1]
                at -= 1
            terms[at], scales[at] = term, scale
            kept += 1
    if kept == 0 or absorbs(g, offset, kept, terms):
        return constant(g.handle, offset)
    if offset != 0.0:
        terms[kept], scales[kept] = ONE, offset
        kept += 1
    elif kept == 1 and scales[0] == 1.0:
        return terms[0]
    return stored(g.handle, LINEAR, kept, terms, scales)


@routine
def _may_hide(g: Store, product: int) -> bool:
    """Zero times anything is zero, but log(0) plus anything is not log(0)."""
    irregular = store.IRREGULAR if g.hi[product] == math.inf else store.UNDEFINED
    return g.lo[product] == 0.0 and g.traits[product] & store.LUMPY != 0 and g.traits[product] & irregular != 0


@routine
def _may_be_huge(g: Store, node: int) -> bool:
    huge = g.wild[node] != 0 or g.traits[node] & store.INFINITE != 0
    for edge in range(g.start[node], g.start[node + 1]):
        huge |= abs(g.weight[edge]) > store.TAME
    return huge


@routine
def _log(g: Store, x: int, nesting: int) -> int:
    h, deeper = g.handle, nesting + 1
    scale, inner, offset = affine(g, x)
    op, first = g.op[inner], g.start[inner]
    a, b = int(g.arg[first]), int(g.arg[first + 1])
    if g.whole[x] == store.WHOLE and g.lo[x] >= 0.0 and g.hi[x] <= 1.0:
        return operation(h, store.REQUIRE, x, -1, -1, 0)
    if inner != x:
        result, factor = NO_RULE, offset
        if offset == 0.0 and scale > 0.0:
            result, factor = operation(h, LOG, inner, -1, -1, nesting), scale
        elif offset > 0.0 and scale == -offset and op == ILOGIT:
            result = combination(h, -1.0, operation(h, store.SOFTPLUS, a, -1, -1, 0), 0.0, ONE)
        elif offset > 0.0 and scale == -offset and op == store.PHI:
            result = operation(h, store.LOG_PHI, combination(h, -1.0, a, 0.0, ONE), -1, -1, 0)
        elif offset > 0.0 and op == EXP:
            shifted = combination(h, 1.0, a, log(abs(scale) / offset), ONE)
            result = operation(h, store.SOFTPLUS if scale > 0.0 else store.LOG1MEXP, shifted, -1, -1, 0)
        return result if result == NO_RULE else combination(h, 1.0, result, log(factor), ONE)
    if op == EXP:
        return a
    if op == ILOGIT and _may_be_huge(g, a):
        negated = combination(h, -1.0, a, 0.0, ONE)
        return combination(h, -1.0, operation(h, store.SOFTPLUS, negated, -1, -1, 0), 0.0, ONE)
    if op == ILOGIT:  # this form shares its softplus with log(1 - p), and sums the data's part once
        return combination(h, 1.0, a, -1.0, operation(h, store.SOFTPLUS, a, -1, -1, 0))
    if op == store.PHI:
        return operation(h, store.LOG_PHI, a, -1, -1, 0)
    if nesting >= DEEPEST:
        return NO_RULE
    if op in (MULTIPLY, DIVIDE) and g.lo[a] >= 0.0 and g.lo[b] >= 0.0 and not _may_hide(g, x):
        left, right = operation(h, LOG, a, -1, -1, deeper), operation(h, LOG, b, -1, -1, deeper)
        return combination(h, 1.0, left, 1.0 if op == MULTIPLY else -1.0, right)
    if op in (SQUARE, SQRT) and g.lo[a] >= 0.0:
        return combination(h, 2.0 if op == SQUARE else 0.5, operation(h, LOG, a, -1, -1, deeper), 0.0, ONE)
    if op == POWER and g.lo[a] >= 0.0:
        return operation(h, MULTIPLY, b, operation(h, LOG, a, -1, -1, deeper), -1, deeper)
    if op == store.WHERE:
        left, right = operation(h, LOG, b, -1, -1, deeper), operation(h, LOG, int(g.arg[first + 2]), -1, -1, deeper)
        return operation(h, store.WHERE, a, left, right, deeper)
    return NO_RULE


@routine
def _scaled_operation(h: int, scale: float, op: int, a: int, b: int) -> int:
    return combination(h, scale, operation(h, op, a, b, -1, 0), 0.0, ONE)


@routine
def _product(g: Store, op: int, a: int, b: int) -> int:
    h = g.handle
    if a == ZERO or (b == ZERO and op == MULTIPLY):
        return ZERO
    if op == MULTIPLY:
        if g.op[a] == CONSTANT or (g.op[b] != CONSTANT and a > b):
            a, b = b, a
        if g.op[b] == CONSTANT:
            return combination(h, g.lo[b], a, 0.0, ONE) if abs(g.lo[b]) < math.inf else NO_RULE
        if a == b:
            return operation(h, SQUARE, a, -1, -1, 0)
    elif g.op[b] == CONSTANT:
        # 49 * (1 / 49) is not 1, and a count or a capped value is often exactly at a limit.
        exact = (g.whole[a] != store.NOT_WHOLE or g.op[a] == store.MINIMUM or g.op[a] == store.MAXIMUM) and b != ONE
        return NO_RULE if exact or not 0.0 < abs(g.lo[b]) < math.inf else combination(h, 1.0 / g.lo[b], a, 0.0, ONE)
    elif g.whole[a] != store.NOT_WHOLE and g.whole[b] != store.NOT_WHOLE:
        return NO_RULE
    a_scale, a_inner, a_offset = affine(g, a)
    b_scale, b_inner, b_offset = affine(g, b)
    if a_inner != a and a_offset == 0.0:
        return _scaled_operation(h, a_scale, op, a_inner, b)
    if b_inner != b and b_offset == 0.0:
        return _scaled_operation(h, b_scale if op == MULTIPLY else 1.0 / b_scale, op, a, b_inner)
    if op == DIVIDE and g.op[b_inner] == EXP and (b_inner == b or b_scale == b_offset == 1.0):
        exponent = int(g.arg[g.start[b_inner]])
        if a == b_inner != b:
            return operation(h, ILOGIT, exponent, -1, -1, 0)
        negated = combination(h, -1.0, exponent, 0.0, ONE)
        return operation(h, MULTIPLY, a, operation(h, EXP if b_inner == b else ILOGIT, negated, -1, -1, 0), -1, 0)
    return NO_RULE


@routine
def _power(g: Store, op: int, a: int, b: int) -> int:
    h = g.handle
    if op == POWER and g.op[b] == CONSTANT:
        if b in (ZERO, ONE):
            return a if b == ONE else ONE
        if abs(g.lo[b]) in (2.0, 0.5):
            root = operation(h, SQUARE if abs(g.lo[b]) == 2.0 else SQRT, a, -1, -1, 0)
            return root if g.lo[b] > 0.0 else operation(h, DIVIDE, ONE, root, -1, 0)
    scale, inner, offset = affine(g, a)
    if op == POWER:
        by_logs = g.lo[a] >= 0.0 and (g.whole[a] == store.NOT_WHOLE or g.whole[b] == store.NOT_WHOLE)
    else:
        by_logs = g.op[inner] == EXP and scale > 0.0 and offset == 0.0
        b = constant(h, 2.0 if op == SQUARE else 0.5)
    if by_logs:
        return operation(h, EXP, operation(h, MULTIPLY, b, operation(h, LOG, a, -1, -1, 0), -1, 0), -1, -1, 0)
    return NO_RULE


@routine
def _choice(g: Store, op: int, args: Ints, a: int, b: int) -> int:
    """Comparisons and selections that the intervals of their arguments decide."""
    below, above = g.hi[a] < g.lo[b], g.lo[a] > g.hi[b]
    if op == store.WHERE:
        if a == ZERO or g.lo[a] > 0.0 or b == args[2]:
            return args[2] if a == ZERO else b
    elif op == store.LOOKUP:
        if g.op[a] == CONSTANT and g.op[b] == store.PACK:
            inside = g.whole[a] == store.WHOLE and 1 <= g.lo[a] <= g.start[b + 1] - g.start[b]
            return g.arg[g.start[b] + int(g.lo[a]) - 1] if inside else constant(g.handle, math.nan)
    elif op == store.REQUIRE:
        if g.lo[a] > 0.0:
            return ZERO
    elif op == store.AT_MOST:
        if above or g.hi[a] <= g.lo[b]:
            return ZERO if above else ONE
    elif op == store.LESS:
        if below or g.lo[a] >= g.hi[b]:
            return ONE if below else ZERO
    elif op == store.EQUAL:
        if below or above or (a == b and g.op[a] != CONSTANT):
            return ONE if a == b else ZERO
    elif op == store.LOGADDEXP:
        if not (g.hi[a] > -math.inf and g.hi[b] > -math.inf):
            return a if g.hi[a] > -math.inf else b
    elif op in (store.MINIMUM, store.MAXIMUM):
        if g.hi[a] <= g.lo[b] or g.lo[a] >= g.hi[b]:
            return a if (g.hi[a] <= g.lo[b]) == (op == store.MINIMUM) else b
    elif (op == store.ABS and g.lo[a] >= 0.0) or (op == store.FLOOR and g.whole[a] == store.WHOLE):
        return a
    elif op == EXP and g.op[a] == LOG and g.lo[g.arg[g.start[a]]] >= 0.0:
        return g.arg[g.start[a]]
    return NO_RULE


@routine
def _fold(g: Store, op: int, n: int, args: Ints) -> int:
    """Run the operation's own kernel on one element."""
    if not g.kernels[op]:
        g.counters[store.NEEDS] = op
        return ONE
    values, words = local_floats(16), local_longs(16)
    words[0], words[1] = 1, 0
    for k in range(n):
        values[k + 1], words[k + 2] = g.lo[args[k]], k + 1
    jump(g.kernels[op], values, words)
    return constant(g.handle, values[0])


@kernel
def simplify(g: Store, request: int, n: int, args: Ints, weights: Floats, nesting: int) -> int:
    op = request & (AS_WRITTEN - 1)
    if op == LINEAR:
        exact = adds_counts(g, n, args, weights)
        return _linear(g, n, args, weights, exact) if exact or request == op else sum_as_written(g, n, args, weights)
    known = 0
    for k in range(n):
        known += g.op[args[k]] == CONSTANT
    if known == n and g.treatment[op] == store.FOLDS:
        return _fold(g, op, n, args)
    if request != op and (MULTIPLY <= op <= LOG or op in (ILOGIT, store.PHI)):
        return operation_as_written(g, op, n, args, weights)
    result = NO_RULE
    if op != store.PACK and store.LOOKUP <= op < store.FIRST_FREE:
        a, b = int(args[0]), int(args[min(1, n - 1)])
        if op == LOG:
            result = _log(g, a, nesting)
        elif op in (MULTIPLY, DIVIDE):
            result = _product(g, op, a, b)
        elif op in (POWER, SQUARE, SQRT):
            result = _power(g, op, a, b)
        else:
            result = _choice(g, op, args, a, b)
    return stored(g.handle, op, n, args, weights) if result == NO_RULE else result
