"""The smooth leave-one-out loss that learning descends: every reference row votes with weight exp(−sum)."""

import numpy as np

from knnsql.kernels.learning.sample import Floats, Integers, Sample, standardized

# Added under the logarithm, so that a mislabelled row or the only row of a class cannot dominate.
PROBABILITY_FLOOR = 0.003
# The same for regression, as a share of the target's variance.
ERROR_FLOOR = 1e-4
# Votes below exp(-40) count for nothing, and as denormal numbers they would be slow.
LOWEST_EXPONENT = -40


def vote_shares(sums: Floats) -> Floats:
    """Return exp(−sum), normalised over each query's references."""
    shares = sums.min(axis=1, keepdims=True) - sums
    np.exp(np.maximum(shares, LOWEST_EXPONENT, out=shares), out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


class SoftVote:
    """A negative log-likelihood per query: of its class, or of its value under a normal error."""

    def __init__(self, sample: Sample) -> None:
        self._classifies = sample.classifies
        self._outcome = sample.outcome if sample.classifies else standardized(sample.outcome).astype(np.float32)
        self._error_variance: float | None = None

    def loss(self, sums: Floats, queries: Integers, references: Integers) -> float:
        """Return the mean loss of the queries."""
        _, _, expected = self._vote(sums, queries, references)
        if self._classifies:
            return float(-np.log(expected + PROBABILITY_FLOOR).mean())
        return float(np.log(np.square(expected).mean() + ERROR_FLOOR) / 2)

    def pull(self, sums: Floats, queries: Integers, references: Integers) -> Floats:
        """Return the gradient of the mean loss by the sums."""
        shares, offers, expected = self._vote(sums, queries, references)
        if self._classifies:
            slope = -1 / (expected + PROBABILITY_FLOOR)
        else:
            # One batch gives too noisy a variance, so it is averaged over the recent ones.
            error = float(np.square(expected).mean())
            self._error_variance = 0.8 * (self._error_variance or error) + 0.2 * error
            slope = expected / (self._error_variance + ERROR_FLOOR)
        shares *= expected[:, None] - offers
        shares *= slope[:, None] / len(queries)
        return shares

    def _vote(self, sums: Floats, queries: Integers, references: Integers) -> tuple[Floats, Floats, Floats]:
        # A reference offers agreement with the query's class, or an error against the query's value.
        own, others = self._outcome[queries, None], self._outcome[references]
        offers = (others == own).astype(np.float32) if self._classifies else others - own
        shares = vote_shares(sums)
        return shares, offers, np.einsum("ij,ij->i", shares, offers)
