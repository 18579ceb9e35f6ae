"""Order wide rows by the nearest of a few landmarks, so that a cluster fills blocks of its own.

A cut along one of hundreds of columns splits most clusters in two. As in the tree, the order affects only speed.
"""

import numpy as np

from knnsql.kernels.search.norms import Norm
from knnsql.kernels.search.panels import in_parts, to_boxes
from knnsql.kernels.search.scan import box_bounds
from knnsql.kernels.search.sketch import Gauge
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import Memory
from knnsql.kernels.threads import spans

_COLUMNS = 48  # the widest few tell clusters apart
_MOST_LANDMARKS = 512
_ROWS_AT_ONCE = 2048


def cell_order(sketch: Array, norm: Norm, gauge: Gauge, cell_rows: int, threads: int) -> Array:
    """The rows of ``sketch``, cell by cell, with like cells side by side."""
    count = min(-(-len(sketch) // cell_rows), _MOST_LANDMARKS)
    landmarks = sketch[np.random.default_rng(0).choice(len(sketch), count, replace=False), : gauge.numbers]
    columns = np.sort(np.argsort(np.abs(landmarks).mean(axis=0))[-_COLUMNS:])
    landmarks = landmarks.take(columns, axis=1)
    boxes = to_boxes(0, [np.stack([landmarks, landmarks])], Memory())
    gauge = gauge._replace(numbers=len(columns), costs=gauge.costs[:0], share=-1)
    places = _places_in_chain(box_bounds(boxes, norm, gauge, landmarks))
    cells = np.empty(len(sketch), np.uint16)

    def assign(start: int, stop: int) -> None:
        for first, last in spans(stop - start, _ROWS_AT_ONCE):
            rows = slice(start + first, start + last)
            cells[rows] = places[box_bounds(boxes, norm, gauge, sketch[rows].take(columns, axis=1)).argmin(axis=1)]

    in_parts(assign, len(sketch), threads)
    return np.argsort(cells, kind="stable").astype(np.int32)


def _places_in_chain(scores: Array) -> Array:
    """Where each landmark comes on a path that always goes on to the nearest one left."""
    places, at = np.full(len(scores), -1), 0
    for place in range(len(scores)):
        places[at] = place
        at = int(np.where(places < 0, scores[at], np.inf).argmin())
    return places
