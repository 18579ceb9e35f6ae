"""Five-fold accuracy of the tuned model and the weighting methods, beside a random forest and Weka.

    python benchmarks/accuracy.py --data DIR [--only SET ...] [--results scores.json]

With --results, scores are saved as they come and not computed again, so a run can be split or resumed.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import mean

import harness
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import knnsql

TARGETS = {"classification": "class", "regression": "target"}
TASKS = {"classification": "classify", "regression": "regress"}

# How each of our rows is made: the method of Database, and its options.
METHODS: dict[str, tuple[str, dict[str, str]]] = {
    "plain": ("fit", {}),
    "KNNBA": ("fit", {"feature_weights": "knnba"}),
    "WAKNN": ("fit", {"feature_weights": "waknn"}),
    "DKNAW": ("tune", {"feature_weights": "mutual_info", "vote": "bayes"}),
    "chi-squared": ("fit", {"feature_weights": "chi2"}),
    "tuned": ("tune", {}),
}

Score = Callable[[Path, str, bool], float]


@cache
def read(path: Path, noisy: bool) -> pd.DataFrame:
    """A data set; when noisy, with a shuffled copy of every feature added."""
    table = pd.read_parquet(path)
    if not noisy:
        return table
    random = np.random.default_rng(0)
    features = table.drop(columns=["fold", TARGETS[path.parent.name]])
    noise = {f"noise {name}": values.array[random.permutation(len(table))] for name, values in features.items()}
    return pd.concat([table, pd.DataFrame(noise)], axis=1)


def forest_predictions(table: pd.DataFrame, kind: str, held_out: pd.Series, threads: int) -> np.ndarray:
    """Scikit-learn's default forest, on one-hot categories and numbers with their gaps left in."""
    features = pd.get_dummies(table.drop(columns=TARGETS[kind]), dummy_na=True).astype(float)
    features = features.loc[:, features.nunique(dropna=False) > 1].to_numpy()
    forest = RandomForestClassifier if kind == "classification" else RandomForestRegressor
    fitted = forest(random_state=0, n_jobs=threads).fit(features[~held_out], table[TARGETS[kind]][~held_out])
    return fitted.predict(features[held_out])


def cross_validated(db: knnsql.Database, path: Path, method: str, noisy: bool, threads: int) -> float:
    """Accuracy in percent, or RMSE, over the predictions for all five folds."""
    kind, table = path.parent.name, read(path, noisy)
    target, rows = TARGETS[kind], table.drop(columns="fold")
    roles = {"target": target, "task": TASKS[kind]}
    actual, predicted = [], []
    for fold in range(5):
        held_out = table["fold"] == fold
        actual.extend(rows[target][held_out])
        if method == "forest":
            predicted.extend(forest_predictions(rows, kind, held_out, threads))
            continue
        verb, options = METHODS[method]
        model = getattr(db, verb)(rows[~held_out], **roles, **options)
        predicted.extend(model.predict(rows[held_out].drop(columns=target)).df()["prediction"])
    if kind == "classification":
        return 100 * float(np.mean(np.array(actual, object) == np.array(predicted, object)))
    return float(np.sqrt(np.mean(np.square(np.subtract(actual, predicted)))))


def with_mean(rows: dict[str, dict[str, float]]) -> str:
    """A table of a row for each set, and their mean."""
    means = {heading: mean(row[heading] for row in rows.values()) for heading in next(iter(rows.values()))}
    return harness.markdown_table(
        {"set": name} | {heading: f"{value:.1f}" for heading, value in row.items()}
        for name, row in (rows | {"**mean**": means}).items()
    )


def against_the_forest(paths: list[Path], score: Score) -> str:
    methods = ("plain", "tuned", "forest")
    return with_mean({path.stem: {method: score(path, method, False) for method in methods} for path in paths})


def regression(paths: list[Path], score: Score) -> str:
    rows: list[dict[str, object]] = []
    ratios = []
    for path in paths:
        errors = {method: score(path, method, False) for method in ("plain", "tuned", "forest")}
        ratios.append(errors["tuned"] / errors["forest"])
        rows.append({"set": path.stem, **errors, "tuned / forest": f"{ratios[-1]:.3f}"})
    return harness.markdown_table([*rows, {"set": "**mean**", "tuned / forest": f"{mean(ratios):.3f}"}])


def weighting_methods(paths: list[Path], score: Score, rivals: pd.DataFrame | None) -> str:
    """Our methods beside the rivals or, without rivals, on noisy data."""
    rows = {path.stem: {method: score(path, method, rivals is None) for method in METHODS} for path in paths}
    if rivals is not None:
        rows = {name: row | dict(rivals.loc[name]) for name, row in rows.items()}
    return with_mean(rows)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--results", type=Path, metavar="FILE", help="keep the scores here, and resume from it")
    parser.add_argument("--tables", nargs="+", choices=["forest", "regression", "weka", "noise"])
    args = parser.parse_args()
    if not args.data:
        parser.error("--data is required")
    db = harness.connect(args.threads)
    scores = json.loads(args.results.read_text()) if args.results and args.results.exists() else {}

    def score(path: Path, method: str, noisy: bool) -> float:
        name = f"{path.stem}/{method}/{'noisy' if noisy else 'clean'}"
        if name not in scores:
            scores[name] = cross_validated(db, path, method, noisy, args.threads)
            if args.results:
                args.results.write_text(json.dumps(scores, indent=0))
        return scores[name]

    def sets(kind: str) -> list[Path]:
        paths = sorted((args.data / kind).glob("*.parquet"))
        return [path for path in paths if harness.wanted(path.stem, args.only)]

    rivals = pd.read_csv(args.data / "weka_accuracy.csv", index_col="set")
    compared = [path for path in sets("classification") if path.stem in rivals.index]
    tables: dict[str, tuple[str, list[Path], Callable[[list[Path]], str]]] = {
        "forest": ("Accuracy, %", sets("classification"), lambda paths: against_the_forest(paths, score)),
        "regression": ("RMSE", sets("regression"), lambda paths: regression(paths, score)),
        "weka": ("Beside Weka, %", compared, lambda paths: weighting_methods(paths, score, rivals)),
        "noise": ("With noise columns, %", compared, lambda paths: weighting_methods(paths, score, None)),
    }
    for title, paths, table in (tables[name] for name in args.tables or tables):
        if paths:
            print(f"## {title}\n\n{table(paths)}\n", flush=True)
    print(harness.hardware(args.threads, ["scikit-learn"]))


if __name__ == "__main__":
    main()
