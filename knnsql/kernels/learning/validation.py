"""Score a distance by how well the sample's first rows are predicted from their neighbours.

Rows come in a pseudo-random order, so ties at the k-th place are simply cut off.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knnsql.kernels.learning.sample import Floats, Integers, Sample, standardized
from knnsql.kernels.threads import map_threads, spans

QUERIES = 1000
REFERENCES = 2048
BLOCK = 64
KS = (1, 2, 3, 4, 5, 7, 9, 12, 16, 22, 32, 45, 64)

PairSums = Callable[[Integers, Integers], Floats]


@dataclass(frozen=True)
class Neighbours:
    """For each of the sample's first rows, the nearest others in order, and their distances to the power."""

    rows: Integers
    sums: Floats


def find_neighbours(
    sample: Sample, pair_sums: PairSums, count: int, among: int = REFERENCES, threads: int = 1
) -> Neighbours:
    """Search the first ``among`` rows for the first QUERIES; ``pair_sums`` puts a row's own place last."""
    references = np.arange(min(sample.rows, among))
    count = min(count, len(references) - 1)

    def search(span: tuple[int, int]) -> Neighbours:
        sums = pair_sums(np.arange(*span), references)
        nearest = np.sort(np.argpartition(sums, count, axis=1)[:, :count], axis=1)
        found = np.take_along_axis(sums, nearest, axis=1)
        order = np.argsort(found, axis=1, kind="stable")
        return Neighbours(np.take_along_axis(nearest, order, 1), np.take_along_axis(found, order, 1))

    blocks = map_threads(search, spans(min(sample.rows, QUERIES), BLOCK), threads)
    sums = np.vstack([block.sums for block in blocks], dtype=float)
    return Neighbours(np.vstack([block.rows for block in blocks]), np.maximum(sums, 0))


class Scorer:
    """Scores votes among fixed neighbours by 'brier', 'error', 'rmse' or 'mae'; lower is better."""

    def __init__(self, sample: Sample, neighbours: Integers, scoring: str, k: int | None) -> None:
        """Score at ``k`` or, without it, at each of KS that there are enough neighbours for."""
        queries, count = neighbours.shape
        self._scoring = scoring
        self.ks = np.unique(np.minimum([k] if k else KS, count))
        self._neighbours = neighbours[:, : self.ks[-1]]
        outcome = sample.outcome if sample.classifies else standardized(sample.outcome)
        voted = np.column_stack([outcome[:queries], outcome[self._neighbours]])
        if sample.classifies:
            # Each query renumbers the classes, its own being 0, so many cost no more than few.
            self._offers = (voted[:, 1:, None] == voted[:, None, :]).argmax(axis=2)
        else:
            self._offers = voted[:, 1:] - voted[:, :1]

    def losses(self, votes: Floats) -> Floats:
        """Return the loss at each of ``ks`` when each neighbour casts the vote at its place in ``votes``."""
        votes = votes[:, : self.ks[-1]]
        totals = votes.cumsum(axis=1)[:, self.ks - 1]
        if self._scoring in ("rmse", "mae"):
            errors = (votes * self._offers).cumsum(axis=1)[:, self.ks - 1] / totals
            losses = np.abs(errors) if self._scoring == "mae" else np.square(errors)
        elif self._scoring == "brier":
            shares = self._class_votes(votes) / totals[:, :, None]
            losses = np.square(shares).sum(axis=2) - 2 * shares[:, :, 0] + 1
        else:
            tallies = self._class_votes(votes)
            leading = tallies == tallies.max(axis=2, keepdims=True)
            losses = 1 - leading[:, :, 0] / leading.sum(axis=2)
        return losses.mean(axis=0)

    def _class_votes(self, votes: Floats) -> Floats:
        """Return the votes cast, as queries by k by classes."""
        shape = len(votes), len(self.ks), int(self._offers.max()) + 1
        first_k = np.searchsorted(self.ks, np.arange(votes.shape[1]), "right")
        cells = (np.arange(shape[0])[:, None] * shape[1] + first_k) * shape[2] + self._offers
        return np.bincount(cells.ravel(), votes.ravel(), int(np.prod(shape))).reshape(shape).cumsum(axis=1)
