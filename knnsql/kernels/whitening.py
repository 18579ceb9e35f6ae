"""The linear map under which Mahalanobis distance is Euclidean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_NEGLIGIBLE = 1e-10  # of the greatest eigenvalue


def whitening(covariance: NDArray[Any], scales: NDArray[Any]) -> NDArray[Any]:
    """Rows L such that |L z|^2 = x' C+ x, where z = x / scales has the given covariance and x has covariance C.

    The rank is found from z, in which a feature in millions cannot make one in thousandths look like rounding.
    """
    variances, directions = np.linalg.eigh(covariance)
    varies = variances > _NEGLIGIBLE * variances.max(initial=0)
    loadings = (directions[:, varies] / np.sqrt(variances[varies])).T
    # The pseudo-inverse drops the part of x in which training never varied, orthogonally in x's own units.
    still, _ = np.linalg.qr(directions[:, ~varies] / scales[:, None])
    return loadings - ((loadings / scales) @ still @ still.T) * scales
