"""From shortlists to voters: measure in DOUBLE, settle ties and share out the k votes, as ``_knn_search_rows`` does."""

from typing import NamedTuple

from knnsql.kernels.search.compiling import helper, inlined, kernel
from knnsql.kernels.search.crowds import Crowds
from knnsql.kernels.search.lanes import prefetch
from knnsql.kernels.search.points import Metric, Points, distance
from knnsql.kernels.search.space import Array, Mode

# An entry is a row of five doubles. Entries sort by the first four, in this order.
DISTANCE, LABEL, VARIANCE, ROW_ID, SHARE = range(5)
FIELDS = 5

_AHEAD = 8

_NEAREST, _CLASSES, _AMOUNTS = int(Mode.NEAREST), int(Mode.CLASSES), int(Mode.AMOUNTS)


class Question(NamedTuple):
    """``is_final`` is false while other shards may yet add nearer rows."""

    k: int
    mode: int
    tolerance: float
    is_final: bool


class Electorate(NamedTuple):
    """The rows of a shard. ``order`` gives the row at each position of the tree."""

    points: Points
    labels: Array
    row_ids: Array
    order: Array
    crowds: Crowds


@kernel
def elect(
    rows: Electorate, metric: Metric, question: Question, queries: Points, own_rows: Array,
    found: Array, bounds: Array, work: Array, terms: Array, entries: Array, ends: Array,
) -> int:  # fmt: skip
    """Append to ``entries`` the voters among ``found[bounds[i]:bounds[i + 1]]`` for each query i.

    Returns the count of queries that fitted.
    ``own_rows`` is the row that each query leaves out, or -1. ``work`` has an entry for each row of the shard.
    """
    used = 0
    for query in range(len(own_rows)):
        own, count = own_rows[query], 0
        for place in range(bounds[query], bounds[query + 1]):
            _prefetch(rows, found, place)
            row = rows.order[found[place]]
            apart = distance(metric, rows.points, row, queries, query, terms)
            if len(rows.crowds.of_row) and rows.crowds.of_row[row] >= 0:
                count = _enter_crowd(rows, rows.crowds.of_row[row], own, apart, question, work, count)
            elif row != own:
                row_id = 0 if question.mode >= _CLASSES else rows.row_ids[row]
                count = _enter(work, count, apart, rows.labels[row], 0.0, row_id, 1)
        count = _settle(work[:count], question)
        if used + count > len(entries):
            return query
        for place in range(count):
            _copy(work, place, entries, used + place)
        used += count
        ends[query] = used
    return len(own_rows)


@kernel
def merge(entries: Array, ends: Array, question: Question) -> None:
    """Settle each query's entries from several shards, in place."""
    start = used = 0
    for query in range(len(ends)):
        count = _settle(entries[start : ends[query]], question)
        for place in range(count):
            _copy(entries, start + place, entries, used + place)
        start, used = ends[query], used + count
        ends[query] = used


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
def _enter(entries: Array, at: int, apart: float, label: float, variance: float, row_id: float, rows: float) -> int:
    entry = entries[at]
    entry[DISTANCE], entry[LABEL], entry[VARIANCE], entry[ROW_ID], entry[SHARE] = (
        apart,
        label,
        variance,
        row_id,
        rows,
    )
    return at + 1


@inlined
def _copy(source: Array, at: int, target: Array, to: int) -> None:
    for field in range(FIELDS):
        target[to, field] = source[at, field]


@helper
def _enter_crowd(
    rows: Electorate, crowd: int, own: int, apart: float, question: Question, work: Array, count: int
) -> int:
    crowds = rows.crowds
    start, stop = crowds.starts[crowd], crowds.starts[crowd + 1]
    own = own if own >= 0 and crowds.of_row[own] == crowd else -1
    if question.mode == _AMOUNTS:
        size, mean, scatter = stop - start - (own >= 0), crowds.means[crowd], crowds.scatters[crowd]
        if own >= 0:
            deviation = rows.labels[own] - mean
            mean, scatter = mean - deviation / size, scatter - deviation * deviation * (size + 1) / size
        # Taking out a row that holds most of the scatter cancels, so the few such rows get the others one by one.
        if scatter >= crowds.scatters[crowd] / 2:
            return _enter(work, count, apart, mean, scatter / size, 0, size)
    if question.mode == _NEAREST:
        stop = min(stop, start + question.k + 1)
    while start < stop:
        member = crowds.members[start]
        label = rows.labels[member]
        if question.mode >= _CLASSES:
            size = crowds.label_ends[start] - start - (own >= 0 and rows.labels[own] == label)
            start, row_id = crowds.label_ends[start], 0
        else:
            size = member != own
            start, row_id = start + 1, rows.row_ids[member]
        if size > 0:
            count = _enter(work, count, apart, label, 0.0, row_id, size)
    return count


@helper
def _settle(entries: Array, question: Question) -> int:
    """Keep the entries up to the k-th row and those tied with it, in order, and count them."""
    if len(entries) == 0:
        return 0
    _sort(entries)
    count, rows = 0, 0.0
    while count < len(entries) and rows < question.k:
        rows += entries[count, SHARE]
        count += 1
    last = entries[count - 1, DISTANCE]
    while count < len(entries) and entries[count, DISTANCE] <= last * (1 + question.tolerance):
        count += 1
    if question.is_final and _level_ties(entries[:count], last, question.tolerance):
        _sort(entries[:count])

    kept, nearer, tied = 0, 0.0, 0.0
    for place in range(count):
        share = entries[place, SHARE]
        nearer, tied = (nearer + share, tied) if entries[place, DISTANCE] < last else (nearer, tied + share)
        if kept > 0 and not _precedes(entries, kept - 1, place):
            entries[kept - 1, SHARE] += share
        else:
            _copy(entries, place, entries, kept)
            kept += 1
    if not question.is_final:
        return kept
    for place in range(kept):
        if entries[place, DISTANCE] == last:
            entries[place, SHARE] *= min(1.0, (question.k - nearer) / tied)
    return min(kept, question.k) if question.mode == _NEAREST else kept


@inlined
def _level_ties(entries: Array, last: float, tolerance: float) -> bool:
    """Make tied distances equal: to the k-th, or to the first of their run. Says whether any changed."""
    changed, previous, level = False, -1.0, 0.0
    for place in range(len(entries)):
        apart = entries[place, DISTANCE]
        if apart >= last * (1 - tolerance):
            level = last
        elif apart > previous * (1 + tolerance):
            level = apart
        changed |= level != apart
        entries[place, DISTANCE], previous = level, apart
    return changed


@inlined
def _precedes(entries: Array, a: int, b: int) -> bool:
    for field in range(SHARE):
        if entries[a, field] != entries[b, field]:
            return entries[a, field] < entries[b, field]
    return False


@helper
def _sort(entries: Array) -> None:
    """Shell sort: an insertion sort for the usual few entries that also copes with many."""
    gap = 1
    while 9 * gap < len(entries):
        gap = 3 * gap + 1
    while gap > 0:
        for start in range(gap, len(entries)):
            place = start
            while place >= gap and _precedes(entries, place, place - gap):
                for field in range(FIELDS):
                    entries[place, field], entries[place - gap, field] = (
                        entries[place - gap, field],
                        entries[place, field],
                    )
                place -= gap
        gap //= 3
