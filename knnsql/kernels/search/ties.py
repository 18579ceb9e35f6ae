"""Settle ties and share out the k votes, as ``_knn_search_rows`` does."""

from typing import NamedTuple

import numpy as np

from knnsql.kernels.search import pooling
from knnsql.kernels.search.compiling import helper, inlined, kernel
from knnsql.kernels.search.entries import DISTANCE, SHARE, copy, kth_value, precedes, sort, to_front
from knnsql.kernels.search.space import Array, Mode

VOTERS, NEAREST, ALIKE, CLASSES, AMOUNTS = map(int, Mode)


class Question(NamedTuple):
    """``is_final`` is false while other shards may yet add nearer rows."""

    k: int
    mode: int
    tolerance: float
    is_final: bool


@kernel
def merge(entries: Array, ends: Array, question: Question, places: Array) -> None:
    """Settle each query's entries from several shards, in place."""
    start = used = 0
    for query in range(len(ends)):
        count = settle(entries[start : ends[query]], question, places)
        for place in range(count):
            copy(entries, start + place, entries, used + place)
        start, used = ends[query], used + count
        ends[query] = used


@helper
def settle(entries: Array, question: Question, places: Array) -> int:
    """Keep the entries up to the k-th row and those tied with it, in order, and count them."""
    if len(entries) == 0:
        return 0
    if len(entries) > _many(question):
        entries = entries[: _thinned(entries, question, places)]
    sort(entries)
    count, rows = 0, 0.0
    while count < len(entries) and rows < question.k:
        rows += entries[count, SHARE]
        count += 1
    last = entries[count - 1, DISTANCE]
    while count < len(entries) and entries[count, DISTANCE] <= last * (1 + question.tolerance):
        count += 1
    if question.is_final and _level_ties(entries[:count], last, question.tolerance):
        sort(entries[:count])

    kept, nearer, tied = 0, 0.0, 0.0
    for place in range(count):
        share = entries[place, SHARE]
        nearer, tied = (nearer + share, tied) if entries[place, DISTANCE] < last else (nearer, tied + share)
        if kept > 0 and question.mode >= CLASSES and not precedes(entries, kept - 1, place):
            entries[kept - 1, SHARE] += share
        else:
            copy(entries, place, entries, kept)
            kept += 1
    if not question.is_final:
        return kept
    for place in range(kept):
        if entries[place, DISTANCE] == last:
            entries[place, SHARE] *= min(1.0, (question.k - nearer) / tied)
    return min(kept, question.k) if question.mode == NEAREST else kept


@inlined
def _many(question: Question) -> int:
    """Up to this many entries are quicker to sort than to thin."""
    return 2 * question.k + 32


@helper
def _thinned(entries: Array, question: Question, places: Array) -> int:
    """Drop what lies past the k-th row's ties, pool those if they are many, and count what is left."""
    last = kth_value(entries, DISTANCE, question.k)
    count = to_front(entries, DISTANCE, last * (1 + question.tolerance))
    # While another shard may yet move the k-th distance, only equal distances are sure to stay tied.
    tolerance = question.tolerance if question.is_final else 0.0
    nearer = to_front(entries[:count], DISTANCE, np.nextafter(last * (1 - tolerance), -np.inf))
    tied = entries[nearer:count]
    if len(tied) <= _many(question) or question.mode in (VOTERS, ALIKE):
        return count
    if not question.is_final and to_front(tied, DISTANCE, last) < len(tied):
        return count
    if question.mode == NEAREST:
        pooled = pooling.least_labels(tied, question.k)
    else:
        pooled = pooling.by_label(tied, places) if question.mode == CLASSES else pooling.averaged(tied)
    for place in range(pooled):
        tied[place, DISTANCE] = last
    return nearer + pooled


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
