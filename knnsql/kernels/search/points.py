"""Rows as exact points, and the distance between two. The twin of ``_knn_located`` and ``_knn_between``.

The arithmetic follows the SQL step by step, so that both give the same bits.
"""

import math
from typing import NamedTuple

import numpy as np

from knnsql.kernels.search.compiling import inlined, kernel
from knnsql.kernels.search.space import Array, MisfitRow, Overflow, Space

# Where a cosine point keeps the share of its categories, and its flags for being a zero vector.
SHARE, ZERO_ROW, ZERO_QUERY = -3, -2, -1

# The squared distance between unit vectors that is only rounding, and so counts as 0.
PARALLEL = 1e-28

# The codes of a query's category that no training row has, and of one that a partial space ignores.
UNSEEN, IGNORED = -1, -2


class Points(NamedTuple):
    numbers: Array
    codes: Array

    def part(self, rows: slice | Array) -> "Points":
        return Points(self.numbers[rows], self.codes[rows])


class Metric(NamedTuple):
    """The distance between Points: the p-th root of weight * |gap / radius|^p and of each mismatch's cost."""

    p: float
    cosine: bool
    partial: bool
    radii: Array
    weights: Array
    costs: Array
    hidden: float
    """For cosine, the squared length of the one-hot part of any row."""


def metric_of(space: Space) -> Metric:
    ones = np.ones(space.dimensions)
    radii, weights = (ones, ones) if space.cosine else (space.radii, space.weights)
    return Metric(space.p, space.cosine, space.partial, radii, weights, space.code_costs, sum(space.costs.tolist()) / 2)


def locate(space: Space, metric: Metric, values: Array, offsets: Array, numbers: Array, is_query: bool) -> None:
    """Fill ``numbers`` from lists of raw values, in which NaN is missing. An empty list is all missing."""
    fills = space.fills * np.nan if space.partial and is_query else space.fills
    if not _gather(values, offsets, space.number_count, space.slots, fills, numbers):
        raise MisfitRow
    flag = ZERO_QUERY if is_query else ZERO_ROW
    if space.cosine and not _normalise(
        numbers, space.origins / 2, space.radii, np.sqrt(space.weights), metric.hidden, flag
    ):
        raise Overflow


@kernel
def _gather(values: Array, offsets: Array, length: int, slots: Array, fills: Array, numbers: Array) -> bool:
    finite = True
    for row in range(len(numbers)):
        start, stop = offsets[row], offsets[row + 1]
        if start == stop:
            for axis in range(len(slots)):
                numbers[row, axis] = fills[axis] / 2
        elif stop - start == length and 0 <= start <= stop <= len(values):
            for axis in range(len(slots)):
                value = values[np.uint64(start + slots[axis])]
                finite &= abs(value) != math.inf
                # Adding zero turns -0.0 into 0.0, so that equal points have equal bits.
                numbers[row, axis] = (fills[axis] if math.isnan(value) else value) / 2 + 0.0
        else:
            return False
    return finite


@kernel
def _normalise(numbers: Array, origins: Array, radii: Array, gains: Array, hidden: float, flag: int) -> bool:
    for row in range(len(numbers)):
        point = numbers[row]
        for axis in range(len(radii)):
            point[axis] = gains[axis] * ((point[axis] - origins[axis]) / radii[axis])
        squares = 0.0
        for axis in range(len(radii)):
            squares += point[axis] * point[axis]
        length = math.sqrt(squares + hidden)
        if not math.isfinite(length):
            return False
        point[SHARE], point[ZERO_ROW], point[ZERO_QUERY] = math.sqrt(hidden), 0.0, 0.0
        if length == 0:
            point[flag] = 1.0
        else:
            for axis in range(len(point)):
                point[axis] /= length
    return True


@inlined
def distance(metric: Metric, rows: Points, row: int, queries: Points, query: int, terms: Array) -> float:
    """``terms`` is room for one number for each axis."""
    x, q, p = rows.numbers[row], queries.numbers[query], metric.p
    if metric.cosine and (x[ZERO_ROW] > 0 or q[ZERO_QUERY] > 0):
        return 1.0
    # Terms are found apart from their sum, which must run in order and so cannot use vector instructions.
    for axis in range(len(x)):
        gap = abs(x[axis] - q[axis]) / metric.radii[axis]
        terms[axis] = 0.0 if math.isnan(gap) else gap * gap if p == 2 else gap
    if 2 != p != 1 and p != math.inf:
        for axis in range(len(x)):
            terms[axis] **= p
    total = 0.0
    if p == math.inf:
        for axis in range(len(x)):
            total = max(total, metric.weights[axis] * terms[axis])
    else:
        for axis in range(len(x)):
            total += metric.weights[axis] * terms[axis]

    shrinkage = x[SHARE] * q[SHARE] / metric.hidden if metric.cosine and metric.hidden > 0 else 1.0
    for column in range(len(metric.costs)):
        code = queries.codes[query, column]
        term = metric.costs[column] * shrinkage if code != rows.codes[row, column] and code != IGNORED else 0.0
        total = max(total, term) if p == math.inf else total + term
    if metric.cosine:
        return 0.0 if total < PARALLEL else total / 2
    return math.sqrt(total) if p == 2 else total if p == 1 or p == math.inf else total ** (1 / p)
