"""The 8-bit sketch, for Euclidean and Manhattan scans: four columns to a word, at four times the speed of floats.

Rounding moves a point by a distance that is measured, so by the triangle inequality it adds to the slack.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import by_class, inlined, kernel
from knnsql.kernels.search.lanes import WIDTH
from knnsql.kernels.search.norms import Euclidean, Manhattan, Norm
from knnsql.kernels.search.panels import Boxes, fill, panel_count
from knnsql.kernels.search.sketch import Gauge, Sketch
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import Memory

_MAX_NUMBERS = 32_000  # up to here a sum of squared bytes fits in a word
_MAX_CODES = 4 * 255  # and a count of mismatches in each of a word's bytes
_NO_CODE = 255  # a query's category that no row has
_ONES = 0x01010101


class Bytes(NamedTuple):
    """Panels of words: a row's numbers, its codes, and then its own part of any score.

    ``unit`` is the score of one step in one column.
    """

    words: Array
    unit: float


def suits(norm: Norm, gauge: Gauge, boxes: Boxes) -> bool:
    """Whether a sketch can be scanned as bytes. Mismatches are only counted, so they must all cost the same."""
    return bool(
        isinstance(norm, Euclidean | Manhattan)
        and gauge.numbers <= _MAX_NUMBERS
        and gauge.share < 0
        and len(gauge.costs) <= _MAX_CODES
        and (gauge.costs == gauge.costs[:1]).all()
        and np.isfinite(gauge.costs).all()
        and (boxes.highs[-1, gauge.numbers :] < _NO_CODE).all()
    )


@dataclass(frozen=True)
class Grid:
    """256 steps for each number, from its place in ``corner``."""

    corner: Array
    step: float
    squares: bool

    def words(self, columns: int) -> int:
        """How many words a row of a sketch takes."""
        return sum(-(-count // 4) for count in (len(self.corner), columns - len(self.corner))) + 1

    def place(self, sketch: Array, is_query: bool) -> tuple[Array, Array]:
        """The words of each row of a sketch, and how far it was moved."""
        words, errors = np.zeros((len(sketch), self.words(sketch.shape[1])), np.int32), np.empty(len(sketch))
        _round(sketch, self.corner, self.step, self.squares, is_query, words.view(np.uint8), words, errors)
        return words, errors


@dataclass(frozen=True)
class Quantiser:
    """A grid, the rows on it, and the farthest that it moved one of them."""

    grid: Grid
    rows: Bytes
    error: float

    @classmethod
    def fit(cls, sketch: Sketch, boxes: Boxes, storage: Memory) -> Self:
        norm, gauge = sketch.sketcher.norm, sketch.sketcher.gauge
        low = boxes.lows[-1, : gauge.numbers].min(axis=1).astype(float)
        high = boxes.highs[-1, : gauge.numbers].max(axis=1).astype(float)
        step = max((high - low).max(initial=0) / 255, 2.0**-40)
        grid = Grid(((low + high - 255 * step) / 2).astype(np.float32), step, isinstance(norm, Euclidean))
        panels = storage.empty((panel_count(len(sketch.rows)), grid.words(sketch.sketcher.columns), WIDTH), np.int32)

        def stored(first: int, piece: Array) -> float:
            words, errors = grid.place(piece, is_query=False)
            fill(panels[first:], words)
            return float(errors.max())

        return cls(grid, Bytes(panels, step**norm.p), max(sketch.pieces(stored)))

    def queries(self, sketch: Array, slacks: Array) -> tuple[Array, Array]:
        """The words of sketched queries, and their wider slacks."""
        words, errors = self.grid.place(sketch, is_query=True)
        return words, slacks + errors + self.error


@kernel
def _round(
    sketch: Array, corner: Array, step: float, squares: bool, is_query: bool,
    bytes_: Array, words: Array, errors: Array,
) -> None:  # fmt: skip
    """The last word holds an outer term of one of these. For the first, a query's bytes are stored as q - 128.

    sum((x - q)^2) = sum(x * (x - 256)) - 2 * sum(x * (q - 128)) + sum(q * q)
    sum(|x - q|)   = sum(x)             - 2 * sum(min(x, q))     + sum(q)
    """
    flip, offset, per_step = 128 * (squares and is_query), 256 * (not is_query), 1 / step
    numbers = len(corner)
    for row in range(len(sketch)):
        values, out = sketch[row], bytes_[row]
        own, moved, farthest = 0, 0, 0
        for column in range(numbers):
            # Counted in 256ths of a step and rounded up, because sums of integers use vector instructions.
            fine: Any = np.int32(min(max((np.float64(values[column]) - corner[column]) * per_step * 256, -1e7), 1e7))
            level = min(max((fine + 128) >> 8, 0), 255)
            out[column] = level ^ flip
            own += level * (level - offset if squares else 1)
            miss = abs(fine - 256 * level) + 1
            moved += miss * (miss if squares else 1)
            farthest = max(farthest, miss)
        for column in range(numbers, len(values)):
            out[column + -numbers % 4] = values[column] if 0 <= values[column] < _NO_CODE else _NO_CODE
        words[row, -1] = own
        errors[row] = (math.sqrt(moved) if squares else moved) / 256 * step if farthest < 9e6 else math.inf


_with_inner_terms = by_class(
    {
        Euclidean: lambda norm, sums, row, query: lanes.add_byte_products(sums, row, query),
        Manhattan: lambda norm, sums, row, query: lanes.add_byte_products(sums, lanes.lesser_bytes(row, query), _ONES),
    }
)


def byte_scores(held: Bytes, panel: int, norm: Norm, gauge: Gauge, queries: Array, tile: tuple[int, ...]) -> Any:
    """The scores on the grid of a panel of rows, for each query of a tile."""
    first, first_code = panel * queries.shape[1] * WIDTH, (gauge.numbers + 3) // 4
    if gauge.numbers == 0:
        return lanes.multiply(_mismatches(held.words, first, first_code, queries, tile), gauge.costs[0])
    scores = lanes.multiply(_steps(held.words, first, first_code, norm, queries, tile), held.unit)
    if len(gauge.costs) == 0:
        return scores
    return lanes.multiply_add(_mismatches(held.words, first, first_code, queries, tile), gauge.costs[0], scores)


@inlined
def _steps(words: Array, first: int, first_code: int, norm: Norm, queries: Array, tile: tuple[int, ...]) -> Any:
    columns, inner = queries.shape[1], lanes.zeros(queries, tile)
    for column in range(first_code):
        row_words = lanes.load(words, first + column * WIDTH)
        inner = _with_inner_terms(norm, inner, row_words, lanes.spread(queries, tile, columns, column))
    last = columns - 1
    outer = lanes.add_integers(lanes.load(words, first + last * WIDTH), lanes.spread(queries, tile, columns, last))
    return lanes.to_floats(lanes.subtract_integers(lanes.subtract_integers(outer, inner), inner))


@inlined
def _mismatches(words: Array, first: int, first_code: int, queries: Array, tile: tuple[int, ...]) -> Any:
    columns, counts = queries.shape[1], lanes.zeros(queries, tile)
    for column in range(first_code, columns - 1):
        row_words = lanes.load(words, first + column * WIDTH)
        counts = lanes.count_unequal_bytes(counts, row_words, lanes.spread(queries, tile, columns, column))
    return lanes.to_floats(lanes.add_byte_products(lanes.zeros(queries, tile), counts, _ONES))
