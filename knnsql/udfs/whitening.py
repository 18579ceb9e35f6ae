"""The UDFs behind ``metric := 'mahalanobis'``."""

from typing import Any

from knnsql.errors import KnnSqlError
from knnsql.udfs.definition import Udf


def batch_moments(rows: Any) -> Any:
    """The moments of a batch of centred, scaled rows as its first result. The other results are empty."""
    import numpy as np
    import pyarrow as pa

    from knnsql.kernels import whitening
    from knnsql.udfs import arrays

    rows = arrays.whole(rows)
    values, lengths = arrays.to_numpy(rows.flatten(), np.nan), arrays.to_numpy(rows.value_lengths(), -1)
    if (lengths != max(lengths[0], 0)).any() or not (np.abs(values) <= whitening.MOST_VALUE).all():
        raise KnnSqlError("moments need rows of one length, scaled to lie between -1 and 1")
    moments = whitening.moments(values.reshape(len(rows), lengths[0]))
    sizes = np.zeros(len(rows), np.int32)
    sizes[0] = len(moments)
    return pa.ListArray.from_arrays(arrays.offsets_of(sizes), arrays.from_numpy(moments))


def loadings(moments: Any, counts: Any, radii: Any) -> Any:
    """The whitening matrix of each table, from its summed moments, its count of rows and its columns' radii."""
    import numpy as np
    import pyarrow as pa

    from knnsql.kernels import whitening

    matrices = []
    for listed, count, radius in zip(moments.to_pylist(), counts.to_pylist(), radii.to_pylist(), strict=True):
        sums, scales = np.array(listed or [], float), np.array(radius or [], float)
        is_usable = np.isfinite(sums).all() and np.isfinite(scales).all() and (scales > 0).all()
        if len(sums) != whitening.moment_count(len(scales)) or not is_usable or not count:
            raise KnnSqlError("whitening needs finite moments, a count of rows, and a positive radius for each column")
        covariance = whitening.products(sums, len(scales)) / max(count - 1, 1)
        matrices.append(whitening.loadings(covariance, scales).tolist())
    return pa.array(matrices, pa.list_(pa.list_(pa.float64())))


UDFS = [
    Udf("_knn_moments", batch_moments, ("DOUBLE[]",), "BIGINT[]"),
    Udf("_knn_whitening", loadings, ("DOUBLE[]", "BIGINT", "DOUBLE[]"), "DOUBLE[][]"),
]
