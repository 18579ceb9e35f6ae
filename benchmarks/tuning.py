"""The time and memory of knn_tune, beside training scikit-learn's default random forest.

    python benchmarks/tuning.py [--data DIR] [--only CASE ...]

The generated tables need no data. With --data, the public sets of 20,000 rows or more are raced too.
"""

from collections.abc import Callable
from functools import partial

import harness
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

PUBLIC = [
    "classification/letter",
    "classification/adult",
    "regression/california-housing",
    "regression/diamonds",
]


def generated(rows: int, columns: int, nominal: int = 0) -> pd.DataFrame:
    """Three classes that half of the columns bear on. The first ``nominal`` columns are cut into levels."""
    numbers, labels = make_classification(rows, columns, n_informative=columns // 2, n_classes=3, random_state=0)
    table = pd.DataFrame(numbers).add_prefix("x")
    for name in table.columns[:nominal]:
        table[name] = pd.qcut(table[name], 5, labels=list("abcde")).astype(str)
    return table.assign(**{"class": labels})


def race(table: pd.DataFrame, threads: int, repeats: int) -> dict[str, object]:
    """Tuning is timed from a table to a stored model; the forest is handed a finished matrix."""
    target, task = ("class", "classify") if "class" in table else ("target", "regress")
    db = harness.connect(threads)
    db.con.from_df(table).create("training")
    matrix = pd.get_dummies(table.drop(columns=target)).to_numpy(np.float32)
    forest = RandomForestClassifier if task == "classify" else RandomForestRegressor
    seconds = harness.race(
        {
            "knnsql": lambda: db.tune("training", target=target, task=task),
            "forest": lambda: forest(n_jobs=threads, random_state=0).fit(matrix, table[target]),
        },
        threads=threads,
        repeats=repeats,
    ).seconds
    return {
        "rows": len(table),
        "columns": table.shape[1] - 1,
        "knn_tune, s": seconds["knnsql"],
        "forest, s": seconds["forest"],
        "forest / knn_tune": seconds["forest"] / seconds["knnsql"],
    }


def tune_wide_table(rows: int, columns: int, nominal: bool, threads: int) -> None:
    """Tune a table that DuckDB makes, so that the process holds no other copy of it."""
    value = "'level ' || hash(i, {}) % 5" if nominal else "hash(i, {}) % 100000 / 100000"
    features = ", ".join(f"{value.format(column)} AS x{column}" for column in range(columns))
    db = harness.connect(threads)
    db.con.execute("SET enable_progress_bar = false")
    db.con.execute(f"CREATE TABLE wide AS SELECT {features}, x0 > x1 AS y FROM range({rows}) AS numbers(i)")
    db.tune("wide", target="y")


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    cases: dict[str, Callable[[], pd.DataFrame]] = {
        "small, numeric": partial(generated, 2000, 20),
        "small, half nominal": partial(generated, 2000, 20, 10),
        "medium, numeric": partial(generated, 20_000, 20),
        "medium, half nominal": partial(generated, 20_000, 20, 10),
        "large, numeric": partial(generated, 100_000, 20),
    }
    for name in PUBLIC if args.data else []:
        cases[name.partition("/")[2]] = partial(pd.read_parquet, args.data / f"{name}.parquet")
    timed = [
        {"table": name} | race(make().drop(columns="fold", errors="ignore"), args.threads, args.repeats)
        for name, make in cases.items()
        if harness.wanted(name, args.only)
    ]
    weighed = [
        {"table": name, "rows": 20_000, "columns": 500}
        | {"peak MB": harness.peak_megabytes(tune_wide_table, 20_000, 500, nominal, args.threads)}
        for name, nominal in (("wide, numeric", False), ("wide, nominal", True))
        if harness.wanted(name, args.only)
    ]
    for rows in filter(None, (timed, weighed)):
        print(harness.markdown_table(rows), end="\n\n")
    print(harness.hardware(args.threads, ["scikit-learn"]))


if __name__ == "__main__":
    main()
