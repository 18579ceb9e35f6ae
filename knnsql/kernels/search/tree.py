"""Order rows as a k-d tree does, with every cut on a multiple of a power of WIDTH.

Each run of WIDTH rows, of WIDTH such runs, and so on is then a compact cell, and the tree needs no pointers.
The order affects only speed: boxes are measured from the rows that end up in them.
"""

import numpy as np

from knnsql.kernels.search.compiling import helper, inlined, kernel
from knnsql.kernels.search.lanes import WIDTH
from knnsql.kernels.search.sketch import Sketch
from knnsql.kernels.search.space import Array
from knnsql.kernels.threads import map_threads

_ROW = (1 << 32) - 1  # a key is a coordinate's bits above the number of its row


def tree_order(drawing: Sketch) -> Array:
    """The positions in a sketch, in tree order."""
    gauge, threads = drawing.sketcher.gauge, drawing.threads
    numbers, mismatches = gauge.numbers, gauge.costs ** np.float32(1 / drawing.sketcher.norm.p)
    sketch = np.empty((len(drawing.rows), drawing.sketcher.columns), np.float32)
    drawing.pieces(lambda first, piece: np.copyto(sketch[first * WIDTH :][: len(piece)], piece))
    keys = np.arange(len(sketch), dtype=np.int64)

    def arrange(cell: tuple[int, int], largest: int) -> list[tuple[int, int]]:
        cells = np.empty((1024, 2), np.int64)
        spreads = np.empty(sketch.shape[1], np.float32)
        left = _arrange(sketch, numbers, mismatches, keys, *cell, largest, cells, spreads)
        return [(start, stop) for start, stop in cells[:left].tolist()]

    # Cells over this size are cut once a round, so that threads soon have one each.
    largest = max(len(sketch) // (4 * threads), 4096)
    cells = [(0, len(sketch))]
    while cells:
        cells = [half for halves in map_threads(lambda cell: arrange(cell, largest), cells, threads) for half in halves]
    return keys.astype(np.int32)


@kernel
def _arrange(
    sketch: Array, numbers: int, mismatches: Array, keys: Array, start: int, stop: int,
    largest: int, cells: Array, spreads: Array,
) -> int:  # fmt: skip
    """Arrange a cell fully or, if it is over ``largest`` rows, cut it once. Returns the count of ``cells`` left."""
    once, pending = stop - start > largest, 1
    cells[0, 0], cells[0, 1] = start, stop
    while pending > 0:
        pending -= 1
        start, stop = cells[pending, 0], cells[pending, 1]
        if stop - start > WIDTH:
            cut = start + _cut(sketch, numbers, mismatches, keys[start:stop], spreads)
            cells[pending, 1], cells[pending + 1, 0], cells[pending + 1, 1] = cut, cut, stop
            pending += 2
            if once:
                break
    return pending


@helper
def _cut(sketch: Array, numbers: int, mismatches: Array, keys: Array, spreads: Array) -> int:
    """Split a cell along its widest column, as near that column's mean as a cut may fall."""
    size = len(keys)
    samples = 12 if size <= 256 else 64
    for column in range(len(spreads)):
        spreads[column] = 0
    for sample in range(samples):
        a, b = sketch[_sampled(keys, sample) & _ROW], sketch[_sampled(keys, sample + 1) & _ROW]
        for column in range(numbers):
            spreads[column] += abs(a[column] - b[column])
        for code in range(len(mismatches)):
            spreads[numbers + code] += mismatches[code] if a[numbers + code] != b[numbers + code] else np.float32(0)
    widest = 0
    for column in range(len(spreads)):
        widest = column if spreads[column] > spreads[widest] else widest

    total = 0.0
    for position in range(size):
        row = keys[position] & _ROW
        value = sketch[row, widest]
        keys[position] = _key(value, row)
        total += value
    below = _partition(keys, _key(np.float32(total / size), _ROW))

    unit = WIDTH
    while unit * WIDTH < size:
        unit *= WIDTH
    cut = min(max((below + unit // 2) // unit, 1), (size - 1) // unit) * unit
    _select(keys[:below] if cut < below else keys[below:], cut if cut < below else cut - below)
    return cut


@inlined
def _key(value: np.float32, row: int) -> int:
    bits = int(np.float32(value).view(np.int32))
    return ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | row


@inlined
def _sampled(keys: Array, nth: int) -> int:
    """Steps of the golden ratio cover a cell evenly and fall in with no pattern of the rows."""
    return keys[((((nth + 1) * 0x9E3779B9) & _ROW) * len(keys)) >> 32]


@helper
def _partition(keys: Array, pivot: int) -> int:
    """Move the keys up to ``pivot`` to the front, without a branch to mispredict, and count them."""
    below = np.uint64(0)
    for position in range(len(keys)):
        key = keys[position]
        keys[position], keys[below] = keys[below], key
        below += np.uint64(key <= pivot)
    return np.int64(below)  # type: ignore[return-value]


@helper
def _select(keys: Array, count: int) -> None:
    """Move the ``count`` smallest keys, which are all distinct, to the front."""
    attempt = 0
    while 0 < count < len(keys):
        a, b, c = _sampled(keys, attempt), _sampled(keys, attempt + 1), _sampled(keys, attempt + 2)
        least, most = min(a, b, c), max(a, b, c)
        # Aiming near the wanted rank discards more than a median would.
        pivot = least if 3 * count < len(keys) else most - 1 if 3 * count > 2 * len(keys) else a ^ b ^ c ^ least ^ most
        below = _partition(keys, pivot)
        keys, count = (keys[:below], count) if count < below else (keys[below:], count - below)
        attempt += 3
