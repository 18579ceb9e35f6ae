"""Work larger than memory_limit: scoring a stream of Parquet rows, and a training set of gigabytes.

Each job runs in a fresh process with memory_limit at 500 MB. The files go in a temporary folder.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import harness

import knnsql


def connect(folder: Path, threads: int) -> duckdb.DuckDBPyConnection:
    settings = {"memory_limit": "500MB", "threads": threads, "autoinstall_known_extensions": False}
    con = knnsql.register(duckdb.connect(folder / "scale.duckdb", config=settings))
    con.execute("SET enable_progress_bar = false")
    return con


def write_rows(path: Path, rows: int, features: int, seed: int) -> None:
    columns = ", ".join(f"hash((i * {features} + {j}) * 2 + {seed}) / 2 ** 64 AS x{j}" for j in range(features))
    select = f"SELECT {columns}, x0 + x1 > 1 AS y FROM range({rows}) AS t(i)"
    duckdb.connect(config={"memory_limit": "2GB"}).sql(select).to_parquet(str(path))


def fit(folder: Path, threads: int) -> None:
    connect(folder, threads).execute(
        f"CREATE OR REPLACE TABLE model AS FROM knn_fit('{folder}/train.parquet', target := 'y')"
    )


def score(folder: Path, threads: int) -> None:
    scored = f"FROM knn_predict('model', '{folder}/asked.parquet')"
    connect(folder, threads).execute(f"COPY ({scored}) TO '{folder}/scored.parquet'")


def measure(name: str, work: Callable[[Path, int], None], folder: Path, threads: int) -> dict[str, object]:
    started = time.perf_counter()
    peak = harness.peak_megabytes(work, folder, threads)
    return {"Work": name, "Seconds": time.perf_counter() - started, "Peak (MB)": peak}


def scored(name: str, folder: Path, rows: int, features: int, threads: int) -> dict[str, object]:
    write_rows(folder / "asked.parquet", rows, features, seed=1)
    row = measure(name, score, folder, threads)
    [(count, accuracy)] = duckdb.sql(
        f"SELECT count(*), avg((prediction = y)::INT) FROM '{folder}/scored.parquet'"
    ).fetchall()
    assert count == rows
    return row | {"Accuracy": accuracy}


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if harness.wanted("stream", args.only):
            write_rows(folder / "train.parquet", 100_000, 4, seed=0)
            fit(folder, args.threads)
            for millions in (5, 50):
                work = f"Score {millions} M rows of 4 features against 100,000, Parquet to Parquet"
                rows.append(scored(work, folder, millions * 10**6, 4, args.threads))
        for gigabytes in (0.3, 3):
            if harness.wanted(f"training {gigabytes:.1f}", args.only):
                count = int(gigabytes * 1e9 / 8 / 32)
                write_rows(folder / "train.parquet", count, 32, seed=0)
                rows.append(
                    measure(
                        f"Fit {gigabytes} GB ({count:,} rows of 32 features) into a file",
                        fit,
                        folder,
                        args.threads,
                    )
                )
                rows.append(scored("Search it for 5,000 rows", folder, 5000, 32, args.threads))
    print(harness.markdown_table(rows))
    print(harness.hardware(args.threads))


if __name__ == "__main__":
    main()
