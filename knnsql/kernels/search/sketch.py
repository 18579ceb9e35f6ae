"""The float32 sketch of points: centred, with scale and weight folded in, then the codes of their categories.

A sketched distance a and the true one t, in the same units, differ by a small share of t (``Gauge.stretch``)
plus a *slack* that depends on the query alone: rounding moves a row x by a share of |x|, and |x| <= |q| + t.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from knnsql.kernels.search.compiling import kernel
from knnsql.kernels.search.lanes import WIDTH, prefetch
from knnsql.kernels.search.norms import Chebyshev, Norm, norm_for
from knnsql.kernels.search.points import IGNORED, PARALLEL, SHARE, Metric, Points
from knnsql.kernels.search.space import Array
from knnsql.kernels.threads import map_threads, spans

MAX_CODES = 1 << 24
"""A float32 holds every whole number up to this one."""

_SAMPLE_CELLS = 1 << 14
_PIECE_CELLS = 1 << 17
_AHEAD = 16

Result = TypeVar("Result")


class Gauge(NamedTuple):
    """How to read the columns of a sketch, and how far to trust its scores.

    Attributes:
        numbers: The count of number columns. The codes follow them.
        costs: What a mismatch in each code adds to a score.
        share: For cosine, the column by which a mismatch shrinks, or -1.
        stretch: The most that a ratio of sketched distances can exceed the true ratio.
        ceiling: Longer distances may involve a clipped coordinate, so they bound nothing from above.
    """

    numbers: int
    costs: Array
    share: int
    stretch: float
    ceiling: float


@dataclass(frozen=True)
class Sketcher:
    """``least_slack`` covers what a float32 loses to underflow, and the gaps that cosine counts as none."""

    norm: Norm
    gauge: Gauge
    centres: Array
    radii: Array
    gains: Array
    least_slack: float

    @classmethod
    def fit(cls, metric: Metric, points: Points) -> Self:
        """Centre and scale by the middle of a sample, so that outliers cost the other rows no precision."""
        count, dimensions = points.numbers.shape
        columns = dimensions + len(metric.costs)
        norm, stretch = norm_for(metric.p, metric.partial, columns)
        root = 1 if math.isinf(metric.p) else 1 / metric.p
        sample = points.numbers[:: 1 + count // min(512, 16 + _SAMPLE_CELLS // max(dimensions, 1))]
        centres = np.sort(sample, axis=0)[len(sample) // 2].copy()
        gains, lengths = metric.weights**root, metric.costs**root
        share, unit = -1, 1.0
        if not metric.cosine:
            with np.errstate(all="ignore"):
                reaches = np.sort(np.max(np.abs(sample - centres) / metric.radii * gains, axis=1, initial=0))
            unit = max(reaches[len(reaches) * 9 // 10], np.max(lengths, where=np.isfinite(lengths), initial=0))
            unit = min(max(unit, 1e-290), 1e290) if unit > 0 else 1.0
        elif metric.hidden > 0:
            share, centres[SHARE], lengths = dimensions + SHARE, 0.0, lengths / math.sqrt(metric.hidden)
        costs = lengths / unit if isinstance(norm, Chebyshev) else (lengths / unit) ** norm.p
        # With coordinates clipped to twice the ceiling, no score overflows.
        ceiling = (2.0**110 / (columns + 1)) ** (1 / norm.p) / 4
        gauge = Gauge(dimensions, costs.astype(np.float32), share, stretch, ceiling)
        least_slack = (max(columns, 1) * 2.0**-120) ** (1 / norm.p) + metric.cosine * math.sqrt(PARALLEL)
        return cls(norm, gauge, centres, metric.radii, np.clip(gains / unit, 1e-300, 1e300), least_slack)

    @property
    def columns(self) -> int:
        # A space in which everything is constant still gets a column to sort by.
        return max(self.gauge.numbers + len(self.gauge.costs), 1)

    def of_columns(self, columns: Array) -> Self:
        """A sketcher for points that have only these of the numbers, and no codes."""
        gauge = self.gauge._replace(numbers=len(columns), costs=self.gauge.costs[:0], share=-1)
        return replace(
            self, gauge=gauge, centres=self.centres[columns], radii=self.radii[columns], gains=self.gains[columns]
        )

    def draw(self, points: Points, rows: Array | None = None) -> Array:
        """The sketch of each of ``rows``, or of all."""
        rows = np.arange(len(points.numbers), dtype=np.int32) if rows is None else rows
        sketch = np.empty((len(rows), self.columns), np.float32)
        _draw(points, rows, self.centres, self.radii, self.gains, 2 * self.gauge.ceiling, sketch)
        return sketch

    def queries(self, points: Points) -> tuple[Array, Array]:
        """The sketch of each query, and its slack."""
        sketch, slacks = self.draw(points), np.empty(len(points.numbers))
        _measure_slack(sketch, self.gauge, self.least_slack, slacks)
        return sketch, slacks


@dataclass(frozen=True)
class Sketch:
    """The sketch of some ``rows``, in their order. It is drawn anew for each use, a piece at a time.

    That is quicker than filling the memory that would hold it.
    """

    sketcher: Sketcher
    points: Points
    rows: Array
    threads: int

    def pieces(self, work: Callable[[int, Array], Result]) -> list[Result]:
        """Call ``work`` with the number of each piece's first panel, and the piece."""
        size = max(_PIECE_CELLS // self.sketcher.columns // WIDTH, 1) * WIDTH

        def drawn(span: tuple[int, int]) -> Result:
            return work(span[0] // WIDTH, self.sketcher.draw(self.points, self.rows[slice(*span)]))

        return map_threads(drawn, spans(len(self.rows), size), self.threads)


@kernel
def _draw(points: Points, rows: Array, centres: Array, radii: Array, gains: Array, clip: float, sketch: Array) -> None:
    for position in range(len(rows)):
        prefetch(points.numbers, rows[min(position + _AHEAD, len(rows) - 1)] * len(centres))
        numbers, codes, drawn = points.numbers[rows[position]], points.codes[rows[position]], sketch[position]
        drawn[0] = 0
        for axis in range(len(numbers)):
            value = (numbers[axis] - centres[axis]) / radii[axis] * gains[axis]
            drawn[axis] = clip if value > clip else -clip if value < -clip else value
        for column in range(len(codes)):
            drawn[len(numbers) + column] = math.nan if codes[column] == IGNORED else codes[column]


@kernel
def _measure_slack(sketch: Array, gauge: Gauge, least: float, slacks: Array) -> None:
    for query in range(len(sketch)):
        length = 0.0
        for axis in range(gauge.numbers):
            length += 0 if math.isnan(sketch[query, axis]) else abs(sketch[query, axis])
        # Near the clip, a far row could pass for a near one.
        slacks[query] = length * 2.0**-22 + least if length < gauge.ceiling / 2 else math.inf
