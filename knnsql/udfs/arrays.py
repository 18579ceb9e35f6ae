"""Between Arrow and NumPy, through buffers. ``pa.array`` and ``to_numpy`` would import pandas, which is slow."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike

from knnsql.kernels.search.space import Array

_DTYPES = {pa.int32(): np.int32, pa.int64(): np.int64, pa.float64(): np.float64}


def whole(column: Any) -> Any:
    """A UDF's argument as one array."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def present(column: Any) -> Array:
    """Which values are not NULL."""
    if column.null_count == 0:
        return np.ones(len(column), bool)
    bits = np.unpackbits(np.frombuffer(column.buffers()[0], np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].view(bool)


def to_numpy(column: Any, missing: float) -> Array:
    values = np.frombuffer(column.buffers()[1] or b"", _DTYPES[column.type])[
        column.offset : column.offset + len(column)
    ]
    values = np.where(present(column), values, missing) if column.null_count else values
    # Numba would compile a kernel anew for an array that differs in this.
    values.flags.writeable = False
    return values


def from_numpy(values: ArrayLike, dtype: DTypeLike | None = None) -> Any:
    flat = np.ascontiguousarray(values, dtype)
    return pa.Array.from_buffers(pa.from_numpy_dtype(flat.dtype), len(flat), [None, pa.py_buffer(flat)])


def struct_of_lists(sizes: Array, fields: dict[str, Array]) -> Any:
    """A struct of lists with these ``sizes``, NULL where they are empty."""
    offsets, children = offsets_of(sizes), [from_numpy(values) for values in fields.values()]
    validity = None if sizes.all() else pa.py_buffer(np.packbits(sizes > 0, bitorder="little"))
    lists = [
        pa.Array.from_buffers(pa.list_(child.type), len(sizes), [validity, offsets.buffers()[1]], children=[child])
        for child in children
    ]
    kind = pa.struct([(name, column.type) for name, column in zip(fields, lists, strict=True)])
    return pa.Array.from_buffers(kind, len(sizes), [validity], children=lists)


def offsets_of(sizes: Array) -> Any:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return from_numpy(offsets)
