"""``feature_weights := 'learned'``: a fitted geometry, stated in the units of the sample's own values."""

from dataclasses import dataclass, field

import numpy as np

from knnsql.kernels.learning.geometry import Geometry, Shape
from knnsql.kernels.learning.sample import Floats
from knnsql.kernels.learning.weighted import MISMATCH


@dataclass(frozen=True)
class Curve:
    """A numeric feature's axis: straight between the knots, level outside them, and of unit variance."""

    knots: Floats
    heights: Floats


@dataclass(frozen=True)
class Lookup:
    """A nominal feature's further axes, as heights of axes by levels. An unlisted level lies at 0."""

    weight: float
    heights: Floats


@dataclass(frozen=True)
class Weights:
    """What a model needs to measure a distance.

    Attributes:
        of_features: A number's weight applies to its curve or, without one, to its value.
        curves: By position among the numeric features.
        lookups: By position among the nominal features.
    """

    of_features: Floats
    curves: dict[int, Curve] = field(default_factory=dict)
    lookups: dict[int, Lookup] = field(default_factory=dict)


def stated(geometry: Geometry, shape: Shape, factor: float) -> Weights:
    """Return the weights whose sums are ``factor`` times those of ``shape``."""
    power = geometry.power
    of_curves, of_mismatches, of_embeddings, of_profiles = geometry.by_kind(factor * shape.weights)
    curves = {}
    for feature in np.flatnonzero(of_curves).tolist():
        knots = geometry.curves.knots[feature]
        rises = (geometry.curves.start[feature] * shape.bends[feature])[: len(knots) - 1]
        heights = np.concatenate([[0], rises.cumsum()])
        if geometry.curved:
            spread = np.interp(geometry.sample.numbers[feature], knots, heights).std()
            curves[feature] = Curve(knots, heights / spread)
            of_curves[feature] *= spread**power
        else:
            of_curves[feature] *= (heights[-1] / (knots[-1] - knots[0])) ** power
    lookups = {
        feature: Lookup(float(weight), profile.heights)
        for weight, (feature, profile) in zip(of_profiles, geometry.profiles.items(), strict=True)
        if weight
    }
    of_embeddings /= np.where(of_embeddings > 0, geometry.embedding_spreads, 1) ** power
    return Weights(np.concatenate([of_curves, of_mismatches / MISMATCH, of_embeddings]), curves, lookups)
