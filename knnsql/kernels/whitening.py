"""The linear map under which Mahalanobis distance is Euclidean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_NEGLIGIBLE = 1e-10  # of the greatest eigenvalue

# A value is split into three whole digits of this base. Their products over 2,048 rows add up exactly in a double.
_BASE = 2.0**20
_DIGITS = 3
MOST_VALUE = 1.1
_SLAB = 256  # rows that stay in the cache


def moment_count(columns: int) -> int:
    return _DIGITS * columns * (columns + 1) // 2


def moments(rows: NDArray[Any]) -> NDArray[np.int64]:
    """The sums of products of each pair of columns, as integers that no order of the rows can change."""
    places = sum(_digit_products(rows[start : start + _SLAB]) for start in range(0, len(rows), _SLAB))
    return np.asarray(places)[:, *np.tril_indices(rows.shape[1])].astype(np.int64).ravel()


def _digit_products(rows: NDArray[Any]) -> NDArray[Any]:
    digits, rest = [], rows
    for _ in range(_DIGITS):
        digits.append(np.rint(rest * _BASE))
        rest = rest * _BASE - digits[-1]
    high, middle, low = digits
    second, third = high.T @ middle, high.T @ low
    return np.stack([high.T @ high, second + second.T, third + third.T + middle.T @ middle])


def products(sums: NDArray[Any], columns: int) -> NDArray[Any]:
    """The matrix of sums of products, from ``moments`` that were added up over every batch."""
    first, second, third = sums.reshape(_DIGITS, -1)
    matrix, lower = np.zeros((columns, columns)), np.tril_indices(columns)
    matrix[lower] = matrix.T[lower] = ((third / _BASE + second) / _BASE + first) / _BASE**2
    return matrix


def loadings(covariance: NDArray[Any], scales: NDArray[Any]) -> NDArray[Any]:
    """Rows L such that |L z|^2 = x' C+ x, where z = x / scales has the given covariance and x has covariance C.

    The rank is found from z, in which a feature in millions cannot make one in thousandths look like rounding.
    """
    variances, directions = np.linalg.eigh(covariance)
    varies = variances > _NEGLIGIBLE * variances.max(initial=0)
    rows = (directions[:, varies] / np.sqrt(variances[varies])).T
    # The pseudo-inverse drops the part of x in which training never varied, orthogonally in x's own units.
    still, _ = np.linalg.qr(directions[:, ~varies] / scales[:, None])
    return rows - ((rows / scales) @ still @ still.T) * scales
