"""The norms of the sketch. A *score* is a sketched distance before its root is taken."""

import math
from typing import Any, NamedTuple, TypeAlias

from knnsql.kernels.search import lanes
from knnsql.kernels.search.compiling import by_class, inlined


class Manhattan(NamedTuple):
    p: float = 1.0


class Euclidean(NamedTuple):
    p: float = 2.0


class PartialEuclidean(NamedTuple):
    """Skips the coordinates that are NaN in the query."""

    p: float = 2.0


class Minkowski(NamedTuple):
    p: float


class Chebyshev(NamedTuple):
    p: float = 1.0
    """Its scores need no root."""


Norm: TypeAlias = Manhattan | Euclidean | PartialEuclidean | Minkowski | Chebyshev

_ONE = float(1 << 23)  # in the exponent of a float32's bits
_BEND = 0.3466  # log2(1 + f) is within 0.008 of f + _BEND * f * (1 - f)


def norm_for(p: float, partial: bool, terms: int) -> tuple[Norm, float]:
    """The norm that sketches the p-norm of ``terms`` terms, and the most that it stretches a ratio of distances."""
    rounding = 1 + (terms + 8) * 2.0**-21
    if p in (1, 2):
        return (Manhattan() if p == 1 else PartialEuclidean() if partial else Euclidean()), rounding
    if p <= 8:
        return Minkowski(p), rounding * 1.03
    # Higher powers leave the range of a float32, but they are close to the maximum.
    return Chebyshev(), rounding * max(terms, 1) ** (1 / p)


@inlined
def _rough_power(gap: Any, p: float) -> Any:
    """|gap|^p, to within 1% after the root. The bits of a float are nearly its logarithm."""
    straight = lanes.multiply(lanes.to_floats(lanes.float_bits(lanes.absolute(gap))), 1 / _ONE)
    logarithm = lanes.subtract(lanes.multiply_add(_arch(straight), _BEND, straight), 127.0)
    exponent = lanes.maximum(lanes.multiply_add(logarithm, p, 127.0), 1.0)
    return lanes.from_float_bits(
        lanes.to_integers(lanes.multiply(lanes.multiply_add(_arch(exponent), -_BEND, exponent), _ONE))
    )


@inlined
def _arch(value: Any) -> Any:
    fraction = lanes.subtract(value, lanes.floor(value))
    return lanes.subtract(fraction, lanes.multiply(fraction, fraction))


with_gap = by_class(
    {
        Manhattan: lambda norm, score, gap: lanes.add(score, lanes.absolute(gap)),
        Euclidean: lambda norm, score, gap: lanes.multiply_add(gap, gap, score),
        PartialEuclidean: lambda norm, score, gap: lanes.add(score, lanes.maximum(lanes.multiply(gap, gap), 0.0)),
        Minkowski: lambda norm, score, gap: lanes.add(score, _rough_power(gap, norm.p)),
        Chebyshev: lambda norm, score, gap: lanes.maximum(lanes.absolute(gap), score),
    }
)
"""Scores after one more gap between numbers."""

with_cost = by_class(
    dict.fromkeys((Manhattan, Euclidean, PartialEuclidean, Minkowski), lambda norm, score, cost: lanes.add(score, cost))
    | {Chebyshev: lambda norm, score, cost: lanes.maximum(score, cost)}
)
"""Scores after one more cost of a mismatch."""


@inlined
def root(norm: Norm, score: float) -> float:
    return math.sqrt(score) if norm.p == 2 else score if norm.p == 1 else score ** (1 / norm.p)


@inlined
def power(norm: Norm, distance: float) -> float:
    return distance * distance if norm.p == 2 else distance if norm.p == 1 else distance**norm.p
