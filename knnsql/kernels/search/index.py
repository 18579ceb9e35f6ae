"""An index over any number of training rows, which arrive in batches and are searched a shard at a time."""

import threading

import numpy as np

from knnsql.kernels.notice import announce_compilation
from knnsql.kernels.search.entries import DISTANCE, FIELDS
from knnsql.kernels.search.points import IGNORED, UNSEEN, Points, locate, metric_of
from knnsql.kernels.search.pooling import label_places
from knnsql.kernels.search.shard import Answers, Queries, Shard, Workers
from knnsql.kernels.search.sketch import MAX_CODES
from knnsql.kernels.search.space import Array, Batch, MisfitRow, Mode, Overflow, Space, TooManyCategories
from knnsql.kernels.search.storage import Disk, Memory
from knnsql.kernels.search.ties import Question, merge
from knnsql.kernels.search.voters import CONSTANT_FOCUS, NO_FOCUS
from knnsql.kernels.threads import spans

announce_compilation()

_MAX_SHARD_ROWS = 1 << 26


class Index:
    """Fill it with ``add``, then ``search`` it. Both may be called from several threads.

    If the rows need more than ``budget`` bytes they are kept in temporary files in ``folder``.
    """

    def __init__(self, space: Space, budget: int, folder: str | None = None) -> None:
        self._space, self._metric, self._code_slots = space, metric_of(space), space.code_slots
        self._shard_rows = min(max(budget // space.bytes_per_row, 1), _MAX_SHARD_ROWS)
        self._storage = storage = Memory() if space.rows <= self._shard_rows else Disk(folder)
        self._points = Points(
            storage.empty((space.rows, space.dimensions), np.float64),
            storage.empty((space.rows, len(self._code_slots)), np.int32),
        )
        self._labels, self._row_ids = (
            storage.empty((space.rows,), np.float64),
            storage.empty((space.rows,), np.int64),
        )
        self._foci = _foci_by_place(space)
        self._codes: dict[str | None, int] = {}
        self._claimed = self._added = 0
        self._shards: list[Shard] = []
        self._lock = threading.Lock()

    @property
    def is_full(self) -> bool:
        return self._added == self._space.rows

    def add(self, batch: Batch, labels: Array, row_ids: Array) -> None:
        with self._lock:
            rows = slice(self._claimed, self._claimed + len(labels))
            if rows.stop > self._space.rows:
                raise MisfitRow
            self._claimed = rows.stop
            codes = [self._codes.setdefault(level, len(self._codes)) for level in batch.levels]
        if len(self._codes) > MAX_CODES:
            raise TooManyCategories(MAX_CODES)
        self._locate(batch, codes, self._points.part(rows), is_query=False)
        self._labels[rows], self._row_ids[rows] = labels, row_ids
        with self._lock:
            self._added += len(labels)
            self._storage.release()

    def search(self, batch: Batch, own_ids: Array, k: int, mode: Mode, workers: Workers) -> tuple[Array, Array]:
        """Each query's voters: where its entries end, and the entries, whose fields ``entries.py`` names."""
        count = len(own_ids)
        points = Points(np.empty((count, self._space.dimensions)), np.empty((count, len(self._code_slots)), np.int32))
        codes = [
            IGNORED if level is None and self._space.partial else self._codes.get(level, UNSEEN)
            for level in batch.levels
        ]
        self._locate(batch, codes, points, is_query=True)
        queries = Queries(points, own_ids, self._foci[np.clip(-own_ids, 0, len(self._foci) - 1)])
        question = Question(k, int(mode), self._space.tolerance, self._space.rows <= self._shard_rows)
        if question.is_final:
            ends, entries = _by_query(self._shard(0, workers.threads).search(queries, question, workers), count)
        else:
            ends, entries = self._search_shards(queries, question, workers)
        if not np.isfinite(entries[:, DISTANCE]).all():
            raise Overflow
        return ends, entries

    def _search_shards(self, queries: Queries, question: Question, workers: Workers) -> tuple[Array, Array]:
        count, shards = len(queries.own_ids), -(-self._space.rows // self._shard_rows)
        best = Answers(np.arange(count), np.zeros(count, np.int64), np.empty((0, FIELDS)))
        for number in range(shards):
            answers = self._shard(number, workers.threads).search(queries, question, workers)
            with self._lock:
                self._storage.release()
            ends, entries = _by_query([best, *answers], count)
            merge(entries, ends, question._replace(is_final=number == shards - 1), label_places())
            best = Answers(best.queries, ends, entries[: ends[-1]])
        return best.ends, best.entries

    def _shard(self, number: int, threads: int) -> Shard:
        with self._lock:
            if not self.is_full:
                raise MisfitRow
            if number == len(self._shards):
                rows = slice(*spans(self._space.rows, self._shard_rows)[number])
                parts = self._points.part(rows), self._labels[rows], self._row_ids[rows]
                self._shards.append(Shard(self._metric, *parts, self._storage, threads))
            return self._shards[number]

    def _locate(self, batch: Batch, codes: list[int], points: Points, is_query: bool) -> None:
        if len(batch.offsets) != len(points.numbers) + 1:
            raise MisfitRow
        locate(self._space, self._metric, batch.values, batch.offsets, points.numbers, is_query)
        if len(self._code_slots):
            points.codes[:] = np.array(codes, np.int32)[batch.level_indices[:, self._code_slots]]


def _foci_by_place(space: Space) -> Array:
    """The focus of a query that is after each place, from 1, in a row's numbers and then its categories."""
    foci = np.full(1 + space.number_count + space.category_count, CONSTANT_FOCUS)
    foci[0] = NO_FOCUS
    foci[1 + space.slots] = np.arange(len(space.slots))
    foci[1 + space.number_count + space.code_slots] = space.dimensions + np.arange(len(space.code_slots))
    return foci


def _by_query(answers: list[Answers], count: int) -> tuple[Array, Array]:
    """The entries of all answers in order of query, and where each query's end."""
    if len(answers) == 1:
        return answers[0].ends, answers[0].entries
    queries = np.concatenate([answer.queries for answer in answers])
    sizes = np.concatenate([np.diff(answer.ends, prepend=0) for answer in answers])
    entries = np.concatenate([answer.entries for answer in answers])
    if (np.diff(queries) < 0).any():
        entries = entries[np.argsort(np.repeat(queries, sizes), kind="stable")]
    return np.bincount(queries, sizes, count).astype(np.int64).cumsum(), entries
