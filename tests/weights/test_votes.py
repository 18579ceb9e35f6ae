"""The bayes vote, DKNAW and `balanced`."""

import oracle
import pandas as pd
import pytest
from labelled import FEATURES, bayes, items, mixed, store
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import OrdinalEncoder


def probabilities(relation):
    return [chances for (chances,) in relation.select("probabilities").fetchall()]


def close(expected):
    return [pytest.approx(chances) for chances in expected]


@pytest.mark.parametrize("balanced", [False, True])
def test_bayes_matches_the_naive_vote(con, balanced):
    train, test = mixed(60, 0, classes=4), mixed(25, 1)
    store(con, train=train, test=test)
    options = f"target := 'y', exclude := 'amount', k := 7, vote := 'bayes', balanced := {balanced}"
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', {options})")
    for arguments, asked in (("'m'", None), ("'m', 'test'", test)):
        found = probabilities(con.sql(f"FROM knn_predict({arguments})"))
        assert found == close(bayes(train, asked, FEATURES, 7, balanced))
        assert any(0 in chances.values() for chances in found), "a class with no voter has no chance"


def test_bayes_on_every_row_is_scikit_learns_naive_bayes(db):
    train = mixed(40, 2)[["count", "colour", "y"]].fillna("none")
    x = OrdinalEncoder().fit_transform(train[["count", "colour"]])
    prior = (train["y"].value_counts().sort_index() + 1) / (40 + train["y"].nunique())
    peer = CategoricalNB(class_prior=prior.to_numpy()).fit(x, train["y"])
    model = db.fit(train, "y", categorical="count", k=40, vote="bayes")
    expected = [dict(zip(peer.classes_, row, strict=True)) for row in peer.predict_proba(x)]
    assert probabilities(model.predict(train)) == close(expected)


def test_dknaw_is_bayes_among_neighbours_weighted_by_mutual_information(db):
    train, test = mixed(80, 3), mixed(20, 4)
    model = db.tune(train, "y", exclude="amount", feature_weights="mutual_info", vote="bayes")
    chosen = model.describe().df().iloc[0]
    assert (chosen["feature_weights"], chosen["vote"], chosen["learned"]) == ("mutual_info", "bayes", True)
    weights = {name: mutual_info_score(items(train[name]), train["y"]) for name in FEATURES}
    options = {name: chosen[name] for name in ("k", "metric", "p", "scale")}
    expected = bayes(train, test, FEATURES, feature_weights=weights, **options)
    assert probabilities(model.predict(test)) == close(expected)


def test_balanced_lets_a_rare_class_win(db):
    train = pd.DataFrame({"x": [0.0, 1, 2, 10, 11, 12, 13], "y": ["common", "rare", *["common"] * 5]})
    query = pd.DataFrame({"x": [1.2]})
    plain, balanced = (db.fit(train, "y", k=3, balanced=flag).predict(query) for flag in (False, True))
    assert plain.select("prediction").fetchall() == [("common",)]
    assert probabilities(balanced) == close([{"common": 0.25, "rare": 0.75}])


def test_knnba_predicts_by_weighted_manhattan_distance(db):
    train, test = mixed(80, 5).drop(columns="amount"), mixed(20, 6)
    weights = dict(db.feature_weights(train, "y").fetchall())
    rows = oracle.eligible_distances(train, test, FEATURES, metric="manhattan", feature_weights=weights)
    expected = [oracle.classify(row, train["y"].to_numpy(str), 5)[1] for row in rows]
    assert probabilities(db.fit(train, "y", feature_weights="knnba").predict(test)) == close(expected)
