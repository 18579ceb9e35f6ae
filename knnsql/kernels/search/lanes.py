"""Vector instructions for Numba, as LLVM's portable vector types.

A value of type Lanes holds WIDTH numbers, one for each row of a panel, or that many for each query of a tile.
Arrays are addressed flat and without checks.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

_FEATURES = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))

# The totals of a tile fill half of the CPU's vector registers.
WIDTH, TILE = (32, 8) if "+avx512f" in _FEATURES else (16, 4)

_F32, _I8, _I16, _I32, _I64 = ir.FloatType(), *map(ir.IntType, (8, 16, 32, 64))


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Lanes({element}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), lanes.count))


_FLOATS = Lanes(types.float32, WIDTH)


def _select(builder: Any, vector: Any, positions: Any, second: Any = None) -> Any:
    mask = list(positions)
    return builder.shuffle_vector(vector, second or vector, ir.Constant(ir.VectorType(_I32, len(mask)), mask))


def _filled(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _I32(0))
    return _select(builder, single, [0] * count)


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_select(builder, first, range(2 * first.type.count), second) for first, second in pairs]
    return parts[0]


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _lanewise(emit: Callable[..., Any], element: Any = None) -> Callable[..., Any]:
    """Type ``emit(builder, *vectors)``, spreading scalars and single panels over the widest operand."""

    def typed(*operands: Any) -> Any:
        count = max(operand.count for operand in operands if isinstance(operand, Lanes))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vectors = [
                _select(builder, value, [lane % kind.count for lane in range(count)])
                if isinstance(kind, Lanes)
                else _filled(builder, context.cast(builder, value, kind, operands[0].element), count)
                for kind, value in zip(operands, values, strict=True)
            ]
            return emit(builder, *vectors)

        return Lanes(element or operands[0].element, count)(*operands), generate

    return typed


def _unary(emit: Callable[..., Any], element: Any = None) -> Any:
    return intrinsic(lambda _, a: _lanewise(emit, element)(a))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _lanewise(emit)(a, b))


def _ternary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b, c: _lanewise(emit)(a, b, c))


def _quaternary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b, c, d: _lanewise(emit)(a, b, c, d))


def _float_function(name: str) -> Callable[..., Any]:
    return lambda builder, *values: _call(builder, f"llvm.{name}.v{values[0].type.count}f32", values[0].type, *values)


def _four_byte_products(builder: Any, totals: Any, unsigned: Any, signed: Any) -> Any:
    count = totals.type.count
    step = 16 if "+avx512vnni" in _FEATURES else 8 if "+avxvnni" in _FEATURES else 0
    if step:
        # LLVM does not find this instruction by itself, and it doubles the speed of the portable form below.
        parts = []
        for start in range(0, count, step):
            total, *words = (_select(builder, v, range(start, start + step)) for v in (totals, unsigned, signed))
            operands = [builder.bitcast(word, ir.VectorType(_I8, 4 * step)) for word in words]
            parts.append(_call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * step}", total.type, total, *operands))
        return _joined(builder, parts)
    left, right = (builder.bitcast(words, ir.VectorType(_I16, 2 * count)) for words in (unsigned, signed))
    eight = _constant(left, 8)
    for a, b in ((builder.shl(left, eight), builder.shl(right, eight)), (left, right)):
        bytes_ = (builder.lshr(a, eight), builder.ashr(b, eight))
        products = builder.mul(*(builder.sext(half, ir.VectorType(_I32, 2 * count)) for half in bytes_))
        pairs = builder.add(*(_select(builder, products, range(first, 2 * count, 2)) for first in (0, 1)))
        totals = builder.add(totals, pairs)
    return totals


def _retyped(vector: Any, element: Any) -> Any:
    return ir.VectorType(element, vector.type.count)


def _bytewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Apply ``emit`` to the four bytes of each word."""

    def on_words(builder: Any, *words: Any) -> Any:
        bytes_ = (builder.bitcast(word, ir.VectorType(_I8, 4 * word.type.count)) for word in words)
        return builder.bitcast(emit(builder, *bytes_), words[0].type)

    return on_words


add = _binary(lambda builder, a, b: builder.fadd(a, b))
subtract = _binary(lambda builder, a, b: builder.fsub(a, b))
multiply = _binary(lambda builder, a, b: builder.fmul(a, b))
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
absolute = _unary(_float_function("fabs"))
floor = _unary(_float_function("floor"))
multiply_add = _ternary(_float_function("fmuladd"))
where_different = _quaternary(
    lambda builder, a, b, then, otherwise: builder.select(builder.fcmp_ordered("!=", a, b), then, otherwise)
)

