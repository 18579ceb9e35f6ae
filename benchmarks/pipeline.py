"""Fit and score public sets from Parquet, one fold against the rest, beside an ordinary scikit-learn pipeline.

benchmarks/search.py races the fastest code that can be written around each peer. This races the code that people write.
"""

from functools import partial
from pathlib import Path

import harness
import pandas as pd
from search_cases import PUBLIC_SETS, PublicSet
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

import knnsql
from knnsql.udfs.nearest import memo

PEER = "scikit-learn"


def ours(db: knnsql.Database, data: Path, public: PublicSet) -> pd.DataFrame:
    rows = db.con.read_parquet(str(data / public.file))
    model = db.fit(rows.filter("fold > 0"), public.target, exclude="fold", task=public.task)
    return model.predict(rows.filter("fold = 0")).select(f'"{public.target}", prediction').df()


def theirs(data: Path, public: PublicSet, threads: int) -> pd.DataFrame:
    """The one-hot columns are dense, which is the faster choice for these sets."""
    rows = pd.read_parquet(data / public.file)
    is_asked, outcomes = rows.pop("fold") == 0, rows.pop(public.target)
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), MinMaxScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    regress = public.task == "regress"
    voter = KNeighborsRegressor(weights="distance") if regress else KNeighborsClassifier()
    model = make_pipeline(encoder, voter.set_params(n_jobs=threads)).fit(rows[~is_asked], outcomes[~is_asked])
    return outcomes[is_asked].to_frame().assign(prediction=model.predict(rows[is_asked]))


def score(scored: pd.DataFrame, public: PublicSet) -> str:
    truth, predictions = scored[public.target], scored["prediction"]
    if public.task == "regress":
        return f"RMSE {root_mean_squared_error(truth, predictions):,.0f}"
    return f"{accuracy_score(truth, predictions):.1%}"


def measure(public: PublicSet, data: Path, threads: int, repeats: int) -> dict[str, object]:
    with harness.connect(threads) as db:
        contenders = {harness.OURS: partial(ours, db, data, public), PEER: partial(theirs, data, public, threads)}
        race = harness.race(contenders, threads=threads, repeats=repeats, reset=memo.forget)
    return {
        "Set": public.name,
        **{f"{name} (s)": seconds for name, seconds in race.seconds.items()},
        "Ratio": race.ratio(),
        **{f"{name}'s score": score(scored, public) for name, scored in race.results.items()},
    }


def main() -> None:
    parser = harness.parser(__doc__)
    args = parser.parse_args()
    if args.data is None:
        parser.error("--data is required")
    sets = [public for public in PUBLIC_SETS if harness.wanted(public.name, args.only)]
    print(harness.markdown_table(measure(public, args.data, args.threads, args.repeats) for public in sets))
    print(harness.hardware(args.threads, ["pandas", "scikit-learn"]))


if __name__ == "__main__":
    main()
