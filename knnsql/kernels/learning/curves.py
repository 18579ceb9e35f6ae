"""Rising piecewise-linear curves that place numeric values on their axes."""

import numpy as np

from knnsql.kernels.learning.sample import Floats, Integers

PIECES = 12
# A curve starts as this much rank scaling and, for the rest, a straight line.
RANK_SHARE = 0.35


class Curves:
    """A curve for each numeric feature, with knots at its quantiles, described by the rise of each piece.

    Attributes:
        knots: The distinct knots of each feature.
        start: Features by pieces: the rises that learning starts from, which give the axis unit variance.
            Pieces past a feature's last knot have rise 0.
    """

    def __init__(self, numbers: Floats, pieces: int) -> None:
        features, rows = numbers.shape
        self.knots: list[Floats] = []
        self.start = np.zeros((features, pieces))
        self._piece = np.zeros((features, rows), np.int32)
        self._along = np.zeros((features, rows), np.float32)
        cuts = np.linspace(0, rows - 1, pieces + 1).round().astype(int)
        for feature, values in enumerate(numbers):
            ordered = np.sort(values)
            knots = np.unique(ordered[cuts])
            self.knots.append(knots)
            if len(knots) < 2:
                continue
            piece = np.searchsorted(knots[1:-1], values, "right")
            self._piece[feature] = piece
            widths = np.diff(knots)
            self._along[feature] = (values - knots[piece]) / widths[piece]
            ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
            by_rank = self._unit_variance(feature, np.diff(ranks))
            by_value = self._unit_variance(feature, widths)
            mixed = RANK_SHARE * by_rank + (1 - RANK_SHARE) * by_value
            self.start[feature, : len(mixed)] = self._unit_variance(feature, mixed)

    def nearest_knots(self, feature: int) -> Integers:
        """Return the number of each row's nearest knot, which serves as a bin."""
        return self._piece[feature] + (self._along[feature] > 0.5)

    def place(self, rises: Floats, rows: Integers) -> Floats:
        """Return the heights of the rows, features by rows, measured from the middle knot."""
        feet = rises.cumsum(axis=1) - rises
        # Small magnitudes keep float32 differences accurate.
        feet -= feet[:, [rises.shape[1] // 2]]
        pieces = self._flat_pieces(rows)
        along = self._along.take(rows, axis=1)
        return feet.astype(np.float32).take(pieces) + rises.astype(np.float32).take(pieces) * along

    def rise_gradient(self, by_height: Floats, rows: Integers) -> Floats:
        """Turn a gradient by the rows' heights into one by the rises."""
        pieces = self._flat_pieces(rows).ravel()

        def per_piece(values: Floats) -> Floats:
            totals = np.bincount(pieces, values.ravel(), self.start.size)
            return totals.astype(float).reshape(self.start.shape)

        # A rise lifts the rows on its piece in part, and those on later pieces in full.
        on_piece = per_piece(by_height)
        later = on_piece.sum(axis=1, keepdims=True) - on_piece.cumsum(axis=1)
        return per_piece(by_height * self._along.take(rows, axis=1)) + later

    def _flat_pieces(self, rows: Integers) -> Integers:
        features, pieces = self.start.shape
        return self._piece.take(rows, axis=1) + pieces * np.arange(features)[:, None]

    def _unit_variance(self, feature: int, rises: Floats) -> Floats:
        rises, piece = rises / rises.sum(), self._piece[feature]
        return rises / ((rises.cumsum() - rises)[piece] + rises[piece] * self._along[feature]).std()
