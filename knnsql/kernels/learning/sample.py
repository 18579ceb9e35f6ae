"""The labelled rows that learning sees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Sample:
    """Two or more rows in a pseudo-random order, so that any prefix is a fair sample too.

    Rows run along the last dimension. Arrays with an entry per feature list the numeric features, then the
    nominal ones, then the embeddings.

    Attributes:
        numbers: The numeric features, with nothing missing.
        codes: The nominal features, as level numbers from 0.
        embeddings: An array of dimensions by rows for each embedding.
        segments: A code for each row; neighbours must share it.
        outcome: Class numbers from 0 (integers), or the regression target (floats).
    """

    numbers: Floats
    codes: Integers
    embeddings: tuple[Floats, ...]
    segments: Integers
    outcome: NDArray[Any]

    @property
    def rows(self) -> int:
        return len(self.outcome)

    @property
    def features(self) -> int:
        return len(self.numbers) + len(self.codes) + len(self.embeddings)

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.codes) + sum(len(vectors) for vectors in self.embeddings)

    @property
    def classifies(self) -> bool:
        return self.outcome.dtype.kind != "f"

    def by_kind(self, per_feature: Floats) -> list[Floats]:
        """Split one value per feature into those of the numbers, the codes and the embeddings."""
        return np.split(per_feature, [len(self.numbers), len(self.numbers) + len(self.codes)])


def unit_range(values: Floats) -> Floats:
    """Stretch the last dimension to run from 0 to 1, or give zeros where it is constant."""
    # Halves, because the difference of two finite numbers can overflow.
    above = values / 2 - values.min(axis=-1, keepdims=True) / 2
    spread = above.max(axis=-1, keepdims=True)
    return above / np.where(spread > 0, spread, 1)


def standardized(values: Floats) -> Floats:
    """Give the last dimension mean 0 and variance 1, or zeros where it is constant."""
    unit = unit_range(values)
    spread = unit.std(axis=-1, keepdims=True)
    return (unit - unit.mean(axis=-1, keepdims=True)) / np.where(spread > 0, spread, 1)


def ranked(values: Floats) -> Floats:
    """Replace each feature's values by their mid-ranks, from 0 to 1."""
    ranks = np.empty_like(values)
    for feature, column in enumerate(values):
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[feature] = (counts.cumsum() - counts / 2)[level]
    return unit_range(ranks)
