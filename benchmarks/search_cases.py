"""The work that benchmarks/search.py times: each case fills the tables `train` and `queries`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

TREES = ("pykdtree", "cKDTree", "scikit-learn")
SCANS = ("faiss", "scikit-learn")


class PublicSet(NamedTuple):
    """A Parquet file whose column ``fold`` is 0 in the rows to be scored."""

    name: str
    file: str
    target: str
    task: str


PUBLIC_SETS = [
    PublicSet("Adult", "classification/adult.parquet", "class", "classify"),
    PublicSet("Letter", "classification/letter.parquet", "class", "classify"),
    PublicSet("Diamonds", "regression/diamonds.parquet", "target", "regress"),
    PublicSet("California housing", "regression/california-housing.parquet", "target", "regress"),
]


@dataclass(frozen=True)
class Case:
    """``peers`` leaves out those that lack the metric or, on this shape, are many times slower than the rest."""

    name: str
    goal: float
    fill: Callable[[DuckDBPyConnection, Path | None], None]
    peers: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)
    question: str = "predict"
    needs_data: bool = False


def _points(rng: np.random.Generator, count: int, features: int, shape: str) -> np.ndarray:
    if shape == "uniform":
        return rng.random((count, features))
    if shape == "binary":
        return rng.integers(0, 2, (count, features)).astype(float)
    centres = rng.normal(size=(50, features))
    return centres[rng.integers(0, 50, count)] + 0.3 * rng.normal(size=(count, features))


def _store(con: DuckDBPyConnection, table: pa.Table, rows: int) -> None:
    con.from_arrow(table.slice(0, rows)).to_table("train")
    con.from_arrow(table.slice(rows).drop_columns("outcome")).to_table("queries")


def _synthetic(
    con: DuckDBPyConnection,
    _data: Path | None,
    *,
    size: tuple[int, int, int],
    shape: str,
    embed: bool,
    regress: bool,
) -> None:
    rows, queries, features = size
    rng = np.random.default_rng(0)
    points = _points(rng, rows + queries, features, shape)
    signal = points[:, :3].sum(axis=1) + 0.2 * rng.normal(size=len(points))
    columns = {f"x{i}": points[:, i] for i in range(features)}
    if embed:
        columns = {"embedding": pa.FixedSizeListArray.from_arrays(points.astype(np.float32).ravel(), features)}
    _store(
        con,
        pa.table({**columns, "outcome": signal if regress else (signal > np.median(signal)).astype(np.int32)}),
        rows,
    )


def synthetic(*size: int, shape: str = "uniform", embed: bool = False, regress: bool = False) -> Any:
    return partial(_synthetic, size=size, shape=shape, embed=embed, regress=regress)


def _nominal(con: DuckDBPyConnection, _data: Path | None) -> None:
    rng = np.random.default_rng(0)
    count, words = 1_005_000, pa.array(["north", "south", "east", "west"])
    columns = {f"c{i}": words.take(rng.integers(0, 4, count)) for i in range(6)}
    _store(con, pa.table({**columns, "outcome": rng.integers(0, 2, count, np.int32)}), 1_000_000)


def _public(con: DuckDBPyConnection, data: Path | None, *, file: str, target: str) -> None:
    assert data is not None
    rows = con.read_parquet(str(data / file))
    rows.filter("fold > 0").project(f'* EXCLUDE (fold, "{target}"), "{target}" AS outcome').to_table("train")
    rows.filter("fold = 0").project(f'* EXCLUDE (fold, "{target}")').to_table("queries")


def _real(public: PublicSet) -> Case:
    fill = partial(_public, file=public.file, target=public.target)
    return Case(public.name, 2, fill, (*SCANS, "pykdtree", "cKDTree"), {"task": public.task}, needs_data=True)


_MEDIUM = synthetic(100_000, 20_000, 32)
_SMALLER = synthetic(50_000, 2_000, 32)
_WEIGHTS = {f"x{i}": 0.5 + i / 16 for i in range(32)}

CASES = [
    Case("1M x 200k, 3 features", 2, synthetic(1_000_000, 200_000, 3), TREES),
    Case("1M x 200k, 3 features, clustered", 2, synthetic(1_000_000, 200_000, 3, shape="clustered"), TREES),
    Case("500k x 50k, 8 features", 5, synthetic(500_000, 50_000, 8), TREES[:2]),
    Case("500k x 50k, 8 features, clustered", 5, synthetic(500_000, 50_000, 8, shape="clustered"), TREES[:2]),
    Case("100k x 20k, 32 features", 2, _MEDIUM, SCANS),
    Case(
        "100k x 20k, 32 features, clustered",
        2,
        synthetic(100_000, 20_000, 32, shape="clustered"),
        (*SCANS, "pykdtree"),
    ),
    *(
        Case(
            f"50k x 5k, {features} {'in one embedding' if embed else 'columns'}, {metric}",
            2,
            synthetic(50_000, 5_000, features, shape="clustered" if embed else "uniform", embed=embed),
            SCANS,
            {"metric": metric},
        )
        for features in (256, 768)
        for embed in (False, True)
        for metric in ("euclidean", "cosine")
    ),
    Case(
        "100k x 20k, 32 features, weighted Manhattan",
        5,
        _MEDIUM,
        ("faiss",),
        {"metric": "manhattan", "feature_weights": _WEIGHTS},
    ),
    Case("50k x 2k, 32 features, Minkowski p=3", 2, _SMALLER, (*SCANS, "cKDTree"), {"metric": "minkowski", "p": 3}),
    Case("50k x 2k, 32 features, Chebyshev", 2, _SMALLER, (*SCANS, "cKDTree"), {"metric": "chebyshev"}),
    Case(
        "100k x 20k, 32 features, Hamming",
        2,
        synthetic(100_000, 20_000, 32, shape="binary"),
        ("faiss",),
        {"metric": "hamming"},
    ),
    Case("100k x 20k, 32 features, Mahalanobis", 2, _MEDIUM, SCANS, {"metric": "mahalanobis"}),
    *map(_real, PUBLIC_SETS),
    Case("1M x 5k, all nominal, 4,096 patterns", 2, _nominal, ("faiss", "cKDTree")),
    Case("100k x 20k, 32 features, k=100", 2, _MEDIUM, SCANS, {"k": 100}),
    Case("500k x 50k, 8 features, regression", 2, synthetic(500_000, 50_000, 8, regress=True), TREES[:2]),
    Case("200k, 8 features, leave-one-out", 2, synthetic(200_000, 0, 8), TREES[:2], question="leave-one-out"),
    Case("500k x 50k, 8 features, neighbors", 2, synthetic(500_000, 50_000, 8), TREES[:2], question="neighbors"),
]
