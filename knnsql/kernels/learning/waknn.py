"""Weight-adjusted k-NN (after Han, Karypis and Kumar): hill-climb the weights on leave-one-out accuracy."""

from collections.abc import Callable
from functools import partial

import numpy as np

from knnsql.kernels.learning.sample import Floats, Integers
from knnsql.kernels.learning.validation import Scorer, find_neighbours
from knnsql.kernels.learning.weighted import WeightedDistance

FACTORS = (0.2, 0.8, 1.5, 2.0, 4.0)
MAX_SWEEPS = 3
# A sweep tries only the heaviest features, and reranks only this many rows beyond each query's k nearest.
MAX_FEATURES = 64
SHORTLIST_MARGIN = 40


def climb(distance: WeightedDistance, weights: Floats, k: int, advance: Callable[[float], None]) -> Floats:
    """Return weights that predict the sample at least as well; regression is judged by squared error."""
    best, lowest = weights, np.inf
    for sweep in range(MAX_SWEEPS + 1):
        # A shortlist flatters the changes made on it, so each sweep's result faces a new search.
        shortlist = find_neighbours(distance.sample, partial(distance.sums, weights), k + SHORTLIST_MARGIN)
        loss = _loss(distance, shortlist.rows, shortlist.sums, k)
        advance(1 / (MAX_SWEEPS + 1))
        if loss >= lowest:
            break
        best, lowest = weights, loss
        if sweep < MAX_SWEEPS:
            weights = _sweep(distance, weights, shortlist.rows, shortlist.sums, k)
    return best


def _sweep(distance: WeightedDistance, weights: Floats, shortlist: Integers, sums: Floats, k: int) -> Floats:
    """Multiply each weight in turn by the factor that helps most, if any does."""
    weights, heaviest = weights.copy(), weights.max() or 1
    lowest = _loss(distance, shortlist, sums, k)
    for feature in np.argsort(-weights, kind="stable")[: min(MAX_FEATURES, np.count_nonzero(weights))]:
        term = weights[feature] / heaviest * distance.term(int(feature), shortlist)
        loss, factor = min((_loss(distance, shortlist, sums + (f - 1) * term, k), f) for f in FACTORS)
        if loss < lowest:
            lowest, sums = loss, sums + (factor - 1) * term
            weights[feature] *= factor
    return weights


def _loss(distance: WeightedDistance, shortlist: Integers, sums: Floats, k: int) -> float:
    k = min(k, shortlist.shape[1])
    nearest = np.take_along_axis(shortlist, np.argpartition(sums, k - 1, axis=1)[:, :k], axis=1)
    scoring = "error" if distance.sample.classifies else "rmse"
    return float(Scorer(distance.sample, nearest, scoring, k).losses(np.ones(nearest.shape))[0])
