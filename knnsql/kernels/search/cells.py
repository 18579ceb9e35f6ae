"""Order wide rows by the nearest of a few landmarks, so that a cluster fills blocks of its own.

A cut along one of hundreds of columns splits most clusters in two. As in the tree, the order affects only speed.
"""

import numpy as np

from knnsql.kernels.search.panels import to_boxes
from knnsql.kernels.search.points import Points
from knnsql.kernels.search.scan import box_bounds
from knnsql.kernels.search.sketch import Sketch
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import Memory
from knnsql.kernels.threads import map_threads, spans

CELL_ROWS = 256
_COLUMNS = 48  # the widest few tell clusters apart
_MOST_LANDMARKS = 512
_ROWS_AT_ONCE = 1024


def cell_order(sketch: Sketch) -> Array:
    """The positions in ``sketch``, cell by cell, with like cells side by side."""
    points, rows = sketch.points, sketch.rows
    chosen = np.random.default_rng(0).choice(rows, min(-(-len(rows) // CELL_ROWS), _MOST_LANDMARKS), replace=False)
    spreads = np.abs(sketch.sketcher.draw(points, chosen)[:, : points.numbers.shape[1]]).mean(axis=0)
    columns = np.sort(np.argsort(spreads)[-_COLUMNS:])
    sketcher = sketch.sketcher.of_columns(columns)

    def outline(some: Array) -> Array:
        numbers = points.numbers.take(some.astype(np.int64)[:, None] * points.numbers.shape[1] + columns)
        return sketcher.draw(Points(numbers, np.empty((len(some), 0), np.int32)))

    landmarks = to_boxes(0, [np.stack([outline(chosen)] * 2)], Memory())

    def scores(some: Array) -> Array:
        return box_bounds(landmarks, sketcher.norm, sketcher.gauge, outline(some))

    nearest = map_threads(
        lambda span: scores(rows[slice(*span)]).argmin(axis=1), spans(len(rows), _ROWS_AT_ONCE), sketch.threads
    )
    return np.argsort(_places_in_chain(scores(chosen)).astype(np.uint16)[np.concatenate(nearest)], kind="stable")


def _places_in_chain(scores: Array) -> Array:
    """Where each landmark comes on a path that always goes on to the nearest one left."""
    places, at = np.full(len(scores), -1), 0
    for place in range(len(scores)):
        places[at] = place
        at = int(np.where(places < 0, scores[at], np.inf).argmin())
    return places
