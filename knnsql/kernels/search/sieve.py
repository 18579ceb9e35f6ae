"""The sketch of a shard's distinct points in each of its forms, and the choice between walking and scanning it."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knnsql.kernels.search import quantised
from knnsql.kernels.search.cells import CELL_ROWS, cell_order
from knnsql.kernels.search.lanes import TILE, WIDTH
from knnsql.kernels.search.panels import Rows, enclose, room_for, to_rows
from knnsql.kernels.search.points import Metric, Points
from knnsql.kernels.search.scan import box_bounds, scan
from knnsql.kernels.search.shortlist import GAVE_UP, shortlists
from knnsql.kernels.search.sketch import Sketch, Sketcher
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import Memory, scratch
from knnsql.kernels.search.tree import tree_order
from knnsql.kernels.search.walk import PARTY, Trails, walk

_NARROW = 6  # up to this many columns the tree always prunes
_WIDE = 96  # from this many numbers a tree is of no use
_BYTES_FROM = 12  # below this many columns floats are as quick
_PROBES = 16  # queries that are walked to see how well the tree prunes
_SPARE_PLACES = 320  # in a scan's shortlist: measuring more rows than this takes longer than a finer scan
_PARTY_PLACES = 1 << 16  # in the shortlist of a query that walks with others
_TASK_CELLS = 1 << 32  # rows x columns x queries that a scan of floats does in a fraction of a second


class Shortlisted(NamedTuple):
    """Some ``queries``, and their shortlists ``found[bounds[i]:bounds[i + 1]]`` as positions in the tree."""

    queries: Array
    found: Array
    bounds: Array


def _shortlisted(asked: Array, found: Array, sizes: Array) -> Shortlisted:
    """Those of the queries whose lists did not give up."""
    listed = sizes != GAVE_UP
    bounds = np.concatenate([[0], sizes[listed].cumsum()])
    return Shortlisted(asked[listed], found[: bounds[-1]], bounds)


class Sieve:
    """Rules out nearly all of the ``distinct`` rows for each query. ``order`` is the row at each position."""

    def __init__(self, metric: Metric, points: Points, distinct: Array, storage: Memory, threads: int) -> None:
        self._sketcher = Sketcher.fit(metric, points)
        self._norm, self._gauge = norm, gauge = self._sketcher.norm, self._sketcher.gauge
        wide = gauge.numbers >= _WIDE and bool(np.isfinite(gauge.costs).all())
        order = (cell_order if wide else tree_order)(Sketch(self._sketcher, points, distinct, threads))
        self.order = storage.keep(distinct.take(order))
        self._sketch, self._storage = Sketch(self._sketcher, points, self.order, threads), storage
        # Bytes, and the floats of wide rows, may never be needed, so they are made on first use.
        self._floats = None if wide else room_for(self._sketch, storage)
        self._bytes: quantised.Quantiser | None = None
        self._building = threading.Lock()
        self._boxes, self._blocks = enclose(self._sketch, CELL_ROWS // WIDTH if wide else WIDTH, storage, self._floats)

        self._walks = True if self._sketcher.columns <= _NARROW else False if wide else None
        self._bytes_pay = self._sketcher.columns >= _BYTES_FROM and quantised.suits(norm, gauge, self._boxes)

    def prepare(self, queries: Points, k: int) -> int:
        """Choose how to search, if that is still open. Returns how many queries Ctrl-C can wait for."""
        count = len(queries.numbers)
        if self._walks is None and count >= _PROBES:
            probes = queries.part(np.arange(_PROBES) * count // _PROBES)
            _, sizes, read = self._walk(*self._sketcher.queries(probes), k)
            # A scan reads a panel this many times faster than a walk does.
            advantage = 32 if self._bytes_pay else 4
            self._walks = (read / len(sizes) - 8) * advantage < int(self._boxes.counts[1])
        cells = len(self.order) * self._sketcher.columns // (4 if self._bytes_pay else 1) + 1
        return count if self._walks else min(max(_TASK_CELLS // cells, 4 * TILE), 512)

    def sift(self, queries: Points, span: tuple[int, int], k: int) -> Iterator[Shortlisted]:
        """The shortlists for the k nearest points of a span of queries. Each part lasts until the next is drawn."""
        asked = np.arange(*span)
        sketch, slacks = self._sketcher.queries(queries.part(slice(*span)))
        # A tile costs the same however few queries it holds.
        if self._walks is not False or (len(asked) < TILE // 2 and self._floats is not None):
            return self._walked(asked, sketch, slacks, k)
        return self._scanned(asked, sketch, slacks, k)

    def _walked(self, asked: Array, sketch: Array, slacks: Array, k: int, party: int = PARTY) -> Iterator[Shortlisted]:
        while len(asked):
            found, sizes, _ = self._walk(sketch, slacks, k, party)
            done = len(sizes)
            yield _shortlisted(asked[:done], found, sizes)
            if len(again := np.flatnonzero(sizes == GAVE_UP)):
                yield from self._walked(asked[again], sketch[again], slacks[again], k, party=1)
            asked, sketch, slacks = asked[done:], sketch[done:], slacks[done:]

    def _walk(self, sketch: Array, slacks: Array, k: int, party: int = PARTY) -> tuple[Array, Array, int]:
        """The shortlists of as many queries as fit at once, their sizes, and the number of panels read."""
        count = len(self.order)
        # A query that walks alone has room for every row, so it never gives up.
        lists = shortlists(party, k, count if party == 1 else min(count, 4 * k + _PARTY_PLACES))
        found = scratch("found", (lists.positions.size + 4 * k * len(sketch),), np.int32)
        sizes = np.empty(len(sketch), np.int64)
        tree = self._float_rows(), self._boxes, self._norm, self._gauge
        done, read = walk(*tree, sketch, slacks, lists, Trails.empty(party, self._boxes), found, sizes)
        return found, sizes[:done], read

    def _scanned(self, asked: Array, sketch: Array, slacks: Array, k: int) -> Iterator[Shortlisted]:
        """Where too many rows are too close to call, floats are finer than bytes, and a walk has room for every tie."""
        bounds = box_bounds(self._blocks.boxes, self._norm, self._gauge, sketch)
        for in_bytes in (True, False) if self._bytes_pay else (False,):
            rows = self._byte_rows().rows if in_bytes else self._float_rows()
            encoded = self._byte_rows().queries(sketch, slacks) if in_bytes else (sketch, slacks)
            lists = shortlists(len(asked), k, 4 * k + _SPARE_PLACES)
            found = scratch("found", (lists.positions.size,), np.int32)
            near = scan(rows, self._blocks, self._norm, self._gauge, *encoded, bounds, lists, found)
            gave_up = lists.sizes == GAVE_UP
            yield _shortlisted(asked, found, lists.sizes)
            if not gave_up.any():
                return
            if in_bytes and len(asked) > TILE and near[gave_up].sum() > near.size * 0.7:
                self._bytes_pay = False
            asked, sketch, slacks = asked[gave_up], sketch[gave_up], slacks[gave_up]
            bounds = np.where(near, bounds, np.inf)[gave_up]
        yield from self._walked(asked, sketch, slacks, k)

    def _float_rows(self) -> Rows:
        with self._building:
            if self._floats is None:
                self._floats = to_rows(self._sketch, self._storage)
            return self._floats

    def _byte_rows(self) -> quantised.Quantiser:
        with self._building:
            if self._bytes is None:
                self._bytes = quantised.Quantiser.fit(self._sketch, self._boxes, self._storage)
            return self._bytes
