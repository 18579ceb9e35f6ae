"""The UDF behind ``metric := 'mahalanobis'``."""

from typing import Any

from knnsql.errors import KnnSqlError
from knnsql.udfs.definition import Udf


def whitening_matrix(triangles: Any, radii: Any) -> Any:
    """The loadings for each covariance matrix, which comes as its lower triangle, row by row."""
    import numpy as np
    import pyarrow as pa

    from knnsql.kernels.whitening import whitening

    matrices = []
    for listed, radius in zip(triangles.to_pylist(), radii.to_pylist(), strict=True):
        triangle, scales = np.array(listed or [], float), np.array(radius or [], float)
        rows, columns = np.tril_indices(len(scales))
        if len(triangle) != len(rows) or not (
            np.isfinite(triangle).all() and np.isfinite(scales).all() and (scales > 0).all()
        ):
            raise KnnSqlError(
                "whitening needs the finite lower triangle of a matrix, and a positive radius for each row"
            )
        covariance = np.zeros((len(scales), len(scales)))
        covariance[rows, columns] = covariance[columns, rows] = triangle
        matrices.append(whitening(covariance, scales).tolist())
    return pa.array(matrices, pa.list_(pa.list_(pa.float64())))


UDFS = [Udf("_knn_whitening_matrix", whitening_matrix, ("DOUBLE[]", "DOUBLE[]"), "DOUBLE[][]")]
