"""The index of as many rows as fit in memory at once, and the choice between walking and scanning it."""

import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from knnsql.kernels.search import quantised
from knnsql.kernels.search.crowds import Crowds, collapse
from knnsql.kernels.search.lanes import TILE, WIDTH
from knnsql.kernels.search.norms import Euclidean
from knnsql.kernels.search.panels import Rows, enclose, in_parts, to_panels
from knnsql.kernels.search.points import Metric, Points
from knnsql.kernels.search.scan import block_bounds, scan
from knnsql.kernels.search.shortlist import GAVE_UP, shortlists
from knnsql.kernels.search.sketch import Sketcher
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import Memory, scratch
from knnsql.kernels.search.tree import tree_order
from knnsql.kernels.search.voters import FIELDS, Electorate, Question, elect
from knnsql.kernels.search.walk import walk
from knnsql.kernels.threads import map_threads, spans

_NARROW = 6  # up to this many columns the tree always prunes
_WIDE = 96  # from this many numbers only whole blocks are worth a box
_BYTES_FROM = 12  # below this many numbers floats are as quick
_PROBES = 16  # queries that are walked to see how well the tree prunes
_TASK_CELLS = 1 << 32  # rows x columns x queries that take a fraction of a second, at which Ctrl-C acts


class Workers(NamedTuple):
    """The ``threads`` that may build an index, and how many of them are ``idle``: in no other search."""

    threads: int
    idle: int
    check_interrupt: Callable[[], None]


class Answers(NamedTuple):
    """The ``entries`` of some ``queries``, each query's ending at its place in ``ends``."""

    queries: Array
    ends: Array
    entries: Array


class _Shortlisted(NamedTuple):
    """Some ``queries``, and their shortlists ``found[bounds[i]:bounds[i + 1]]``."""

    queries: Array
    found: Array
    bounds: Array


