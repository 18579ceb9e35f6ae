"""The same work as knnsql's, done by its peers: read the table, scale and encode, build, search and vote.

The code around each search is shared and vectorised, and each library gets the float width that suits it best.
"""

from typing import Any, NamedTuple

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors


class Answer(NamedTuple):
    table: pa.Table
    distances: np.ndarray


def _power(options: dict[str, Any]) -> float:
    return {"manhattan": 1, "chebyshev": np.inf, "minkowski": options.get("p")}.get(options.get("metric"), 2)


def _encoded(train: pa.Table, queries: pa.Table, options: dict[str, Any], dtype: Any) -> list[np.ndarray]:
    """Min-max scaled, weighted, one-hot matrices of both tables."""
    tables = (train, queries)
    if "embedding" in queries.column_names:
        vectors = (table["embedding"].combine_chunks().flatten().to_numpy() for table in tables)
        return [values.reshape(len(table), -1).astype(dtype) for values, table in zip(vectors, tables, strict=True)]
    columns: list[list[np.ndarray]] = [[], []]
    for name in queries.column_names:
        if pa.types.is_string(train[name].type):
            levels = pc.unique(train[name])
            for side, table in zip(columns, tables, strict=True):
                codes = pc.index_in(table[name], levels).fill_null(-1).to_numpy()
                side.extend(codes == level for level in range(len(levels)))
            continue
        values = [
            (table[name].fill_null(pc.mean(train[name])) if table[name].null_count else table[name]).to_numpy()
            for table in tables
        ]
        low, high = values[0].min(), values[0].max()
        gain = options.get("feature_weights", {}).get(name, 1) ** (1 / _power(options)) / (high - low)
        for side, value in zip(columns, values, strict=True):
            side.append(((value - low) * gain).astype(dtype, copy=False))
    return [
        np.ascontiguousarray(
            pa.record_batch([c.astype(dtype, copy=False) for c in side], [""] * len(side)).to_tensor(row_major=True)
        )
        for side in columns
    ]


def _prepared(x: np.ndarray, q: np.ndarray, metric: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Cosine and Mahalanobis are fastest as Euclidean searches of transformed rows."""
    if metric == "cosine":
        for matrix in (x, q):
            matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    if metric == "mahalanobis":
        whitening = np.linalg.cholesky(np.linalg.inv(np.cov(x.T))).astype(x.dtype)
        return x @ whitening, q @ whitening
    return x, q


def _faiss(x: np.ndarray, q: np.ndarray, k: int, p: float, _threads: int) -> Any:
    index = faiss.IndexFlat(
        x.shape[1],
        {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}.get(p, faiss.METRIC_Lp),
    )
    index.metric_arg = p
    index.add(x)
    powers, rows = index.search(q, k)
    return powers if p == np.inf else np.maximum(powers, 0) ** (1 / p), rows


SEARCHES = {
    "faiss": (np.float32, _faiss),
    "pykdtree": (np.float32, lambda x, q, k, p, threads: KDTree(x).query(q, k)),
    "cKDTree": (
        np.float64,
        lambda x, q, k, p, threads: cKDTree(x, balanced_tree=False, compact_nodes=False).query(
            q, k, p=p, workers=threads
        ),
    ),
    "scikit-learn": (
        np.float64,
        lambda x, q, k, p, threads: NearestNeighbors(n_neighbors=k, p=p, n_jobs=threads).fit(x).kneighbors(q),
    ),
}


def _voted(target: pa.ChunkedArray, rows: np.ndarray, distances: np.ndarray, regress: bool) -> dict[str, Any]:
    if regress:
        amounts, exact = target.to_numpy()[rows], distances[:, :1] == 0
        weights = np.where(exact, distances == 0, 1 / np.maximum(distances, 1e-30))
        mean = np.average(amounts, axis=1, weights=weights)
        return {
            "prediction": mean,
            "spread": np.sqrt(np.average((amounts - mean[:, None]) ** 2, axis=1, weights=weights)),
        }
    encoded = target.combine_chunks().dictionary_encode()
    classes = len(encoded.dictionary)
    cells = encoded.indices.to_numpy()[rows] + classes * np.arange(len(rows))[:, None]
    shares = np.bincount(cells.ravel(), minlength=classes * len(rows)).reshape(-1, classes) / rows.shape[1]
    return {
        "prediction": encoded.dictionary.take(shares.argmax(axis=1)),
        "probability": shares.max(axis=1),
        "probabilities": pa.FixedSizeListArray.from_arrays(shares.ravel(), classes),
    }


def answer(peer: str, con: DuckDBPyConnection, question: str, options: dict[str, Any], threads: int) -> Answer:
    """Stored tables in, Arrow table out."""
    train = con.table("train").to_arrow_table()
    alone = question == "leave-one-out"
    queries = train.drop_columns("outcome") if alone else con.table("queries").to_arrow_table()
    dtype, search = SEARCHES[peer]
    metric, k = options.get("metric"), options.get("k", 5)
    x, q = _prepared(*_encoded(train, queries, options, dtype), metric)
    distances, rows = (found[:, alone:] for found in search(x, q, k + alone, _power(options), threads))
    # On 0/1 columns Hamming is the squared Euclidean distance.
    distances = (
        {"cosine": distances**2 / 2, "hamming": distances**2}[metric] if metric in ("cosine", "hamming") else distances
    )

    if question == "neighbors":
        queries = queries.take(np.repeat(np.arange(len(queries)), k))
        added = {
            "neighbor_key": rows.ravel(),
            "neighbor_distance": distances.ravel(),
            "neighbor_target": train["outcome"].take(rows.ravel()),
        }
    else:
        regress = options.get("task") == "regress" or pa.types.is_floating(train["outcome"].type)
        added = _voted(train["outcome"], rows.astype(np.int64), distances, regress)
    return Answer(pa.table({**dict(zip(queries.column_names, queries.columns, strict=True)), **added}), distances)
