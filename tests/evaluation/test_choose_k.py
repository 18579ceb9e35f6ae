"""knn_choose_k, against a naive vote at each k."""

import duckdb
import numpy as np
import oracle
import pandas as pd
import pytest
from labelled import FEATURES, bayes, mixed, shuffled, store
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import knnsql

KS = range(1, 13)


def brier(chances, truth):
    return sum((p - (label == truth)) ** 2 for label, p in chances.items())


def assert_curve(relation, columns, expected, by):
    found = relation.df()
    assert list(found) == ["k", *columns, "best"]
    assert found["k"].tolist() == list(KS)
    np.testing.assert_allclose(found[columns], expected, atol=1e-12)
    losses = np.round(np.array(expected)[:, columns.index(by)], 10)
    assert found["best"].tolist() == [k == np.argmin(losses) + 1 for k in KS]


@pytest.mark.parametrize(
    ("vote", "balanced", "scoring"),
    [
        ("uniform", False, "error"),
        ("uniform", True, "brier"),
        ("distance", False, "brier"),
        ("softmax", True, "error"),
    ],
)
def test_classes_full_of_ties(con, vote, balanced, scoring):
    train, test = mixed(70, 4), mixed(30, 5)
    store(con, train=shuffled(train), test=test)
    options = f"target := 'y', exclude := 'amount', vote := '{vote}', balanced := {balanced}"
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', {options})")
    labels = train["y"].to_numpy(str)
    for data, asked in (("NULL", None), ("'test'", test)):
        rows = oracle.eligible_distances(train, asked, FEATURES)
        truth = (train if asked is None else asked)["y"]
        expected = []
        for k in KS:
            votes = zip((oracle.classify(row, labels, k, vote, balanced) for row in rows), truth, strict=True)
            expected.append(np.mean([(winner != y, brier(p, y)) for (winner, p), y in votes], axis=0))
        relation = con.sql(f"FROM knn_choose_k('m', {data}, max_k := 12, scoring := '{scoring}')")
        assert_curve(relation, ["error", "brier"], expected, scoring)


@pytest.mark.parametrize(("vote", "scoring"), [("uniform", "mae"), ("distance", "rmse")])
@pytest.mark.parametrize("match_on", [[], ["colour"]])
def test_amounts_full_of_ties_and_groups_smaller_than_k(con, vote, scoring, match_on):
    train = mixed(50, 6)
    store(con, train=train)
    options = f"target := 'amount', exclude := 'y', vote := '{vote}', match_on := {match_on}::VARCHAR[]"
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', {options})")
    rows = oracle.eligible_distances(train, None, [f for f in FEATURES if f not in match_on], match_on)
    amounts = train["amount"].to_numpy()
    errors = [np.array([oracle.regress(row, amounts, k, vote)[0] for row in rows]) - amounts for k in KS]
    expected = [(np.abs(e).mean(), (e**2).mean(), np.sqrt((e**2).mean())) for e in errors]
    relation = con.sql(f"FROM knn_choose_k('m', max_k := 12, scoring := '{scoring}')")
    assert_curve(relation, ["mae", "mse", "rmse"], expected, scoring)


def test_the_bayes_vote_is_trained_anew_for_each_k(con):
    train = mixed(40, 7)
    store(con, train=train)
    con.execute("CREATE TABLE m AS FROM knn_fit('train', target := 'y', exclude := 'amount', vote := 'bayes')")
    expected = [np.mean(list(map(brier, bayes(train, None, FEATURES, k), train["y"]))) for k in KS]
    np.testing.assert_allclose(con.sql("FROM knn_choose_k('m', max_k := 12)").df()["brier"], expected)


def test_a_tie_for_the_last_place_alone(db):
    model = db.fit(mixed(70, 4), "y", exclude="amount")
    longest = model.choose_k(max_k=12).df()[["error", "brier"]]
    for max_k in (1, 2, 3):
        np.testing.assert_allclose(model.choose_k(max_k=max_k).df()[["error", "brier"]], longest[:max_k])


def test_without_ties_errors_are_scikit_learns(db):
    random = np.random.default_rng(8)
    x = random.normal(size=(40, 3))
    y = x[:, 0] + random.normal(size=40) > 0
    curve = db.fit(pd.DataFrame(x).add_prefix("x").assign(y=y), "y", scale="none").choose_k().df()
    assert len(curve) == 25
    for k in (1, 7, 25):
        accuracy = cross_val_score(KNeighborsClassifier(k), x, y, cv=LeaveOneOut()).mean()
        assert curve["error"][k - 1] == pytest.approx(1 - accuracy)


def test_only_possible_k_are_listed_and_the_smallest_equal_is_best(db):
    rows = db.sql("SELECT range * 0.7 AS x, 0.1 AS y FROM range(4)")
    model = db.fit(rows, "y", k=1)
    assert model.choose_k().select("k, best").fetchall() == [(1, True), (2, False), (3, False)]
    assert len(model.choose_k(rows).fetchall()) == 4
    with pytest.raises(duckdb.Error, match="only 0 other training rows"):
        db.fit(rows.limit(1), "y", k=1).choose_k().fetchall()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_k": 0}, "max_k is '0'"),
        ({"max_k": 2.5}, "max_k is '2.5'"),
        ({"scoring": "mae"}, "one of brier, error"),
    ],
)
def test_bad_arguments_are_refused(db, options, message):
    with pytest.raises((knnsql.KnnSqlError, duckdb.Error), match=message):
        db.fit(mixed(10, 0), "y").choose_k(**options).fetchall()
