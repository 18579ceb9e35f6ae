"""Time knn_choose_k beside one leave-one-out search and GridSearchCV over the same values of k."""

import argparse
from collections.abc import Iterator
from functools import partial
from timeit import timeit

import harness
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from threadpoolctl import threadpool_limits

import knnsql
from knnsql.udfs.nearest import memo

MAX_K = 25
PUBLIC = {"letter": "classification", "california-housing": "regression"}


def cases(args: argparse.Namespace) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each case's name, task and rows, whose target is ``y``."""
    for rows, features, classes in ((2_000, 16, 2), (20_000, 4, 2), (20_000, 32, 5)):
        x, y = make_classification(
            rows, features, n_informative=features, n_redundant=0, n_classes=classes, random_state=0
        )
        yield f"{rows:,} x {features}, {classes} classes", "classify", labelled(x, y)
    yield "20,000 x 8, regression", "regress", labelled(*make_regression(20_000, 8, noise=20, random_state=0))
    for name, folder in PUBLIC.items() if args.data else ():
        frame = pd.read_parquet(args.data / folder / f"{name}.parquet").drop(columns="fold").dropna()
        task = "classify" if folder == "classification" else "regress"
        yield name, task, frame.rename(columns={"class": "y", "target": "y"})


def labelled(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def grid_search(db: knnsql.Database, task: str, threads: int) -> int:
    """The k that five-fold GridSearchCV picks. Columns are encoded once, which favours it."""
    frame = db.sql("FROM cases").df()
    y = frame.pop("y").to_numpy()
    x = make_column_transformer(
        (MinMaxScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False),
    ).fit_transform(frame)
    if task == "classify":
        model, scoring = KNeighborsClassifier(n_jobs=threads), "accuracy"
    else:
        model, scoring = KNeighborsRegressor(weights="distance", n_jobs=threads), "neg_mean_squared_error"
    grid = GridSearchCV(model, {"n_neighbors": range(1, MAX_K + 1)}, scoring=scoring, refit=False)
    return grid.fit(x, y).best_params_["n_neighbors"]


def measure(db: knnsql.Database, name: str, task: str, args: argparse.Namespace) -> dict[str, object]:
    fit = partial(db.fit, "cases", "y", task=task, k=MAX_K)
    model = fit()
    ours = {
        "knnsql": lambda: model.choose_k(max_k=MAX_K).to_arrow_table(),
        "one search": lambda: model.predict().to_arrow_table(),
        "fit": fit,
    }
    race = harness.race(ours, threads=args.threads, repeats=args.repeats, reset=memo.forget, patience=np.inf)
    truth = db.sql("SELECT y FROM cases").df()["y"].to_numpy()
    predicted = race.results["one search"]["prediction"].to_numpy()
    loss = "error" if task == "classify" else "mae"
    expected = np.mean(predicted != truth if task == "classify" else np.abs(predicted - truth))
    np.testing.assert_allclose(race.results["knnsql"][loss][-1].as_py(), expected)
    # A grid search takes long enough to need neither a warm-up nor a repeat.
    with threadpool_limits(args.threads):
        seconds = race.seconds | {"grid": timeit(partial(grid_search, db, task, args.threads), number=1)}
    return {
        "Case": name,
        "knn_choose_k (s)": seconds["knnsql"],
        "One search (s)": seconds["one search"],
        "Cost in searches": seconds["knnsql"] / seconds["one search"],
        "GridSearchCV (s)": seconds["grid"],
        "Times faster, with the fit": seconds["grid"] / (seconds["fit"] + seconds["knnsql"]),
    }


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    db = harness.connect(args.threads)
    table = []
    for name, task, frame in cases(args):
        if harness.wanted(name, args.only):
            db.con.register("frame", frame)
            db.con.execute("CREATE OR REPLACE TABLE cases AS FROM frame")
            table.append(measure(db, name, task, args))
    print(harness.markdown_table(table))
    print(harness.hardware(args.threads, ["scikit-learn"]))


if __name__ == "__main__":
    main()
