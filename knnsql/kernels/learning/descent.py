"""Fit a geometry's weights and bends by stochastic gradient descent on the soft vote's loss."""

from collections.abc import Callable, Iterator

import numpy as np

from knnsql.kernels.learning.geometry import Geometry, Shape
from knnsql.kernels.learning.sample import Floats, Integers
from knnsql.kernels.learning.soft_vote import SoftVote

STEPS = 60
QUERIES = 96
REFERENCES = 1024
STEP_SIZE = 0.2

# The prior, whose pull on the mean loss fades as 1 / rows.
WEIGHT_COST = 2.0  # on each weight, which drives useless ones towards 0
WEIGHT_STIFFNESS = 2.0  # on the logarithm of a weight's ratio to its start
BEND_STIFFNESS = 8.0  # on the logarithm of each bend

# Terms start at (relevance + RELEVANCE_FLOOR · mean relevance) ** RELEVANCE_POWER. The floor leaves room
# for features that matter only together.
RELEVANCE_FLOOR = 0.3
RELEVANCE_POWER = 0.75

# The lightest terms, which together hold this share of the weight, are dropped to speed up the search.
NEGLIGIBLE_SHARE = 0.01


def learn_shape(geometry: Geometry, advance: Callable[[float], None]) -> Shape:
    """Return the shape of highest posterior, roughly. ``advance`` is told each share of the work done."""
    sample = geometry.sample
    vote, start = SoftVote(sample), _starting_shape(geometry)
    evidence = min(sample.rows, STEPS * QUERIES)
    # All in logarithms: one factor common to the weights, which no stiffness holds back, then one for each.
    common, own, bends = _Adam(np.zeros(1)), _Adam(np.zeros_like(start.weights)), _Adam(0 * start.bends)

    def current() -> Shape:
        return Shape(start.weights * np.exp(common.value + own.value), np.exp(bends.value))

    def gradients(shape: Shape, queries: Integers, references: Integers) -> tuple[Floats, Floats]:
        sums, backward = geometry.measure(shape, queries, references)
        return backward(vote.pull(sums, queries, references))

    for step, batch in enumerate(_batches(sample.rows)):
        shape = current()
        by_weight, by_bend = gradients(shape, *batch)
        by_weight += WEIGHT_COST * shape.weights / evidence
        size = STEP_SIZE * min(1, 2 * (1 - step / STEPS))
        common.descend(by_weight.sum(keepdims=True), size)
        own.descend(by_weight + WEIGHT_STIFFNESS * own.value / evidence, size)
        bends.descend(by_bend + BEND_STIFFNESS * bends.value / evidence, size)
        advance(1 / STEPS)
    return _pruned(current())


def _starting_shape(geometry: Geometry) -> Shape:
    """Weigh terms by their relevance, at the overall size that votes best."""
    sample, varies = geometry.sample, geometry.varies
    bends = np.ones_like(geometry.curves.start)
    if not varies.any():
        return Shape(np.zeros(len(varies)), bends)
    typical = geometry.relevance[: sample.features][varies[: sample.features]].mean()
    weights = varies * (geometry.relevance + RELEVANCE_FLOOR * typical + 1 / sample.rows) ** RELEVANCE_POWER
    # A mismatch starts as costly as the gap between the two values of a balanced 0/1 number.
    geometry.by_kind(weights)[1][:] *= 2**geometry.power
    weights /= weights.sum()

    references = np.arange(min(sample.rows, REFERENCES))
    queries = references[: 2 * QUERIES]
    sums, _ = geometry.measure(Shape(weights, bends), queries, references)
    vote = SoftVote(sample)
    size = min((2**n for n in range(1, 8)), key=lambda size: vote.loss(size * sums, queries, references))
    return Shape(size * weights, bends)


def _batches(rows: int) -> Iterator[tuple[Integers, Integers]]:
    """Yield the queries and references of each step; every row is a query once before any is again."""
    random = np.random.default_rng(0)
    steps_per_pass = max(rows // QUERIES, 1)
    for step in range(STEPS):
        if step % steps_per_pass == 0:
            order = random.permutation(rows)
        yield order[:QUERIES], order[:REFERENCES]
        order = np.roll(order, -QUERIES)


def _pruned(shape: Shape) -> Shape:
    ordered = np.sort(shape.weights)
    lightest_kept = ordered[np.searchsorted(ordered.cumsum(), NEGLIGIBLE_SHARE * ordered.sum())]
    return Shape(np.where(shape.weights >= lightest_kept, shape.weights, 0), shape.bends)


class _Adam:
    """Adam (Kingma and Ba), with short memories to suit a run of few steps."""

    MOMENTUM, MEMORY = 0.7, 0.95

    def __init__(self, value: Floats) -> None:
        self.value = value
        self._mean, self._square, self._steps = np.zeros_like(value), np.zeros_like(value), 0

    def descend(self, gradient: Floats, size: float) -> None:
        self._steps += 1
        self._mean += (1 - self.MOMENTUM) * (gradient - self._mean)
        self._square += (1 - self.MEMORY) * (np.square(gradient) - self._square)
        mean = self._mean / (1 - self.MOMENTUM**self._steps)
        square = self._square / (1 - self.MEMORY**self._steps)
        self.value = self.value - size * mean / (np.sqrt(square) + 1e-7)
