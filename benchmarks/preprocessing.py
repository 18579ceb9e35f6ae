"""Time knn_normalize and one-hot encoding beside scikit-learn, from a stored table to an Arrow table."""

from functools import partial

import harness
import numpy as np
import pyarrow as pa
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import knnsql

NUMBER_COLUMNS = 8
LEVELS = {"few": 4, "many": 20}


def make_tables(db: knnsql.Database, rows: int) -> None:
    numbers = ", ".join(f"hash(range, {i}) % 1000003 / 1000 AS x{i}" for i in range(NUMBER_COLUMNS))
    texts = ", ".join(f"'level ' || (10 + hash(range, {n}) % {n}) AS {name}" for name, n in LEVELS.items())
    db.con.execute(f"CREATE TABLE numbers AS SELECT {numbers} FROM range({rows})")
    db.con.execute(f"CREATE TABLE texts AS SELECT {texts} FROM range({rows})")


def scale_with(scaler: type, db: knnsql.Database) -> pa.Table:
    """Column-major and in place, which is scikit-learn at its fastest: Arrow then copies nothing."""
    columns = db.sql("FROM numbers").fetchnumpy()
    scaled = scaler(copy=False).fit_transform(np.array(list(columns.values())).T)
    return pa.table(dict(zip(columns, scaled.T, strict=True)))


def encode_with_sklearn(db: knnsql.Database) -> pa.Table:
    table = db.sql("FROM texts").to_arrow_table()
    encoder = OneHotEncoder(dtype=np.int8)
    flags = encoder.fit_transform(table.to_pandas()).toarray(order="F")
    return pa.table([*table.columns, *flags.T], [*table.column_names, *encoder.get_feature_names_out()])


def check_agreement(ours: pa.Table, theirs: pa.Table) -> None:
    assert ours.column_names == theirs.column_names
    for mine, other in zip(ours.columns, theirs.columns, strict=True):
        if not pa.types.is_string(mine.type):
            # scikit-learn divides by n where a sample's standard deviation divides by n - 1.
            np.testing.assert_allclose(mine.to_numpy(), other.to_numpy(), rtol=1 / len(ours), atol=1e-9)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    args = parser.parse_args()
    db = harness.connect(args.threads)
    make_tables(db, args.rows)
    cases = {
        f"min-max, {NUMBER_COLUMNS} columns": (
            lambda: db.normalize("numbers").to_arrow_table(),
            partial(scale_with, MinMaxScaler, db),
        ),
        f"z-score, {NUMBER_COLUMNS} columns": (
            lambda: db.normalize("numbers", "zscore").to_arrow_table(),
            partial(scale_with, StandardScaler, db),
        ),
        f"one-hot, {len(LEVELS)} columns, {sum(LEVELS.values())} levels": (
            lambda: db.one_hot("texts", list(LEVELS)).to_arrow_table(),
            partial(encode_with_sklearn, db),
        ),
    }
    table = []
    for name, (ours, theirs) in cases.items():
        if harness.wanted(name, args.only):
            race = harness.race({"knnsql": ours, "scikit-learn": theirs}, threads=args.threads, repeats=args.repeats)
            check_agreement(race.results["knnsql"], race.results["scikit-learn"])
            seconds = {f"{contender} (s)": time for contender, time in race.seconds.items()}
            table.append({"Work": name, "Rows": args.rows, **seconds, "Times faster": race.ratio()})
    print(harness.markdown_table(table))
    print(harness.hardware(args.threads, ["scikit-learn"]))


if __name__ == "__main__":
    main()