add_integers = _binary(lambda builder, a, b: builder.add(a, b))
subtract_integers = _binary(lambda builder, a, b: builder.sub(a, b))
add_byte_products = _ternary(_four_byte_products)
"""Adds to each total the products of the four unsigned bytes of a word with the four signed bytes of another."""

lesser_bytes = _binary(_bytewise(lambda builder, a, b: builder.select(builder.icmp_unsigned("<", a, b), a, b)))
count_unequal_bytes = _ternary(
    _bytewise(
        lambda builder, counts, a, b: builder.sub(counts, builder.sext(builder.icmp_unsigned("!=", a, b), a.type))
    )
)

to_floats = _unary(lambda builder, a: builder.sitofp(a, _retyped(a, _F32)), types.float32)
to_integers = _unary(lambda builder, a: builder.fptosi(a, _retyped(a, _I32)), types.int32)
float_bits = _unary(lambda builder, a: builder.bitcast(a, _retyped(a, _I32)), types.int32)
from_float_bits = _unary(lambda builder, a: builder.bitcast(a, _retyped(a, _F32)), types.float32)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """WIDTH elements of an array."""
    result = Lanes(array.dtype, WIDTH)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), typ=context.get_value_type(result), align=4)

    return result(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def spread(_: Any, array: Any, tile: Any, stride: Any, column: Any) -> Any:
    """Element ``row * stride + column`` of an array for each row in the tuple ``tile``, each WIDTH times over."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offsets = (
            builder.add(builder.mul(row, values[2]), values[3]) for row in cgutils.unpack_tuple(builder, values[1])
        )
        elements = (builder.load(_address(context, builder, array, values[0], offset)) for offset in offsets)
        return _joined(builder, [_filled(builder, element, WIDTH) for element in elements])

    return Lanes(array.dtype, WIDTH * tile.count)(array, tile, types.intp, types.intp), generate


@intrinsic
def zeros(_: Any, like: Any, tile: Any) -> Any:
    """Zeros of an array's element type, for each query of a tile."""
    result = Lanes(like.dtype, WIDTH * tile.count)
    return result(like, tile), lambda context, *_: ir.Constant(context.get_value_type(result), None)


@intrinsic
def at_most(_: Any, lanes: Any, limit: Any) -> Any:
    """A bit for each lane of one panel that is at most ``limit``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = builder.fcmp_ordered("<=", values[0], _filled(builder, values[1], WIDTH))
        return builder.zext(builder.bitcast(passed, ir.IntType(WIDTH)), _I64)

    return types.int64(_FLOATS, types.float32), generate


@intrinsic
def any_at_most(_: Any, lanes: Any, limits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = builder.fcmp_ordered("<=", *values)
        return _call(builder, f"llvm.vector.reduce.or.v{lanes.count}i1", ir.IntType(1), passed)

    return types.boolean(lanes, limits), generate


@intrinsic
def smallest(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [vector] = values
        while (half := vector.type.count // 2) > 0:
            low, high = _select(builder, vector, range(half)), _select(builder, vector, range(half, 2 * half))
            vector = builder.select(builder.fcmp_ordered("<", low, high), low, high)
        return builder.extract_element(vector, _I32(0))

    return types.float32(_FLOATS), generate


@intrinsic
def without(_: Any, lanes: Any, bits: Any) -> Any:
    """One panel with infinity in the lanes whose bits are set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.trunc(values[1], ir.IntType(WIDTH)), ir.VectorType(ir.IntType(1), WIDTH))
        return builder.select(mask, _constant(values[0], float("inf")), values[0])

    return _FLOATS(_FLOATS, types.int64), generate


@intrinsic
def shifted(_: Any, lanes: Any, last: Any) -> Any:
    """One panel without its first lane, and then ``last``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _select(builder, values[0], range(1, WIDTH + 1), _filled(builder, values[1], WIDTH))

    return _FLOATS(_FLOATS, types.float32), generate


@intrinsic
def in_lane(_: Any, lanes: Any, lane: Any) -> Any:
    return types.float32(_FLOATS, types.int64), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(*values)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching an element's cache line. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.intp), generate
