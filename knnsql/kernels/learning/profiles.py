"""What each level of a feature says about the target."""

from dataclasses import dataclass

import numpy as np

from knnsql.kernels.learning.sample import Floats, Integers, Sample, standardized

MAX_CLASS_GROUPS = 32
MAX_AXES = 4
MAX_LEVELS = 1000
# A level's profile is shrunk as if it had this many more rows of average outcome.
PRIOR_ROWS = 5


@dataclass(frozen=True)
class Profile:
    """The levels of a nominal feature as points, so that levels with like outcomes lie close.

    Attributes:
        heights: Axes by levels; 0 stands for the average outcome.
        held_out: Axes by rows: where each row would lie had its own outcome been unknown.
    """

    heights: Floats
    held_out: Floats


class Outcomes:
    """The target as centred columns: a regression target, or an indicator for each class."""

    def __init__(self, sample: Sample) -> None:
        if sample.classifies:
            # Beyond the limit, classes share columns, which bounds the cost and only blurs the profiles.
            groups = sample.outcome % MAX_CLASS_GROUPS
            columns = (groups == np.unique(groups)[:, None]).astype(float)
        else:
            columns = standardized(sample.outcome)[None]
        self._columns = columns - columns.mean(axis=1, keepdims=True)
        self._variation = float(np.square(self._columns).sum())

    def relevance(self, codes: Integers) -> float:
        """Return the share of the target's variance that the levels explain beyond chance."""
        if not self._variation:
            return 0.0
        counts, totals = self._by_level(codes)
        explained = (np.square(totals).sum(axis=0) / np.maximum(counts, 1)).sum() / self._variation
        return max(float(explained - (np.count_nonzero(counts) - 1) / len(codes)), 0.0)

    def profile(self, codes: Integers, power: int) -> Profile | None:
        """Return the principal axes of the levels' mean outcomes, or None if a mismatch says as much."""
        counts, totals = self._by_level(codes)
        levels = int(np.count_nonzero(counts))
        if levels <= 2:
            return None
        listed = np.zeros(len(counts), bool)
        listed[np.argsort(-counts, kind="stable")[:MAX_LEVELS]] = True
        means = listed * totals / (counts + PRIOR_ROWS)
        variances, directions = np.linalg.eigh(np.einsum("cl,dl->cd", means * counts / len(codes), means))
        axes = min(levels - 1, max(len(means) - 1, 1), MAX_AXES)
        spread = (np.abs(variances[-axes:]) ** (power / 2)).sum() ** (1 / power)
        # The constant keeps a profile that is all but flat from being blown up to unit spread.
        directions = directions[:, -axes:] / (spread + 0.01)
        heights = np.einsum("ca,cl->al", directions, means)
        own = np.einsum("ca,cr->ar", directions, self._columns) * listed[codes]
        rows = counts[codes] + PRIOR_ROWS
        return Profile(heights, (heights[:, codes] * rows - own) / (rows - 1))

    def _by_level(self, codes: Integers) -> tuple[Integers, Floats]:
        return np.bincount(codes), np.array([np.bincount(codes, column) for column in self._columns])
