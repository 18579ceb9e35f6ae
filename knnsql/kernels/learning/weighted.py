"""The ordinary distance: one scale for the numbers and one weight for each feature."""

import numpy as np

from knnsql.kernels.learning import pairs
from knnsql.kernels.learning.sample import Floats, Integers, Sample

# A nominal mismatch is a difference in two one-hot columns.
MISMATCH = 2


class WeightedDistance:
    """Distances among a sample whose numbers are already scaled, up to a constant factor."""

    def __init__(self, sample: Sample, power: int) -> None:
        self.sample, self.power = sample, power
        self._axes = np.vstack([sample.numbers, *sample.embeddings])
        self._axes -= self._axes.mean(axis=1, keepdims=True)
        self._codes = sample.codes.astype(np.min_scalar_type(sample.codes.max(initial=0)))
        self._dimensions = [len(vectors) for vectors in sample.embeddings]
        # Unscaled numbers may be of any size, and have to fit in float32.
        self._unit = max(float(np.abs(self._axes).max(initial=0)), float(sample.codes.any())) or 1.0
        self._axes = (self._axes / self._unit).astype(np.float32)

    def sums(self, weights: Floats, queries: Integers, references: Integers) -> Floats:
        """Return the distance to the power between each query and reference."""
        of_numbers, of_codes, of_embeddings = self.sample.by_kind(weights / (weights.max() or 1))
        of_axes = np.concatenate([of_numbers, np.repeat(of_embeddings, self._dimensions)])
        stretch = (of_axes[:, None] ** (1 / self.power)).astype(np.float32)
        here, there = self._axes.take(queries, axis=1), self._axes.take(references, axis=1)
        sums = pairs.power_sums((here * stretch)[of_axes > 0], (there * stretch)[of_axes > 0], self.power)
        differ = pairs.mismatches(self._codes.take(queries, axis=1), self._codes.take(references, axis=1))
        if len(differ):
            sums += pairs.weighted_sum(of_codes * self._mismatch(), differ)
        pairs.keep_apart(sums, queries, references, self.sample.segments)
        return sums

    def term(self, feature: int, neighbours: Integers) -> Floats:
        """Return a feature's unweighted part of the sums from each of the first rows to its neighbours."""
        numbers, codes = len(self.sample.numbers), len(self._codes)
        if numbers <= feature < numbers + codes:
            levels = self._codes[feature - numbers]
            return self._mismatch() * (levels[: len(neighbours), None] != levels[neighbours])
        widths = [1] * numbers + [0] * codes + self._dimensions
        first = sum(widths[:feature])
        term = np.zeros(neighbours.shape)
        for axis in self._axes[first : first + widths[feature]]:
            term += np.abs(axis[: len(neighbours), None] - axis[neighbours]) ** self.power
        return term

    def _mismatch(self) -> float:
        return MISMATCH * (1 / self._unit) ** self.power if self._codes.any() else 0.0
