"""Race knn_impute against KNNImputer, and knn_outliers against LocalOutlierFactor, frame in to frame out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import harness
import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer
from sklearn.neighbors import LocalOutlierFactor

import knnsql
from knnsql.udfs.nearest import memo

LOF_NEIGHBORS = 20
MISSING = 0.1


def table(rows: int, features: int) -> pd.DataFrame:
    """Noisy mixtures of four hidden factors, so that neighbours are informative, scaled from 0 to 1."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, features)) + rng.normal(0, 0.5, (rows, features))
    values = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    return pd.DataFrame(values).add_prefix("x")


def with_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.mask(np.random.default_rng(1).random(frame.shape) < MISSING)


def our_impute(db: knnsql.Database, frame: pd.DataFrame) -> Any:
    return db.impute(frame).df().to_numpy()


def our_outliers(db: knnsql.Database, frame: pd.DataFrame) -> Any:
    return db.fit(frame, k=LOF_NEIGHBORS).outliers().df().lof.to_numpy()


def their_outliers(frame: pd.DataFrame, algorithm: str, threads: int) -> Any:
    return -LocalOutlierFactor(LOF_NEIGHBORS, algorithm=algorithm, n_jobs=threads).fit(frame).negative_outlier_factor_


def race_impute(rows: int, features: int, race: Callable[..., harness.Race], threads: int) -> dict[str, object]:
    """The two treat a donor's own gaps differently, so each is scored against the hidden values."""
    truth = table(rows, features)
    frame = with_gaps(truth)
    gaps = frame.isna().to_numpy()
    done = race(
        {
            "knnsql": partial(our_impute, harness.connect(threads), frame),
            "KNNImputer": partial(KNNImputer().fit_transform, frame),
        },
        patience=0,  # KNNImputer takes a minute, so it runs once.
    )
    ours, theirs = (
        np.sqrt(np.mean((done.results[name] - truth.to_numpy())[gaps] ** 2)) for name in ("knnsql", "KNNImputer")
    )
    return {**timings(done), "check": f"RMSE {ours:.4f}, peer {theirs:.4f}"}


def race_outliers(rows: int, features: int, race: Callable[..., harness.Race], threads: int) -> dict[str, object]:
    frame = table(rows, features)
    # scikit-learn itself gives up on trees past 15 features.
    algorithms = ("kd_tree", "brute") if features <= 15 else ("brute",)
    peers = {f"LOF {name}": partial(their_outliers, frame, name, threads) for name in algorithms}
    done = race({"knnsql": partial(our_outliers, harness.connect(threads), frame), **peers})
    np.testing.assert_allclose(done.results["knnsql"], done.results[done.fastest_peer], rtol=1e-6)
    return {**timings(done), "check": "same factors"}


def timings(done: harness.Race) -> dict[str, object]:
    peer = done.fastest_peer
    return {
        "knnsql s": done.seconds["knnsql"],
        "peer": peer,
        "peer s": done.seconds[peer],
        "ratio": done.ratio(),
    }


def run_once(job: str, rows: int, threads: int) -> None:
    frame, db = table(rows, 10), harness.connect(threads)
    if job == "impute":
        our_impute(db, with_gaps(frame))
    else:
        our_outliers(db, frame)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    args = parser.parse_args()
    race = partial(harness.race, threads=args.threads, repeats=args.repeats, reset=memo.forget)
    cases = [("impute", args.rows, 10), ("impute", args.rows // 5, 30)]
    cases += [("outliers", args.rows, features) for features in (3, 10, 30)]
    races = {"impute": race_impute, "outliers": race_outliers}
    speeds = [
        {"case": name, "rows": rows, **races[job](rows, features, race, args.threads)}
        for job, rows, features in cases
        if harness.wanted(name := f"{job}, {features} features", args.only)
    ]
    sizes = [args.rows // 2, args.rows, args.rows * 2]
    peaks = [
        {"peak MB, 10 features": job}
        | {f"{rows:,} rows": harness.peak_megabytes(run_once, job, rows, args.threads) for rows in sizes}
        for job in ("impute", "outliers")
        if harness.wanted(f"memory of {job}", args.only)
    ]
    print(*(harness.markdown_table(rows) for rows in (speeds, peaks) if rows), sep="\n\n")
    print(f"\n{harness.hardware(args.threads, ['scikit-learn'])}")


if __name__ == "__main__":
    main()
