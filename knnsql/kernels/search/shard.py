"""The index of as many rows as fit in memory at once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from knnsql.kernels.search.crowds import Crowds, collapse
from knnsql.kernels.search.entries import FIELDS
from knnsql.kernels.search.points import Metric, Points
from knnsql.kernels.search.sieve import Shortlisted, Sieve
from knnsql.kernels.search.space import Array, TooManyVoters
from knnsql.kernels.search.storage import Memory
from knnsql.kernels.search.ties import Question
from knnsql.kernels.search.voters import Electorate, Workspace, elect
from knnsql.kernels.threads import map_threads, spans

_LEAST_TASK = 64  # fewer queries are not worth a thread
_TASK_VOTERS = 1 << 20  # which bounds a task's shortlists
_MOST_VOTERS = 50_000_000  # of a batch: each takes about 200 bytes on its way to DuckDB


class Workers(NamedTuple):
    """The ``threads`` that may build an index, and how many of them are ``idle``: in no other search."""

    threads: int
    idle: int
    check_interrupt: Callable[[], None]


class Queries(NamedTuple):
    """``own_ids`` names the row that each leaves out, if it is positive. ``voters.py`` explains the ``foci``."""

    points: Points
    own_ids: Array
    foci: Array


class Answers(NamedTuple):
    """The ``entries`` of some ``queries``, each query's ending at its place in ``ends``."""

    queries: Array
    ends: Array
    entries: Array


class Shard:
    def __init__(
        self, metric: Metric, points: Points, labels: Array, row_ids: Array, storage: Memory, threads: int
    ) -> None:
        self._metric, self._storage = metric, storage
        distinct, crowds = collapse(points, labels, threads)
        self._sieve = Sieve(metric, points, distinct, storage, threads)
        self._rows = Electorate(points, labels, row_ids, self._sieve.order, Crowds(*map(storage.keep, crowds)))
        self._by_row_id: Array | None = None

    def search(self, queries: Queries, question: Question, workers: Workers) -> list[Answers]:
        """The voters of each query."""
        own_rows = self._rows_with_ids(queries.own_ids)
        k = min(question.k + bool((own_rows >= 0).any()), len(self._rows.order))
        sizes: list[int] = []

        def answer(span: tuple[int, int]) -> list[Answers]:
            answers = []
            for listed in self._sieve.sift(queries.points, span, k):
                workers.check_interrupt()
                for done in self._elected(listed, queries, own_rows, question):
                    answers.append(done)
                    sizes.append(len(done.entries))
                    if sum(sizes) > _MOST_VOTERS:
                        raise TooManyVoters(_MOST_VOTERS)
            return answers

        fair_share = max(-(-len(own_rows) // workers.idle), _LEAST_TASK)
        size = min(self._sieve.prepare(queries.points, k), fair_share, max(_TASK_VOTERS // k, 1))
        return [done for task in map_threads(answer, spans(len(own_rows), size), workers.idle) for done in task]

    def _rows_with_ids(self, ids: Array) -> Array:
        if not (ids > 0).any():
            return np.full(len(ids), -1)
        row_ids = self._rows.row_ids
        if self._by_row_id is None:
            self._by_row_id = self._storage.keep(np.argsort(row_ids, kind="stable"))
        rows = self._by_row_id[np.searchsorted(row_ids, ids, sorter=self._by_row_id).clip(max=len(row_ids) - 1)]
        return np.where(row_ids[rows] == ids, rows, -1)

    def _elected(self, listed: Shortlisted, queries: Queries, own_rows: Array, question: Question) -> Iterator[Answers]:
        asked, found, bounds = listed
        work, room = Workspace.of_this_thread(self._rows), 2 * question.k * len(asked)
        while len(asked):
            points, own, foci = queries.points.part(asked), own_rows[asked], queries.foci[asked]
            entries, ends = np.empty((room, FIELDS)), np.empty(len(asked), np.int64)
            done = elect(self._rows, self._metric, question, points, own, foci, found, bounds, work, entries, ends)
            if done:
                yield Answers(asked[:done], ends[:done], entries[: ends[done - 1]])
            asked, bounds, room = asked[done:], bounds[done:], 2 * room
