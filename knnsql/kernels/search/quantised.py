"""The 8-bit sketch, for Euclidean scans: four coordinates to a word, and up to four times the speed of floats.

Rounding moves a point by a distance that is measured, so by the triangle inequality it adds to the slack.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import kernel
from knnsql.kernels.search.lanes import WIDTH
from knnsql.kernels.search.norms import Norm
from knnsql.kernels.search.panels import Boxes, in_parts, to_panels
from knnsql.kernels.search.sketch import Gauge
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import Memory

MAX_COLUMNS = 32_000
"""Up to here a sum of squared bytes fits in a word."""


class Bytes(NamedTuple):
    """Panels of words: a row's unsigned bytes, then its own part of any squared distance."""

    words: Array
    squared_step: float


@dataclass(frozen=True)
class Quantiser:
    """A grid of 256 steps a column, the rows on it, and the farthest that it moved one of them."""

    corner: Array
    step: float
    rows: Bytes
    error: float

    @classmethod
    def fit(cls, sketch: Array, order: Array, boxes: Boxes, storage: Memory, threads: int) -> Self:
        low, high = boxes.lows[-1].min(axis=1).astype(float), boxes.highs[-1].max(axis=1).astype(float)
        step = max((high - low).max() / 255, 2.0**-40)
        corner = ((low + high - 255 * step) / 2).astype(np.float32)
        words, errors = _on_grid(sketch, corner, step, False, threads)
        return cls(corner, step, Bytes(to_panels(words, order, storage, threads), step * step), errors.max())

    def queries(self, sketch: Array, slacks: Array) -> tuple[Array, Array]:
        """The words of sketched queries, and their wider slacks."""
        words, errors = _on_grid(sketch, self.corner, self.step, True, 1)
        return words, slacks + errors + self.error


def _on_grid(sketch: Array, corner: Array, step: float, signed: bool, threads: int) -> tuple[Array, Array]:
    words, errors = np.zeros((len(sketch), -(-sketch.shape[1] // 4) + 1), np.int32), np.empty(len(sketch))
    in_parts(
        lambda *span: _round(sketch, corner, step, signed, words.view(np.uint8), words, errors, *span),
        len(sketch),
        threads,
    )
    return words, errors


@kernel
def _round(
    sketch: Array,
    corner: Array,
    step: float,
    signed: bool,
    bytes_: Array,
    words: Array,
    errors: Array,
    start: int,
    stop: int,
) -> None:
    """A row's bytes x are stored as they are, and a query's q as q - 128. The last word holds an outer term of

    |x - q|^2 = sum(x * (x - 256)) - 2 * sum(x * (q - 128)) + sum(q * q)
    """
    flip, offset, per_step = (128, 0, 1 / step) if signed else (0, 256, 1 / step)
    for row in range(start, stop):
        values, out = sketch[row], bytes_[row]
        own, moved, farthest = 0, 0, 0
        for column in range(len(values)):
            # Counted in 256ths of a step and rounded up, because sums of integers use vector instructions.
            fine: Any = np.int32(min(max((np.float64(values[column]) - corner[column]) * per_step * 256, -1e7), 1e7))
            level = min(max((fine + 128) >> 8, 0), 255)
            out[column] = level ^ flip
            own += level * (level - offset)
            miss = abs(fine - 256 * level) + 1
            moved += miss * miss
            farthest = max(farthest, miss)
        words[row, -1] = own
        errors[row] = math.sqrt(moved) / 256 * step if farthest < 9e6 else math.inf


def byte_scores(held: Bytes, panel: int, norm: Norm, gauge: Gauge, queries: Array, tile: tuple[int, ...]) -> Any:
    """The squared distances on the grid between a panel of rows and each query of a tile."""
    columns = queries.shape[1]
    first, last = panel * columns * WIDTH, columns - 1
    products = lanes.zeros(queries, tile)
    for column in range(last):
        row_words = lanes.load(held.words, first + column * WIDTH)
        products = lanes.add_byte_products(products, row_words, lanes.spread(queries, tile, columns, column))
    own = lanes.add_integers(lanes.load(held.words, first + last * WIDTH), lanes.spread(queries, tile, columns, last))
    squares = lanes.subtract_integers(lanes.subtract_integers(own, products), products)
    return lanes.multiply(lanes.to_floats(squares), held.squared_step)
