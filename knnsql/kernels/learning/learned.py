"""``feature_weights := 'learned'``: fit a geometry, then state it in the units of the sample's own values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knnsql.kernels.learning.descent import learn_shape
from knnsql.kernels.learning.geometry import Geometry, Shape
from knnsql.kernels.learning.sample import Floats, Sample
from knnsql.kernels.learning.soft_vote import vote_shares
from knnsql.kernels.learning.validation import KS, Scorer, find_neighbours
from knnsql.kernels.learning.weighted import MISMATCH

# The descent fits a vote of all rows. A vote of the k nearest may do better a little softer or sharper.
SHARPNESSES = (1.0, 1.4, 2.0, 0.7)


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
class Learned:
    """A learned distance, sized so that exp(−distance ** power) makes a good vote.

    Attributes:
        loss: Its validation loss.
        weights: One for each feature. A number's weight applies to its curve or, without one, to its value.
        curves: By position among the numeric features.
        lookups: By position among the nominal features.
    """

    loss: float
    weights: Floats
    curves: dict[int, Curve]
    lookups: dict[int, Lookup]


def learn(
    sample: Sample,
    power: int,
    *,
    curved: bool,
    profiled: bool,
    scoring: str,
    k: int | None,
    advance: Callable[[], None],
) -> Learned:
    """Learn a weight for each feature and, where allowed, curves for numbers and lookups for categories."""
    geometry = Geometry(sample, power, curved=curved, profiled=profiled)
    shape = learn_shape(geometry, advance)
    neighbours = find_neighbours(sample, lambda *rows: geometry.measure(shape, *rows)[0], KS[-1])
    scorer = Scorer(sample, neighbours.rows, scoring, k)
    losses = [scorer.loss(vote_shares(sharpness * neighbours.sums)) for sharpness in SHARPNESSES]
    best = int(np.argmin(losses))
    return _stated(geometry, Shape(SHARPNESSES[best] * shape.weights, shape.bends), losses[best], curved)


def _stated(geometry: Geometry, shape: Shape, loss: float, curved: bool) -> Learned:
    power = geometry.power
    of_curves, of_mismatches, of_embeddings, of_profiles = geometry.by_kind(shape.weights.copy())
    curves = {}
    for feature in np.flatnonzero(of_curves).tolist():
        knots = geometry.curves.knots[feature]
        rises = (geometry.curves.start[feature] * shape.bends[feature])[: len(knots) - 1]
        heights = np.concatenate([[0], rises.cumsum()])
        if curved:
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
    return Learned(
        loss, np.concatenate([of_curves, of_mismatches / MISMATCH, of_embeddings]), curves, lookups
    )
