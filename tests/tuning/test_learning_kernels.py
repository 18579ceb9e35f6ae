"""The learning kernels against finite differences and naive loops."""

from collections import Counter
from functools import partial

import numpy as np
import pytest

from knnsql.kernels.learning import profiles
from knnsql.kernels.learning.descent import learn_shape
from knnsql.kernels.learning.geometry import Geometry, Shape
from knnsql.kernels.learning.learned import stated
from knnsql.kernels.learning.sample import Sample
from knnsql.kernels.learning.soft_vote import SoftVote
from knnsql.kernels.learning.validation import Scorer, find_neighbours
from knnsql.kernels.learning.waknn import climb
from knnsql.kernels.learning.weighted import WeightedDistance

POWERS = pytest.mark.parametrize("power", [1, 2])


def mixed_sample(rows=120, classify=True, segments=1):
    """Number 0, code 0 and the embedding bear on the outcome; numbers 1 and 2 and code 1 do not."""
    random = np.random.default_rng(3)
    numbers = random.normal(size=(3, rows))
    codes = random.integers(0, [[4], [2]], size=(2, rows))
    vectors = random.normal(size=(2, rows))
    signal = 2 * numbers[0] + 2 * (codes[0] % 2) + vectors[0]
    outcome = np.digitize(signal, [0, 2]) if classify else signal
    return Sample(numbers, codes, (vectors,), random.integers(0, segments, rows), outcome)


def naive_sums(sample, weights, power):
    def gaps(values):
        return np.abs(values[..., :, None] - values[..., None, :]) ** power

    terms = [gaps(values) for values in sample.numbers]
    terms += [2.0 * (gaps(codes) > 0) for codes in sample.codes]
    terms += [gaps(vectors).sum(axis=0) for vectors in sample.embeddings]
    sums = np.tensordot(weights, terms, 1)
    np.fill_diagonal(sums, np.inf)
    return sums


def naive_accuracy(sample, weights, k):
    nearest = np.argsort(naive_sums(sample, weights, 2), axis=1)[:, :k]
    votes = [Counter(labels).most_common(1)[0][0] for labels in sample.outcome[nearest]]
    return np.mean(votes == sample.outcome)


@POWERS
@pytest.mark.parametrize("classify", [True, False])
def test_gradient_matches_finite_differences(power, classify):
    sample = mixed_sample(classify=classify)
    geometry = Geometry(sample, power, curved=True, profiled=True)
    random = np.random.default_rng(0)
    logs = [random.normal(size=shape) / 4 for shape in (geometry.varies.shape, geometry.curves.start.shape)]
    rows = np.arange(50), np.arange(sample.rows)

    def loss(part, index, step):
        moved = [values.copy() for values in logs]
        moved[part][index] += step
        return SoftVote(sample).loss(geometry.measure(Shape(*map(np.exp, moved)), *rows)[0], *rows)

    sums, backward = geometry.measure(Shape(*map(np.exp, logs)), *rows)
    for part, gradient in enumerate(backward(SoftVote(sample).pull(sums, *rows))):
        slopes = [(loss(part, i, 0.01) - loss(part, i, -0.01)) / 0.02 for i in np.ndindex(gradient.shape)]
        assert np.abs(slopes).max() > 0.005
        np.testing.assert_allclose(gradient.ravel(), slopes, atol=3e-4)


@POWERS
def test_neighbours_are_the_nearest_others_of_the_same_segment(power):
    sample, weights = mixed_sample(segments=3), np.array([1, 0, 3, 0.5, 2, 1.5])
    distance = WeightedDistance(sample, power)
    found = find_neighbours(sample, partial(distance.sums, weights), 4)
    expected = naive_sums(sample, weights, power)
    expected[sample.segments[:, None] != sample.segments] = np.inf
    np.testing.assert_array_equal(found.rows, np.argsort(expected, axis=1)[:, :4])
    terms = sum(weight * distance.term(feature, found.rows) for feature, weight in enumerate(weights))
    np.testing.assert_allclose(terms / weights.max(), found.sums, atol=1e-5)


@pytest.mark.parametrize("scoring", ["brier", "error", "rmse", "mae"])
def test_scores_match_a_loop_over_queries(scoring):
    sample = mixed_sample(classify=scoring in ("brier", "error"))
    random = np.random.default_rng(1)
    neighbours, votes = random.integers(0, sample.rows, (40, 9)), random.random((40, 9))
    losses = []
    for own, others, cast in zip(sample.outcome, sample.outcome[neighbours[:, :6]], votes[:, :6], strict=False):
        if sample.classifies:
            shares = np.bincount(others, cast, 3) / cast.sum()
            losses.append(((shares - np.eye(3)[own]) ** 2).sum() if scoring == "brier" else shares.argmax() != own)
        else:
            error = (np.average(others, weights=cast) - own) / sample.outcome.std()
            losses.append(error**2 if scoring == "rmse" else abs(error))
    assert Scorer(sample, neighbours, scoring, 6).losses(votes) == pytest.approx([np.mean(losses)])


def test_a_held_out_profile_leaves_out_the_rows_own_outcome():
    sample = mixed_sample(classify=False)
    codes = sample.codes[0]
    profile = profiles.Outcomes(sample).profile(codes, 1)
    centred = sample.outcome - sample.outcome.mean()
    unit = profile.heights[0, 0] / (centred[codes == 0].sum() / ((codes == 0).sum() + profiles.PRIOR_ROWS))
    for row in range(10):
        others = np.delete(centred, row)[np.delete(codes, row) == codes[row]]
        assert profile.held_out[0, row] == pytest.approx(unit * others.sum() / (len(others) + profiles.PRIOR_ROWS))


def test_profiles_stay_small_with_thousands_of_levels_and_classes():
    random = np.random.default_rng(0)
    codes = random.integers(0, 3000, (1, 6000))
    sample = Sample(np.empty((0, 6000)), codes, (), np.zeros(6000, int), codes[0] % 1000)
    heights = profiles.Outcomes(sample).profile(codes[0], 2).heights
    assert len(heights) == profiles.MAX_AXES
    assert 0 < heights.any(axis=0).sum() <= profiles.MAX_LEVELS


@POWERS
@pytest.mark.parametrize("classify", [True, False])
def test_learning_favours_the_features_that_matter(power, classify):
    sample = mixed_sample(400, classify)
    geometry = Geometry(sample, power, curved=True, profiled=True)
    learned = stated(geometry, learn_shape(geometry, lambda _: None), 1)
    assert learned.of_features[0] > 5 * learned.of_features[[1, 2, 4]].max()
    assert all((np.diff(curve.heights) > 0).all() for curve in learned.curves.values())
    even, odd, also_even, _ = learned.lookups[0].heights.T
    assert np.abs(even - also_even).sum() < np.abs(even - odd).sum() / 2


def test_hill_climbing_raises_leave_one_out_accuracy():
    sample, start = mixed_sample(300), np.ones(6)
    climbed = climb(WeightedDistance(sample, 2), start, 5, lambda _: None)
    assert naive_accuracy(sample, climbed, 5) > naive_accuracy(sample, start, 5) + 0.03
