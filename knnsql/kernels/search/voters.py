"""From shortlists to voters: measure each row in DOUBLE, and have the ties settled."""

from typing import NamedTuple, Self

import numpy as np

from knnsql.kernels.search.compiling import helper, inlined, kernel
from knnsql.kernels.search.crowds import Crowds
from knnsql.kernels.search.entries import FIELDS, copy, enter
from knnsql.kernels.search.lanes import prefetch
from knnsql.kernels.search.points import Metric, Points, distance
from knnsql.kernels.search.pooling import label_places
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import scratch
from knnsql.kernels.search.ties import ALIKE, AMOUNTS, CLASSES, NEAREST, Question, settle

_AHEAD = 8

# A query's *focus* is the column of a point, counting its numbers and then its codes, whose value stands for its label.
NO_FOCUS, CONSTANT_FOCUS = -2, -1


class Electorate(NamedTuple):
    """The rows of a shard. ``order`` gives the row at each position of the tree."""

    points: Points
    labels: Array
    row_ids: Array
    order: Array
    crowds: Crowds


class Workspace(NamedTuple):
    """Room for an entry for each row of a shard, for the ``terms`` of a distance and for the ``places`` of labels."""

    entries: Array
    terms: Array
    places: Array

    @classmethod
    def of_this_thread(cls, rows: Electorate) -> Self:
        count, dimensions = rows.points.numbers.shape
        return cls(scratch("entries", (count, FIELDS), np.float64), np.empty(dimensions), label_places())


@kernel
def elect(
    rows: Electorate, metric: Metric, question: Question, queries: Points, own_rows: Array, foci: Array,
    found: Array, bounds: Array, work: Workspace, entries: Array, ends: Array,
) -> int:  # fmt: skip
    """Append to ``entries`` the voters among ``found[bounds[i]:bounds[i + 1]]`` for each query i.

    ``own_rows`` is the row that each query leaves out, or -1. Returns the count of queries that fitted.
    """
    used = 0
    for query in range(len(own_rows)):
        own, count = own_rows[query], int(np.int64(0))  # a plain 0 would have the helpers compiled twice
        focus, asked = foci[query], question
        if focus != NO_FOCUS:
            mode = AMOUNTS if 0 <= focus < len(work.terms) else CLASSES
            asked = Question(question.k, mode, question.tolerance, question.is_final)
        for place in range(bounds[query], bounds[query + 1]):
            _prefetch(rows, found, place)
            row = rows.order[found[place]]
            apart = distance(metric, rows.points, row, queries, query, work.terms)
            crowd = rows.crowds.of_row[row] if len(rows.crowds.of_row) else -1
            if focus != NO_FOCUS:
                count = _enter_value(rows, row, crowd, focus, apart, work.entries, count)
            elif crowd >= 0:
                count = _enter_crowd(rows, crowd, own, apart, question, work.entries, count)
            elif row != own:
                count = enter(work.entries, count, apart, rows.labels[row], 0.0, _row_id(rows, row, question), 1.0)
        count = settle(work.entries[:count], asked, work.places)
        if used + count > len(entries):
            return query
        for place in range(count):
            copy(work.entries, place, entries, used + place)
        used += count
        ends[query] = used
    return len(own_rows)


@inlined
def _row_id(rows: Electorate, row: int, question: Question) -> float:
    return 0.0 if question.mode >= CLASSES else float(rows.row_ids[row])


@inlined
def _prefetch(rows: Electorate, found: Array, place: int) -> None:
    """Shortlisted rows lie all over memory, so each is asked for well before it is needed."""
    if place + 2 * _AHEAD < len(found):
        prefetch(rows.order, found[place + 2 * _AHEAD])
        row = rows.order[found[place + _AHEAD]]
        prefetch(rows.labels, row)
        prefetch(rows.points.numbers, row * rows.points.numbers.shape[1])
        prefetch(rows.points.numbers, (row + 1) * rows.points.numbers.shape[1] - 1)


@inlined
def _enter_value(rows: Electorate, row: int, crowd: int, focus: int, apart: float, entries: Array, count: int) -> int:
    numbers, codes = rows.points.numbers[row], rows.points.codes[row]
    value = 0.0 if focus < 0 else 2 * numbers[focus] if focus < len(numbers) else float(codes[focus - len(numbers)])
    size = rows.crowds.starts[crowd + 1] - rows.crowds.starts[crowd] if crowd >= 0 else 1
    return enter(entries, count, apart, value, 0.0, float(rows.row_ids[row]), float(size))


@helper
def _enter_crowd(
    rows: Electorate, crowd: int, own: int, apart: float, question: Question, entries: Array, count: int
) -> int:
    crowds = rows.crowds
    start, stop = crowds.starts[crowd], crowds.starts[crowd + 1]
    own = own if own >= 0 and crowds.of_row[own] == crowd else -1
    if question.mode == AMOUNTS:
        size, mean, scatter = stop - start - (own >= 0), crowds.means[crowd], crowds.scatters[crowd]
        if own >= 0:
            deviation = rows.labels[own] - mean
            mean, scatter = mean - deviation / size, scatter - deviation * deviation * (size + 1) / size
        # Taking out a row that holds most of the scatter cancels, so the few such rows get the others one by one.
        if scatter >= crowds.scatters[crowd] / 2:
            return enter(entries, count, apart, mean, scatter / size, 0.0, float(size))
    if question.mode == NEAREST:
        stop = min(stop, start + question.k + 1)
    while start < stop:
        member = crowds.members[start]
        label = rows.labels[member]
        if question.mode >= ALIKE:
            size = crowds.label_ends[start] - start - (own >= 0 and rows.labels[own] == label)
            start = crowds.label_ends[start]
        else:
            size, start = member != own, start + 1
        if size > 0:
            count = enter(entries, count, apart, label, 0.0, _row_id(rows, member, question), float(size))
    return count
