"""Random tables full of ties, and comparisons of a model's answers with the oracle's."""

import duckdb
import oracle
import pandas as pd
import pytest

import knnsql
from knnsql import quoting


def refused(pattern):
    return pytest.raises((knnsql.KnnSqlError, duckdb.Error), match=f"knnsql: .*{pattern}")


def tied_table(rng, rows, numbers=3, categories=2, missing=0.1, values=5):
    """Few distinct values and many NULLs. `label` is a class and `amount` a number to predict."""
    table = {
        f"n{i}": pd.array(rng.integers(0, values, rows) * (0.1 if i % 2 else 1.0) - i, "Float64")
        for i in range(numbers)
    }
    table |= {f"c{i}": pd.array(rng.choice(list("abc"), rows), "string") for i in range(categories)}
    frame = pd.DataFrame(table)
    frame = frame.mask(rng.random(frame.shape) < missing)
    return frame.assign(
        id=rng.permutation(rows) * 3,
        label=rng.choice(list("xyz"), rows),
        amount=rng.integers(0, 40, rows) / 4,
    )


def features_of(frame, match_on=()):
    return [name for name in frame if name not in ("id", "label", "amount", *match_on)]


def fit(con, train, target, **options):
    con.register("train", train)
    features = features_of(train, options.get("match_on", ()))
    con.execute(
        "CREATE OR REPLACE TABLE model AS"
        f" FROM {quoting.call('knn_fit', 'train', target=target, features=features, **options)}"
    )


def ask(con, macro, queries, columns):
    if queries is not None:
        con.register("queries", queries)
    return con.sql(
        f"SELECT {columns} FROM {macro}('model', {'NULL' if queries is None else repr('queries')})"
    ).fetchall()


def expected_distances(train, queries, options):
    return oracle.eligible_distances(train, queries, features_of(train, options.get("match_on", ())), **options)


def check_classes(con, train, queries, k, **options):
    fit(con, train, "label", k=k, **options)
    found = ask(con, "knn_predict", queries, "prediction, probabilities")
    voting = {name: options[name] for name in ("vote", "balanced") if name in options}
    for (prediction, probabilities), row in zip(found, expected_distances(train, queries, options), strict=True):
        winner, shares = oracle.classify(row, train["label"].to_numpy(), k, **voting)
        assert prediction == winner
        assert probabilities == (shares and pytest.approx(shares, abs=1e-7))


def check_amounts(con, train, queries, k, **options):
    fit(con, train, "amount", k=k, **options)
    found = ask(con, "knn_predict", queries, "prediction, spread")
    for answer, row in zip(found, expected_distances(train, queries, options), strict=True):
        expected = oracle.regress(row, train["amount"].to_numpy(), k, options.get("vote", "distance"))
        assert answer == (expected if expected[0] is None else pytest.approx(expected, abs=1e-7))


def check_neighbors(con, train, queries, k, **options):
    fit(con, train, "label", k=k, **options)
    found = ask(con, "knn_neighbors", queries, "neighbor_key, neighbor_distance")
    keys = train["id"].to_numpy()
    expected = [
        pair
        for row in expected_distances(train, queries, options)
        for pair in [(key, row[keys == key][0]) for key in oracle.nearest_keys(row, keys, k)] or [(None, None)]
    ]
    assert [key for key, _ in found] == [key for key, _ in expected]
    assert [distance for _, distance in found] == [d and pytest.approx(d, rel=1e-8, abs=1e-12) for _, d in expected]
