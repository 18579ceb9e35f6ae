"""Time every public function through SQL, Python and the command line, on a raw table at three sizes.

The table has dates, text, booleans, gaps and repeated values. SQL and Python go from stored tables to Arrow, with
any model already stored and no index remembered. The command line goes from CSV to Parquet as a whole process.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import harness

import knnsql
from knnsql import quoting
from knnsql.udfs.nearest import memo

ORDERS = """
    SELECT *, ['kept', 'swapped', 'returned', 'lost'][1 + (score + days / 30 + is_gift::INTEGER * random())::INTEGER]
        AS outcome
    FROM (
        SELECT
            range AS id, DATE '2020-01-01' + (random() * 1500)::INTEGER AS placed,
            (1 + random() ** 3 * 40)::BIGINT AS units, round(random() * 30) AS days, random() AS score,
            CASE WHEN random() > 0.05 THEN round(exp(random() * 6), 2) END AS price, random() < 0.3 AS is_gift,
            CASE WHEN random() > 0.03 THEN 'region ' || chr(65 + (random() ** 2 * 20)::INTEGER) END AS region,
            ['web', 'shop', 'phone'][1 + (random() * 2)::INTEGER] AS channel
        FROM range({rows})
    )
"""
LINES = """
    SELECT range // 8 AS basket, 'item ' || (range // 8 % 10 * 20 + (random() ** 3 * 150)::INTEGER) AS item
    FROM range(10 * {rows})
"""
MINING = {"basket": "basket", "item": "item"}


class Function(NamedTuple):
    """``tables`` are its leading arguments. ``command`` is empty if the command line lacks it."""

    name: str
    tables: tuple[str, ...]
    options: dict[str, Any]
    command: str = ""


FUNCTIONS = [
    Function("knn_fit", ("train",), {"target": "outcome"}, "fit train.csv -t outcome"),
    Function("knn_tune", ("train",), {"target": "outcome"}, "fit train.csv -t outcome --tune"),
    Function("knn_describe", ("model",), {}, "describe model.parquet"),
    *(
        Function(f"knn_{name}", ("model", "asked"), {}, f"{name.replace('_', '-')} model.parquet asked.csv")
        for name in ("predict", "neighbors", "explain", "evaluate", "choose_k", "outliers")
    ),
    Function("knn_confusion", ("model", "asked"), {}),
    Function("cross_validate", ("train",), {"target": "outcome"}),
    Function("knn_impute", ("train",), {"exclude": "outcome"}, "impute train.csv --exclude outcome"),
    Function("knn_normalize", ("train",), {}),
    Function("knn_one_hot", ("train", "channel"), {}),
    Function("knn_item_stats", ("train",), {"target": "outcome"}),
    Function("knn_feature_weights", ("train",), {"target": "outcome"}, "weights train.csv -t outcome"),
    Function("apriori_itemsets", ("lines",), MINING, "itemsets lines.csv --basket basket --item item"),
    Function("apriori_rules", ("lines",), MINING, "rules lines.csv --basket basket --item item"),
    Function("apriori_recommend", ("rules", "lines"), MINING),
]


def fill(db: knnsql.Database, rows: int, folder: str) -> None:
    db.con.execute("SELECT setseed(0)")
    for name, select, count in (("train", ORDERS, rows), ("asked", ORDERS, rows // 5), ("lines", LINES, rows)):
        db.con.execute(f"CREATE TABLE {name} AS {select.format(rows=count)}")
        db.con.table(name).to_csv(f"{folder}/{name}.csv")
    model = db.fit("train", target="outcome")
    model.save("model")
    model.save(f"{folder}/model.parquet")
    db.rules("lines", **MINING, min_confidence=0.2).to_table("rules")


def through_sql(db: knnsql.Database, function: Function) -> None:
    levels = {"levels": ["phone", "shop", "web"]} if function.name == "knn_one_hot" else {}
    db.sql(f"FROM {quoting.call(function.name, *function.tables, **function.options, **levels)}").to_arrow_table()


def through_python(db: knnsql.Database, model: knnsql.Model, function: Function) -> None:
    owner, tables = (model, function.tables[1:]) if function.tables[0] == "model" else (db, function.tables)
    result = getattr(owner, function.name.removeprefix("knn_").removeprefix("apriori_"))(*tables, **function.options)
    if not isinstance(result, knnsql.Model):
        result.to_arrow_table()


def through_command(function: Function, folder: str) -> None:
    command = [sys.executable, "-m", "knnsql", *function.command.split(), "-o", "out.parquet"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    Path(folder, "out.parquet").unlink()


def measure(functions: list[Function], rows: int, threads: int, repeats: int) -> list[dict[str, float]]:
    with harness.connect(threads) as db, tempfile.TemporaryDirectory() as folder:
        fill(db, rows, folder)
        model, seconds = db.load("model"), []
        for function in functions:
            ways: dict[str, Callable[[], None]] = {"Python": partial(through_python, db, model, function)}
            if function.name != "cross_validate":
                ways["SQL"] = partial(through_sql, db, function)
            if function.command:
                ways["Command line"] = partial(through_command, function, folder)
            race = harness.race(ways, threads=threads, repeats=repeats, reset=memo.forget, patience=float("inf"))
            seconds.append(race.seconds)
        return seconds


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 50_000, 500_000])
    args = parser.parse_args()
    functions = [function for function in FUNCTIONS if harness.wanted(function.name, args.only)]
    by_size = [measure(functions, rows, args.threads, args.repeats) for rows in args.rows]
    print(
        harness.markdown_table(
            {"Function": f"`{function.name}`"}
            | {
                way: " / ".join(f"{seconds[way]:.2f}" for seconds in sizes) if way in sizes[0] else None
                for way in ("SQL", "Python", "Command line")
            }
            for function, *sizes in zip(functions, *by_size, strict=True)
        )
    )
    print(harness.hardware(args.threads, ["numba"]))


if __name__ == "__main__":
    main()
