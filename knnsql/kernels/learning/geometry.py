"""The family of distances that learning searches, with its gradient.

A distance is a weighted sum of *terms*: a curve for each numeric feature, a mismatch for each nominal one, a
sum over the dimensions of each embedding, and a profile for each nominal feature of three levels or more.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knnsql.kernels.learning import pairs
from knnsql.kernels.learning.curves import PIECES, Curves
from knnsql.kernels.learning.profiles import Outcomes, Profile
from knnsql.kernels.learning.sample import Floats, Integers, Sample

Backward = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Shape:
    """One member of the family.

    Attributes:
        weights: One for each term, in the order above.
        bends: Numeric features by pieces: the factor on each piece's starting rise.
    """

    weights: Floats
    bends: Floats


class Geometry:
    """A sample's terms, each scaled to a like size.

    Attributes:
        relevance: For each term, the share of the target's variance that its feature explains alone.
        varies: For each term, whether any two rows differ in it.
        profiles: The profile of each nominal feature that has one.
        embedding_spreads: What each embedding was divided by.
    """

    def __init__(self, sample: Sample, power: int, *, curved: bool, profiled: bool) -> None:
        self.sample, self.power, self.curved = sample, power, curved
        outcomes, bent = Outcomes(sample), Curves(sample.numbers, PIECES)
        self.curves = bent if curved else Curves(sample.numbers, 1)
        self.profiles: dict[int, Profile] = {}
        for feature, codes in enumerate(sample.codes):
            if profiled and (profile := outcomes.profile(codes, power)):
                self.profiles[feature] = profile

        numeric = [outcomes.relevance(bent.nearest_knots(feature)) for feature in range(len(sample.numbers))]
        nominal = [outcomes.relevance(codes) for codes in sample.codes]
        # An embedding has no levels to judge it by, so it starts level with the best other feature.
        embedded = [max(numeric + nominal, default=0.0)] * len(sample.embeddings)
        self.relevance = np.array(numeric + nominal + embedded + [nominal[f] for f in self.profiles])

        centred = [vectors - vectors.mean(axis=1, keepdims=True) for vectors in sample.embeddings]
        self.embedding_spreads = np.array([(np.abs(c) ** power).mean(1).sum() ** (1 / power) for c in centred])
        self._embeddings = [
            (vectors / (spread or 1)).astype(np.float32)
            for vectors, spread in zip(centred, self.embedding_spreads, strict=True)
        ]
        self.varies = np.array(
            [np.ptp(values, axis=-1).any() for values in (*sample.numbers, *sample.codes, *sample.embeddings)]
            + [profile.heights.any() for profile in self.profiles.values()]
        )

        self._codes = sample.codes.astype(np.min_scalar_type(sample.codes.max(initial=0)))
        no_axes = np.empty((0, sample.rows), np.float32)
        known = [profile.heights[:, sample.codes[f]] for f, profile in self.profiles.items()]
        self._known = np.vstack([no_axes, *known], dtype=np.float32)
        self._held_out = np.vstack([no_axes, *(p.held_out for p in self.profiles.values())], dtype=np.float32)
        self._profile_of_axis = np.repeat(np.arange(len(known)), [len(axes) for axes in known])

    def by_kind(self, per_term: Floats) -> list[Floats]:
        """Split one value per term into those of the curves, mismatches, embeddings and profiles."""
        features = self.sample.features
        return [*self.sample.by_kind(per_term[:features]), per_term[features:]]

    def measure(self, shape: Shape, queries: Integers, references: Integers) -> tuple[Floats, Backward]:
        """Return the sum of the terms for each pair, and a function that carries a gradient back.

        That function takes the gradient of a loss by the sums, and returns its gradients by the logarithms of
        the weights and of the bends. Queries lie where they would if their own outcomes were unknown.
        """
        power, curves = self.power, self.curves
        of_curves, of_mismatches, of_embeddings, of_profiles = self.by_kind(shape.weights)
        rises = curves.start * shape.bends * of_curves[:, None] ** (1 / power)
        stretch = (of_profiles[self._profile_of_axis, None] ** (1 / power)).astype(np.float32)
        here = np.vstack([curves.place(rises, queries), self._held_out.take(queries, axis=1) * stretch])
        there = np.vstack([curves.place(rises, references), self._known.take(references, axis=1) * stretch])
        sums = pairs.power_sums(here, there, power)
        differ = pairs.mismatches(self._codes.take(queries, axis=1), self._codes.take(references, axis=1))
        if len(differ):
            sums += pairs.weighted_sum(of_mismatches, differ)
        embedded = [
            float(weight) * pairs.power_sums(vectors.take(queries, 1), vectors.take(references, 1), power)
            for weight, vectors in zip(of_embeddings, self._embeddings, strict=True)
        ]
        for term in embedded:
            sums += term
        pairs.keep_apart(sums, queries, references, self.sample.segments)

        def backward(pull: Floats) -> tuple[Floats, Floats]:
            by_here, by_there = pairs.power_sum_gradients(here, there, power, pull)
            split = len(rises)
            by_bend = rises * (
                curves.rise_gradient(by_here[:split], queries) + curves.rise_gradient(by_there[:split], references)
            )
            by_stretch = (by_here * here)[split:].sum(axis=1) + (by_there * there)[split:].sum(axis=1)
            by_weight = [
                by_bend.sum(axis=1) / power,
                np.einsum("ij,fij->f", pull, differ) * of_mismatches,
                np.array([np.einsum("ij,ij->", pull, term) for term in embedded]),
                np.bincount(self._profile_of_axis, by_stretch) / power,
            ]
            return np.concatenate(by_weight), by_bend

        return sums, backward
