"""Choose among distances and votes by validation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import attrgetter

import numpy as np

from knnsql.kernels.learning.descent import learn_shape
from knnsql.kernels.learning.geometry import Geometry
from knnsql.kernels.learning.learned import Weights, stated
from knnsql.kernels.learning.sample import Floats, Integers, Sample
from knnsql.kernels.learning.soft_vote import vote_shares
from knnsql.kernels.learning.validation import KS, QUERIES, REFERENCES, PairSums, Scorer, find_neighbours
from knnsql.kernels.learning.waknn import climb
from knnsql.kernels.learning.weighted import WeightedDistance
from knnsql.kernels.threads import map_threads

# The descent fits a vote of all rows. A vote of the k nearest may do better a little softer or sharper.
SHARPNESSES = (1.0, 1.4, 2.0, 0.7)
# The smallest k whose loss is within this share of the least is taken, since fewer voters are found faster.
K_TOLERANCE = 0.002
# The winner is tried again among as many rows as this many comparisons of one feature allow.
FINAL_COMPARISONS = 3e8
WAKNN_K = 5


@dataclass(frozen=True)
class Options:
    """What is open to choice. Earlier entries win ties.

    Attributes:
        scales: The sample's numbers under each scale. Learning uses the first.
        powers: 1, 2 or both.
        weightings: Ready-made weights to compare.
        climbs: Whether to improve the best of them by WAKNN.
        learns: Whether to learn weights too.
        curved: Whether learning may put the sample's own numbers on curves, in place of a scale.
        profiled: Whether learning may give nominal features lookups.
        votes: Any of 'softmax', 'uniform' and 'distance'.
        k: The number of voters, if it is fixed.
        scoring: 'brier', 'error', 'rmse' or 'mae'.
    """

    scales: Mapping[str, Floats]
    powers: Sequence[int]
    weightings: Sequence[Floats]
    climbs: bool
    learns: bool
    curved: bool
    profiled: bool
    votes: Sequence[str]
    k: int | None
    scoring: str


@dataclass(frozen=True)
class Candidate:
    """A distance. ``weighting`` is the position of its ready-made weights, or None if it is learned."""

    power: int
    scale: str
    weighting: int | None
    pair_sums: PairSums
    weights: Callable[[float], Weights]


@dataclass(frozen=True)
class Choice:
    """A candidate with its best vote and k. Its weights are ``candidate.weights(sharpness)``."""

    loss: float
    candidate: Candidate
    vote: str
    sharpness: float
    k: int


def choose(sample: Sample, options: Options, threads: int, advance: Callable[[float], None]) -> Choice:
    """Return the best choice. ``advance`` is told each share of the work done, and may raise to stop it."""
    return _Contest(sample, options, threads, advance).winner()


class _Contest:
    def __init__(self, sample: Sample, options: Options, threads: int, advance: Callable[[float], None]) -> None:
        self._sample, self._options, self._threads, self._advance = sample, options, threads, advance
        self._k = options.k and min(options.k, KS[-1])
        # Each descent or climb counts as one part of the work, and all the comparisons as another.
        self._parts = options.learns * len(options.powers) + options.climbs + 1
        self._comparisons = len(options.weightings) + len(options.scales) + 2 * len(options.powers)

    def winner(self) -> Choice:
        options = self._options
        finalists = map_threads(self._learned, options.powers, self._threads) if options.learns else []
        if options.weightings:
            finalists.append(self._best_ready_made(_best(finalists).candidate.power if finalists else None))
        best = _best(finalists)
        among = int(FINAL_COMPARISONS / QUERIES / self._sample.width)
        return self._judged(best.candidate, among) if min(among, self._sample.rows) > REFERENCES else best

    def _learned(self, power: int) -> Choice:
        options = self._options
        scale = next(iter(options.scales))
        sample = self._sample if options.curved else replace(self._sample, numbers=options.scales[scale])
        geometry = Geometry(sample, power, curved=options.curved, profiled=options.profiled)
        shape = learn_shape(geometry, lambda share: self._advance(share / self._parts))
        weights = partial(stated, geometry, shape)
        return self._judged(Candidate(power, scale, None, lambda *rows: geometry.measure(shape, *rows)[0], weights))

    def _best_ready_made(self, fixed_power: int | None) -> Choice:
        """Settle the weights, the scale and the power, one after another."""
        options = self._options
        powers = [fixed_power] if fixed_power else options.powers

        def distance(scale: str, power: int) -> WeightedDistance:
            return WeightedDistance(replace(self._sample, numbers=options.scales[scale]), power)

        def judged(weighting: int, scale: str, power: int, weights: Floats) -> Choice:
            sums = partial(distance(scale, power).sums, weights)
            return self._judged(Candidate(power, scale, weighting, sums, lambda _: Weights(weights)))

        @cache
        def tried(weighting: int, scale: str, power: int) -> Choice:
            return judged(weighting, scale, power, options.weightings[weighting])

        scale, power = next(iter(options.scales)), powers[0]
        weighting = min(range(len(options.weightings)), key=lambda other: tried(other, scale, power).loss)
        scale = min(options.scales, key=lambda other: tried(weighting, other, power).loss)
        power = min(powers, key=lambda other: tried(weighting, scale, other).loss)
        if not options.climbs:
            return tried(weighting, scale, power)
        climbed = climb(
            distance(scale, power),
            options.weightings[weighting],
            self._k or WAKNN_K,
            lambda share: self._advance(share / self._parts),
        )
        return judged(weighting, scale, power, climbed)

    def _judged(self, candidate: Candidate, among: int = REFERENCES) -> Choice:
        def pair_sums(queries: Integers, references: Integers) -> Floats:
            self._advance(len(queries) / QUERIES / self._comparisons / self._parts)
            return candidate.pair_sums(queries, references)

        neighbours = find_neighbours(self._sample, pair_sums, self._k or KS[-1], among, self._threads)
        scorer = Scorer(self._sample, neighbours.rows, self._options.scoring, self._k)
        choices = []
        for vote, sharpness in self._votes(candidate):
            losses = scorer.losses(_cast(vote, sharpness * neighbours.sums, candidate.power))
            k = scorer.ks[np.argmax(losses <= losses.min() * (1 + K_TOLERANCE) + 1e-12)]
            choices.append(Choice(float(losses.min()), candidate, vote, sharpness, int(k)))
        return _best(choices)

    def _votes(self, candidate: Candidate) -> list[tuple[str, float]]:
        allowed = self._options.votes
        if candidate.weighting is None and "softmax" in allowed:
            # Learned weights are fitted for this vote. Another wins only by luck, and then predicts worse.
            return [("softmax", sharpness) for sharpness in SHARPNESSES]
        # Only learned sums have a size that softmax can use, so 1/d stands in for it.
        return [(vote, 1.0) for vote in allowed if vote != "softmax"] or [("distance", 1.0)]


def _best(choices: Iterable[Choice]) -> Choice:
    return min(choices, key=attrgetter("loss"))


def _cast(vote: str, sums: Floats, power: int) -> Floats:
    """Return each neighbour's vote."""
    if vote == "softmax":
        return vote_shares(sums)
    if vote == "uniform":
        return np.ones_like(sums)
    # The offset is above float32's rounding, so exact matches come out equal and share the vote.
    return (sums + 1e-5 * (float(sums.mean()) or 1)) ** (-1 / power)
