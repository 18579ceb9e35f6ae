"""Rows and their bounding boxes in *panels*: WIDTH at a time, column by column, as vector instructions read them."""

from typing import Any, NamedTuple

import numpy as np

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import by_class, inlined, kernel
from knnsql.kernels.search.lanes import WIDTH
from knnsql.kernels.search.norms import Norm, with_cost, with_gap
from knnsql.kernels.search.sketch import Gauge, Sketch
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import Memory


class Rows(NamedTuple):
    """Sketched rows, in an array of panel by column by lane."""

    values: Array


class Boxes(NamedTuple):
    """The tree. Box i of level 1 encloses panel i of the rows, and box i of each higher level panel i of the last.

    Attributes:
        lows, highs: Panels of the boxes' corners, level after level.
        firsts: The first panel of each level.
        counts: The number of boxes in each level, after the number of rows as level 0.
    """

    lows: Array
    highs: Array
    firsts: Array
    counts: Array


class Blocks(NamedTuple):
    """One level of boxes, each around this many ``panels`` of rows. A scan skips the blocks that are out of reach."""

    boxes: Boxes
    panels: int


def panel_count(count: int) -> int:
    return -(-count // WIDTH)


def room_for(sketch: Sketch, storage: Memory) -> Rows:
    return Rows(storage.empty((panel_count(len(sketch.rows)), sketch.sketcher.columns, WIDTH), np.float32))


def to_rows(sketch: Sketch, storage: Memory) -> Rows:
    rows = room_for(sketch, storage)
    sketch.pieces(lambda first, piece: fill(rows.values[first:], piece))
    return rows


def fill(panels: Array, rows: Array) -> None:
    """Write ``rows`` into the first of ``panels``."""
    # Every element is four bytes, so one compiled copy serves floats and words.
    _transpose(rows.view(np.int32), panels.view(np.int32))


def enclose(sketch: Sketch, block_panels: int, storage: Memory, rows: Rows | None) -> tuple[Boxes, Blocks]:
    """The tree of boxes over a sketch, and its blocks. Any ``rows`` are filled from the same drawing."""

    def enclosed(first: int, piece: Array) -> Array:
        if rows is not None:
            fill(rows.values[first:], piece)
        return _enclosing(piece, piece, WIDTH)

    levels = [np.concatenate(sketch.pieces(enclosed), axis=1)]
    while levels[-1].shape[1] > WIDTH:
        levels.append(_enclosing(levels[-1][0], levels[-1][1], WIDTH))
    blocks, count = _enclosing(levels[0][0], levels[0][1], block_panels), len(sketch.rows)
    return to_boxes(count, levels, storage), Blocks(to_boxes(count, [blocks], storage), block_panels)


def to_boxes(rows: int, levels: list[Array], storage: Memory) -> Boxes:
    """Each level is the low corners of its boxes, and then the high ones."""
    counts = [level.shape[1] for level in levels]
    firsts = np.cumsum([0, 0, *map(panel_count, counts)])
    lows, highs = storage.empty((2, firsts[-1], levels[0].shape[2], WIDTH), np.float32)
    for first, level in zip(firsts[1:], levels, strict=False):
        fill(lows[first:], level[0])
        fill(highs[first:], level[1])
    return Boxes(lows, highs, firsts, np.array([rows, *counts]))


def _enclosing(lows: Array, highs: Array, size: int) -> Array:
    corners = np.empty((2, -(-len(lows) // size), lows.shape[1]), np.float32)
    _enclose(lows, highs, size, corners)
    return corners


@kernel
def _transpose(rows: Array, panels: Array) -> None:
    for panel in range(-(-len(rows) // WIDTH)):
        for lane in range(WIDTH):
            # The last row fills the last panel; its copies are masked when they are read.
            row = rows[min(panel * WIDTH + lane, len(rows) - 1)]
            for column in range(len(row)):
                panels[np.uint64(panel), column, lane] = row[column]


@kernel
def _enclose(lows: Array, highs: Array, size: int, corners: Array) -> None:
    for box in range(corners.shape[1]):
        low, high = corners[0, box], corners[1, box]
        for column in range(len(low)):
            low[column], high[column] = np.inf, -np.inf
        for position in range(box * size, min((box + 1) * size, len(lows))):
            inner_low, inner_high = lows[position], highs[position]
            for column in range(len(low)):
                low[column] = inner_low[column] if inner_low[column] < low[column] else low[column]
                high[column] = inner_high[column] if inner_high[column] > high[column] else high[column]


_nearest = by_class(
    {
        Rows: lambda rows, at, query: lanes.load(rows.values, at),
        Boxes: lambda boxes, at, query: lanes.minimum(
            lanes.maximum(query, lanes.load(boxes.lows, at)), lanes.load(boxes.highs, at)
        ),
    }
)
"""In one column, the value in each row or box that is nearest the query's."""

_least = by_class(
    {Rows: lambda rows, at: lanes.load(rows.values, at), Boxes: lambda boxes, at: lanes.load(boxes.lows, at)}
)


@inlined
def float_scores(
    held: Rows | Boxes, panel: int, norm: Norm, gauge: Gauge, queries: Array, tile: tuple[int, ...]
) -> Any:
    """The scores of a panel of rows, or the least possible in a panel of boxes, for each query of a tile."""
    columns = queries.shape[1]
    first = panel * columns * WIDTH
    scores = lanes.zeros(queries, tile)
    for code in range(len(gauge.costs)):
        column = gauge.numbers + code
        query = lanes.spread(queries, tile, columns, column)
        nearest = _nearest(held, first + column * WIDTH, query)
        scores = lanes.where_different(nearest, query, with_cost(norm, scores, gauge.costs[code]), scores)
    if gauge.share >= 0:
        shares = lanes.spread(queries, tile, columns, gauge.share)
        scores = lanes.multiply(lanes.multiply(scores, shares), _least(held, first + gauge.share * WIDTH))
    for column in range(gauge.numbers):
        query = lanes.spread(queries, tile, columns, column)
        scores = with_gap(norm, scores, lanes.subtract(_nearest(held, first + column * WIDTH, query), query))
    return scores


@inlined
def padding(count: int, panel: int) -> int:
    """A bit for each lane of a panel that lies past ``count`` rows or boxes."""
    return -1 << min(count - panel * WIDTH, WIDTH)


@inlined
def box_scores(boxes: Boxes, level: int, panel: int, norm: Norm, gauge: Gauge, queries: Array, query: int) -> Any:
    scores = float_scores(boxes, boxes.firsts[level] + panel, norm, gauge, queries, (query,))
    # Cosine can multiply the infinite cost of another group by zero.
    return lanes.without(lanes.minimum(scores, np.inf), padding(boxes.counts[level], panel))
