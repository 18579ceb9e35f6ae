"""Costs that do not grow with the data, the macros without Python, and searches within groups and among ties."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
import harness
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import knnsql
from knnsql.udfs.nearest import memo

OUR_JOB = """
import knnsql
db = knnsql.connect()
print(len(db.fit("train.csv", target="y").predict("asked.csv").fetchall()))
"""

THEIR_JOB = """
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
train, asked = pd.read_csv("train.csv"), pd.read_csv("asked.csv")
model = make_pipeline(MinMaxScaler(), KNeighborsClassifier()).fit(train.drop(columns="y"), train["y"])
print(len(model.predict_proba(asked.drop(columns="y"))))
"""

LARGE_JOB = """
import sys, time, knnsql
db = knnsql.connect()
model = db.fit(db.sql(sys.argv[1]), target="y")
started = time.perf_counter()
model.predict(db.sql(sys.argv[1]).limit(100)).fetchall()
print(time.perf_counter() - started)
"""


def rows(count: int, features: int, seed: int = 0) -> str:
    columns = ", ".join(f"hash((i * {features} + {j}) * 2 + {seed}) / 2 ** 64 AS x{j}" for j in range(features))
    return f"SELECT {columns}, (x0 + x1 > 1)::INTEGER AS y FROM range({count}) AS t(i)"


def python(script: str, *arguments: str, folder: str, **environment: str) -> str:
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(
        command, cwd=folder, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


def compared(work: str, race: harness.Race) -> dict[str, object]:
    peer = race.fastest_peer
    return {
        "Work": work,
        "knnsql (s)": race.seconds[harness.OURS],
        "Peer": peer,
        "Peer (s)": race.seconds[peer],
        "Ratio": race.ratio(),
    }


def whole_process(threads: int, repeats: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        duckdb.sql(rows(300, 8)).to_csv(f"{folder}/train.csv")
        duckdb.sql(rows(100, 8, 1)).to_csv(f"{folder}/asked.csv")
        # With no compiled kernel at hand, every run is like the first after installing.
        run = partial(python, folder=folder, NUMBA_CACHE_DIR=folder)
        race = harness.race(
            {harness.OURS: partial(run, OUR_JOB), "scikit-learn": partial(run, THEIR_JOB)},
            threads=threads,
            repeats=repeats,
        )
        assert len(set(race.results.values())) == 1
        assert not list(Path(folder).rglob("*.nbc"))
    return compared("300 rows as a whole process", race)


def without_python(threads: int, repeats: int) -> dict[str, object]:
    con = knnsql.install(duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False}))
    con.execute(f"CREATE TABLE train AS {rows(20_000, 16)}; CREATE TABLE asked AS {rows(10_000, 16, 1)}")
    vector = f"[{', '.join(f'x{j}' for j in range(16))}] AS v"
    ours = (
        "WITH model AS (FROM knn_fit('train', target := 'y', scale := 'none')) SELECT x0, prediction"
        " FROM knn_predict('model', 'asked')"
    )
    theirs = f"""
        SELECT q.x0, mode(t.y) FROM (SELECT x0, {vector} FROM asked) AS q
        JOIN (SELECT y, {vector} FROM train) AS t EXACT NEAREST 5 BY DISTANCE list_distance(q.v, t.v) GROUP BY q.x0
    """
    race = harness.race(
        {
            harness.OURS: lambda: con.execute(ours).fetchall(),
            "NEAREST join": lambda: con.execute(theirs).fetchall(),
        },
        threads=threads,
        repeats=repeats,
    )
    assert sorted(race.results[harness.OURS]) == sorted(race.results["NEAREST join"])
    return compared("Without Python: 20,000 x 10,000, 16 features", race)


def one_row(threads: int, repeats: int) -> dict[str, object]:
    db = harness.connect(threads)
    db.fit(db.sql(rows(1_000_000, 3)), target="y").save("model")
    db.sql(f"CREATE TABLE asked AS {rows(1, 3, 1)}")
    times = []
    for _ in range(10 * repeats):
        started = time.perf_counter()
        db.con.execute("FROM knn_predict('model', 'asked')").fetchall()
        times.append(time.perf_counter() - started)
    return {"Work": "One row against a stored million, warm", "knnsql (s)": statistics.median(times)}


def first_call(_threads: int, _repeats: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        seconds = python(LARGE_JOB, rows(100_000, 32), folder=folder, NUMBA_CACHE_DIR=folder).split()[-1]
    return {"Work": "The first large call, which compiles", "knnsql (s)": float(seconds)}


def groups(threads: int, repeats: int) -> dict[str, object]:
    db = harness.connect(threads)
    for name, count, seed in (("train", 1_000_000, 0), ("asked", 100_000, 1)):
        grouped = f"SELECT *, hash(x0) % 100000 AS shop, shop % 5 AS region FROM ({rows(count, 6, seed)})"
        db.sql(f"CREATE TABLE {name} AS {grouped}")

    def within(column: str, other: str) -> object:
        return db.fit("train", target="y", match_on=column, exclude=other).predict("asked").to_arrow_table()

    contenders = {
        harness.OURS: partial(within, "shop", "region"),
        "the same in 5 groups": partial(within, "region", "shop"),
    }
    race = harness.race(contenders, threads=threads, repeats=repeats, reset=memo.forget)
    return compared("1 M x 100,000, 6 features, match_on with 100,000 groups", race)


def ties(threads: int, repeats: int) -> dict[str, object]:
    db = harness.connect(threads)
    codes = ", ".join(f"'v' || hash(hash(range, {seed})) % 30000 AS c{seed}" for seed in (0, 1))
    db.sql(f"CREATE TABLE train AS SELECT {codes}, range % 2 AS y FROM range(50000)")
    db.sql(f"CREATE TABLE asked AS SELECT {codes} FROM range(50000, 55000)")

    def on_sparse_one_hot() -> object:
        train = db.sql("FROM train").df()
        model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), KNeighborsClassifier(n_jobs=threads))
        return model.fit(train.drop(columns="y"), train["y"]).predict_proba(db.sql("FROM asked").df())

    contenders = {
        harness.OURS: lambda: db.fit("train", target="y").predict("asked").to_arrow_table(),
        "scikit-learn": on_sparse_one_hot,
    }
    race = harness.race(contenders, threads=threads, repeats=repeats, reset=memo.forget)
    return compared("50,000 x 5,000, two categories of 30,000 values", race)


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    cases = [
        case
        for case in (whole_process, without_python, groups, ties, one_row, first_call)
        if harness.wanted(case.__name__, args.only)
    ]
    print(harness.markdown_table(case(args.threads, args.repeats) for case in cases))
    print(harness.hardware(args.threads, ["numba", "scikit-learn"]))


if __name__ == "__main__":
    main()
