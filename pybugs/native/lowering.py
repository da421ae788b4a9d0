"""The LLVM behind the intrinsics of `language.py`, and the entry points that turn words into a kernel's arguments."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from pybugs.native import language

WORD, DOUBLE = ir.IntType(64), ir.DoubleType()
FLOATS, LONGS, INTS = (types.CPointer(t) for t in (types.float64, types.int64, types.int32))
ENTRY = ir.FunctionType(WORD, [DOUBLE.as_pointer(), WORD.as_pointer()])
SIGNATURE = types.int64(FLOATS, LONGS)


def _define(stub: Callable[..., Any], result: Any, build: Callable[..., Any], *wanted: Any) -> None:
    """Give a stub its result type and its code. Arguments are cast to the `wanted` types; None keeps one as is."""

    def result_type(*given: Any) -> Any:
        return result if isinstance(result, types.Type) else result(*given)

    typers = [lambda a: result_type(a), lambda a, b: result_type(a, b), lambda a, b, c: result_type(a, b, c)]
    type_callable(stub)(lambda context: typers[len(wanted) - 1])

    @lower_builtin(stub, *[types.Any] * len(wanted))
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        targets = [signature.return_type if want == "result" else want for want in wanted]
        cast = [
            value if target is None else context.cast(builder, value, given, target)
            for value, given, target in zip(values, signature.args, targets, strict=True)
        ]
        return build(builder, *cast)


def _to_word(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.PointerType):
        return builder.ptrtoint(value, WORD)
    if value.type == DOUBLE:
        return builder.bitcast(value, WORD)
    return value if value.type == WORD else builder.zext(value, WORD)


def _jump(builder: Any, address: Any, memory: Any, words: Any) -> Any:
    return builder.call(builder.inttoptr(address, ENTRY.as_pointer()), [memory, words])


def _invoke(builder: Any, address: Any, arguments: Any) -> Any:
    values = cgutils.unpack_tuple(builder, arguments, len(arguments.type))
    words = cgutils.alloca_once(builder, WORD, size=len(values))
    for k, value in enumerate(values):
        builder.store(_to_word(builder, value), builder.gep(words, [WORD(k)]))
    return _jump(builder, address, ir.Constant(DOUBLE.as_pointer(), None), words)


def _llvm_function(name: str) -> Callable[..., Any]:
    def build(builder: Any, *values: Any) -> Any:
        signature = ir.FunctionType(DOUBLE, [DOUBLE] * len(values))
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)

    return build


def _define_local(stub: Callable[..., Any], pointer: Any) -> None:
    @intrinsic(prefer_literal=True)
    def allocate(typing: Any, size: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return cgutils.alloca_once(builder, context.get_data_type(pointer.dtype), size=size.literal_value)

        return pointer(size), build

    # Merged before typing, so that the room belongs to the caller's frame.
    overload(stub, inline="always", prefer_literal=True, strict=False)(lambda size: lambda size: allocate(size))


F, L = types.float64, types.int64
_define(language.jump, L, _jump, L, None, None)
_define(language.invoke, L, _invoke, L, None)
_define(language.as_longs, LONGS, lambda b, p: b.inttoptr(_to_word(b, p), WORD.as_pointer()), None)
_define(language.as_floats, FLOATS, lambda b, p: b.inttoptr(p, DOUBLE.as_pointer()), L)
_define(language.bits_of, L, lambda b, x: b.bitcast(x, WORD), F)
_define(language.float_of, F, lambda b, x: b.bitcast(x, DOUBLE), L)
_define(language.fma, F, _llvm_function("llvm.fmuladd.f64"), F, F, F)
_define(language.floor, F, _llvm_function("llvm.floor.f64"), F)
_define(language.wrapping_add, L, lambda b, x, y: b.add(x, y), L, L)
_define(language.wrapping_multiply, L, lambda b, x, y: b.mul(x, y), L, L)
_define(language.shift_right, L, lambda b, x, y: b.lshr(x, y), L, L)
_define(
    language.choose,
    lambda c, a, b: F if types.float64 in (a, b) else L,
    lambda builder, c, a, b: builder.select(c, a, b),
    types.boolean,
    "result",
    "result",
)
_define_local(language.local_floats, FLOATS)
_define_local(language.local_ints, INTS)
_define_local(language.local_longs, LONGS)


@intrinsic
def _advance(typing: Any, pointer: Any, count: Any) -> Any:
    return pointer(pointer, L), lambda context, builder, signature, values: builder.gep(values[0], [values[1]])


@overload(operator.add, jit_options={"forceinline": True}, strict=False)
def _add_to_pointer(pointer: Any, count: Any) -> Any:
    return (lambda pointer, count: _advance(pointer, count)) if isinstance(pointer, types.CPointer) else None


def numba_type(kind: Any) -> Any:
    if kind is int or kind is float:
        return L if kind is int else F
    if issubclass(kind, tuple):
        return types.BaseTuple.from_types([numba_type(k) for k in kind.__annotations__.values()], kind)
    return types.CPointer(getattr(types, kind.dtype))


def _from_words(context: Any, builder: Any, kinds: Any, memory: Any, words: Any) -> list[Any]:
    """The inverse of `jit.to_words`."""
    values, used = [], 0
    for kind in kinds:
        if kind is language.Memory:
            values.append(memory)
            continue
        word = builder.load(builder.gep(words, [WORD(used)]))
        used += 1
        if kind is int or kind is float:
            values.append(word if kind is int else builder.bitcast(word, DOUBLE))
        elif kind is language.Own:
            values.append(builder.gep(memory, [word]))
        elif issubclass(kind, tuple):
            inner = builder.inttoptr(word, WORD.as_pointer())
            fields = _from_words(context, builder, kind.__annotations__.values(), memory, inner)
            values.append(context.make_tuple(builder, numba_type(kind), fields))
        else:
            values.append(builder.inttoptr(word, context.get_value_type(numba_type(kind))))
    return values


def _call(context: Any, builder: Any, kernel: language.Definition, values: list[Any], result: Any) -> Any:
    typing = context.typing_context
    function = typing.resolve_value_type(kernel.function)
    signature = function.get_call_type(typing, tuple(numba_type(kind) for kind in kernel.kinds), {})
    answer = context.get_function(function, signature)(builder, values)
    return None if result is None else context.cast(builder, answer, signature.return_type, result)


def _elementwise(context: Any, builder: Any, kernel: language.Definition, memory: Any, words: Any) -> Any:
    """The words are the count, then the offsets of the results and of each operand."""
    operand_kinds = [kind for kind in kernel.kinds if kind not in (language.Memory, language.Result)]
    count, out, *operands = _from_words(
        context, builder, [int] + [language.Own] * (1 + len(operand_kinds)), memory, words
    )
    with cgutils.for_range(builder, count) as loop:
        values, remaining = [], iter(operands)
        for kind in kernel.kinds:
            if kind is language.Memory:
                values.append(memory)
                continue
            value = builder.load(builder.gep(out if kind is language.Result else next(remaining), [loop.index]))
            values.append(value if kind is float else builder.gep(memory, [builder.fptosi(value, WORD)]))
        if language.Result in kernel.kinds:
            _call(context, builder, kernel, values, None)
        else:
            builder.store(_call(context, builder, kernel, values, F), builder.gep(out, [loop.index]))
    return WORD(0)


def entry_point(kernel: language.Definition) -> Callable[..., int]:
    @intrinsic
    def enter(typing: Any, memory: Any, words: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if kernel.elementwise:
                return _elementwise(context, builder, kernel, *values)
            return _call(context, builder, kernel, _from_words(context, builder, kernel.kinds, *values), L)

        return SIGNATURE, build

    return lambda memory, words: enter(memory, words)
