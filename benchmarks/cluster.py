"""The speed-up from one Dask worker to two, each with one thread, beside one DuckDB without a cluster.

The data is synthetic, and every contender reads the same Parquet files.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import harness
from distributed import Client, LocalCluster

import knnsql
from knnsql import distributed, outputs
from knnsql.quoting import literal
from knnsql.udfs.nearest import memo

Work = Callable[[Any], Any]
"""Does one job, given a Dask client or a knnsql Database."""
FILES = 4


def write_files(db: knnsql.Database, folder: Path, select: str, rows: int) -> None:
    """Deal the rows out in turn, so that every basket has lines in every file."""
    folder.mkdir()
    for number in range(FILES):
        file = literal(folder / f"{number}.parquet")
        db.con.execute(f"COPY (SELECT {select} FROM range({number}, {rows}, {FILES}) AS t(i)) TO {file}")


def scoring(db: knnsql.Database, folder: Path, features: int, queries: int) -> Work:
    columns = ", ".join(f"hash(i * {features} + {j}) / 2 ** 64 AS x{j}" for j in range(features))
    write_files(db, folder / "new", f"i AS id, {columns}", queries)
    training = db.sql(f"SELECT {columns}, x0 + x1 > 1 AS label FROM range(-100000, 0) AS t(i)")
    db.fit(training, target="label").save(model := folder / "model.parquet")

    def work(where: Any) -> Any:
        if isinstance(where, knnsql.Database):
            output = folder / "scored.parquet"
            outputs.write(where.load(model).predict(folder / "new"), output, overwrite=True)
        else:
            distributed.predict(where, model, folder / "new", folder / "scored", overwrite=True)
            output = folder / "scored" / "*.parquet"
        return db.con.execute(f"SELECT sum(hash(id, prediction, probability)) FROM {literal(output)}").fetchall()

    return work


def mining(db: knnsql.Database, folder: Path, lines: int, length: int, items: int, support: float) -> Work:
    item = f"floor({items} ** (hash(i) / 2 ** 64))::INTEGER"  # Zipf's law
    write_files(db, folder / "lines", f"i // {length} AS basket, {item} AS item", lines)

    def work(where: Any) -> Any:
        arguments = folder / "lines", "basket", "item"
        if isinstance(where, knnsql.Database):
            return where.itemsets(*arguments, min_support=support).to_arrow_table()
        return distributed.itemsets(where, *arguments, min_support=support).to_arrow_table()

    return work


CASES: dict[str, Callable[[knnsql.Database, Path], Work]] = {
    "predict, 16 features, 800,000 rows": lambda db, folder: scoring(db, folder, 16, 800_000),
    "predict, 3 features, 2,000,000 rows": lambda db, folder: scoring(db, folder, 3, 2_000_000),
    "itemsets, 10,000,000 lines, sparse": lambda db, folder: mining(db, folder, 10_000_000, 10, 100_000, 0.0005),
    "itemsets, 6,000,000 lines, dense": lambda db, folder: mining(db, folder, 6_000_000, 40, 200, 0.02),
}


@contextmanager
def cluster(workers: int) -> Iterator[Client]:
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit="8GB", **loopback) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    rows = []
    with cluster(1) as one, cluster(2) as two:
        places = {"knnsql alone": harness.connect(1), "knnsql on one": one, "knnsql on two": two}
        for case, prepare in CASES.items():
            if not harness.wanted(case, args.only):
                continue
            with tempfile.TemporaryDirectory() as folder:
                work = prepare(harness.connect(args.threads), Path(folder))
                contenders = {name: partial(work, where) for name, where in places.items()}
                race = harness.race(contenders, threads=args.threads, repeats=args.repeats, reset=memo.forget)
            if any(result != race.results["knnsql alone"] for result in race.results.values()):
                raise SystemExit(f"{case}: the results differ")
            alone, on_one, on_two = race.seconds.values()
            times = {"No cluster, one thread (s)": alone, "One worker (s)": on_one, "Two workers (s)": on_two}
            rows.append({"Job": case, **times, "Speed-up": on_one / on_two})
    print(harness.markdown_table(rows), harness.hardware(args.threads, ["distributed"]), sep="\n\n")


if __name__ == "__main__":
    main()
