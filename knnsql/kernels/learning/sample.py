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
    def classifies(self) -> bool:
        return self.outcome.dtype.kind != "f"

    def by_kind(self, per_feature: Floats) -> list[Floats]:
        """Split one value per feature into those of the numbers, the codes and the embeddings."""
        return np.split(per_feature, [len(self.numbers), len(self.numbers) + len(self.codes)])


def standardized(values: Floats) -> Floats:
    """Give the last dimension mean 0 and variance 1, or all zeros where it is constant."""
    low, high = values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)
    # Going through the unit range keeps the squares of huge or tiny values finite.
    unit = (values - low) / np.where(high > low, high - low, 1)
    return (unit - unit.mean(axis=-1, keepdims=True)) / np.where(high > low, unit.std(-1, keepdims=True), 1)