class Shard:
    def __init__(
        self, metric: Metric, points: Points, labels: Array, row_ids: Array, storage: Memory, threads: int
    ) -> None:
        self._metric, self._storage, self._threads = metric, storage, threads
        self._sketcher = Sketcher.fit(metric, points)
        gauge = self._sketcher.gauge
        distinct, crowds = collapse(points, labels, row_ids, threads)
        sketch = self._sketch(points, distinct)

        grouped = bool(np.isinf(gauge.costs).any())
        wide = gauge.numbers >= _WIDE and not grouped
        order = tree_order(
            sketch,
            gauge.numbers,
            gauge.costs ** np.float32(1 / self._sketcher.norm.p),
            WIDTH * WIDTH if wide else WIDTH,
            threads,
        )
        self._boxes = enclose(sketch, order, storage, threads)
        rows = storage.keep(distinct[order] if len(crowds.members) else order)
        self._rows = Electorate(points, labels, row_ids, rows, Crowds(*map(storage.keep, crowds)))

        self._walks = True if self._sketcher.columns <= _NARROW else False if wide else None
        self._bytes_pay = (
            isinstance(self._sketcher.norm, Euclidean)
            and len(gauge.costs) == 0
            and _BYTES_FROM <= gauge.numbers <= quantised.MAX_COLUMNS
        )
        # Each form of the sketch is made when it is first needed, the likely one while the sketch is at hand.
        self._building = threading.Lock()
        self._floats: Rows | None = None
        self._bytes: quantised.Quantiser | None = None
        if wide and self._bytes_pay:
            self._bytes = quantised.Quantiser.fit(sketch, order, self._boxes, storage, threads)
        else:
            self._floats = Rows(to_panels(sketch, order, storage, threads))
        self._by_row_id: Array | None = None

    def search(self, queries: Points, own_ids: Array, question: Question, workers: Workers) -> list[Answers]:
        """The voters of each query, leaving out the row whose id is its entry in ``own_ids``."""
        own_rows = self._rows_with_ids(own_ids)
        k = min(question.k + bool((own_rows >= 0).any()), len(self._rows.order))
        count = len(own_ids)
        if self._walks is None and count >= _PROBES:
            self._walks = self._tree_prunes(queries.part(np.arange(_PROBES) * count // _PROBES), k)
        # A tile costs the same however few queries it holds.
        walks = self._walks is not False or (count < TILE // 2 and self._floats is not None)

        def answer(span: tuple[int, int]) -> list[Answers]:
            workers.check_interrupt()
            asked = np.arange(*span)
            sketch, slacks = self._sketcher.queries(queries.part(slice(*span)))
            lists = self._walked(asked, sketch, slacks, k) if walks else self._scanned(asked, sketch, slacks, k)
            return [done for listed in lists for done in self._elected(listed, queries, own_rows, question)]

        cells = len(self._rows.order) * self._sketcher.columns
        most = count if self._walks else min(max(_TASK_CELLS // cells, 4 * TILE), 512)
        size = min(most, max(-(-count // workers.idle), 64), max((1 << 20) // k, 1))
        return [done for task in map_threads(answer, spans(count, size), workers.idle) for done in task]

    def _rows_with_ids(self, ids: Array) -> Array:
        if not ids.any():
            return np.full(len(ids), -1)
        row_ids = self._rows.row_ids
        if self._by_row_id is None:
            self._by_row_id = self._storage.keep(np.argsort(row_ids, kind="stable"))
        rows = self._by_row_id[np.searchsorted(row_ids, ids, sorter=self._by_row_id).clip(max=len(row_ids) - 1)]
        return np.where(row_ids[rows] == ids, rows, -1)

    def _sketch(self, points: Points, rows: Array) -> Array:
        sketch = np.empty((len(rows), self._sketcher.columns), np.float32)
        in_parts(
            lambda start, stop: self._sketcher.draw(points, rows[start:stop], sketch[start:stop]),
            len(rows),
            self._threads,
        )
        return sketch

    def _sketch_in_order(self) -> tuple[Array, Array]:
        return self._sketch(self._rows.points, self._rows.order), np.arange(len(self._rows.order), dtype=np.int32)

    def _float_rows(self) -> Rows:
        with self._building:
            self._floats = self._floats or Rows(to_panels(*self._sketch_in_order(), self._storage, self._threads))
            return self._floats

    def _byte_rows(self) -> quantised.Quantiser:
        with self._building:
            self._bytes = self._bytes or quantised.Quantiser.fit(
                *self._sketch_in_order(), self._boxes, self._storage, self._threads
            )
            return self._bytes

    def _walk(self, sketch: Array, slacks: Array, k: int) -> tuple[Array, Array, int]:
        """The shortlists of as many queries as fit at once, where each ends, and the number of panels read."""
        distinct = len(self._rows.order)
        found, ends = (
            scratch("found", (distinct + 4 * k * len(sketch),), np.int32),
            np.empty(len(sketch), np.int64),
        )
        scores = np.empty(len(self._boxes.counts) * WIDTH, np.float32)
        norm, gauge = self._sketcher.norm, self._sketcher.gauge
        done, read = walk(
            self._float_rows(),
            self._boxes,
            norm,
            gauge,
            sketch,
            slacks,
            shortlists(1, k, distinct),
            scores,
            found,
            ends,
        )
        return found, ends[:done], read

    def _tree_prunes(self, probes: Points, k: int) -> bool:
        _, ends, read = self._walk(*self._sketcher.queries(probes), k)
        # A scan reads a panel this many times faster than a walk does.
        advantage = 16 if self._bytes_pay else 4
        return read / len(ends) * advantage < int(self._boxes.counts[1]) + 8 * advantage

    def _walked(self, asked: Array, sketch: Array, slacks: Array, k: int) -> Iterator[_Shortlisted]:
        while len(asked):
            found, ends, _ = self._walk(sketch, slacks, k)
            done = len(ends)
            yield _Shortlisted(asked[:done], found[: ends[-1]], np.concatenate([[0], ends]))
            asked, sketch, slacks = asked[done:], sketch[done:], slacks[done:]

    def _scanned(self, asked: Array, sketch: Array, slacks: Array, k: int) -> Iterator[_Shortlisted]:
        """Where too many rows are too close to call, floats are finer than bytes, and a walk has room for every tie."""
        norm, gauge = self._sketcher.norm, self._sketcher.gauge
        bounds = block_bounds(self._boxes, norm, gauge, sketch)
        for in_bytes in (True, False) if self._bytes_pay else (False,):
            rows = self._byte_rows().rows if in_bytes else self._float_rows()
            encoded = self._byte_rows().queries(sketch, slacks) if in_bytes else (sketch, slacks)
            lists = shortlists(len(asked), k, 4 * k + 128)
            near = scan(rows, self._boxes.counts, norm, gauge, *encoded, bounds, lists)
            gave_up, longest = lists.sizes == GAVE_UP, max(lists.sizes.max(), 0)
            found = lists.positions[:, :longest][np.arange(longest) < lists.sizes[:, None]]
            yield _Shortlisted(asked[~gave_up], found, np.concatenate([[0], lists.sizes[~gave_up].cumsum()]))
            if not gave_up.any():
                return
            if in_bytes and len(asked) > TILE and near[gave_up].sum() > near.size * 0.7:
                self._bytes_pay = False
            asked, sketch, slacks, bounds = (
                asked[gave_up],
                sketch[gave_up],
                slacks[gave_up],
                np.where(near, bounds, np.inf)[gave_up],
            )
        yield from self._walked(asked, sketch, slacks, k)

    def _elected(self, listed: _Shortlisted, queries: Points, own_rows: Array, question: Question) -> Iterator[Answers]:
        asked, found, bounds = listed
        work, terms = (
            scratch("work", (len(self._rows.labels), FIELDS), np.float64),
            np.empty(queries.numbers.shape[1]),
        )
        room = 2 * question.k * len(asked)
        while len(asked):
            entries, ends = np.empty((room, FIELDS)), np.empty(len(asked), np.int64)
            done = elect(
                self._rows,
                self._metric,
                question,
                queries.part(asked),
                own_rows[asked],
                found,
                bounds,
                work,
                terms,
                entries,
                ends,
            )
            if done:
                yield Answers(asked[:done], ends[:done], entries[: ends[done - 1]])
            asked, bounds, room = asked[done:], bounds[done:], 2 * room
