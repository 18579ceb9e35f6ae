"""knn_explain agrees with knn_predict and with distances worked out naively."""

import json

import duckdb
import numpy as np
import oracle
import pandas as pd
import pytest
from everyday.tables import FEATURES, people, store


def fit(con, options):
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', {options})")


def shares_by_feature(contributions):
    return {part["feature"]: part["share"] for part in contributions}


@pytest.mark.parametrize(
    "options",
    ["vote := 'uniform'", "vote := 'distance', balanced := true", "vote := 'softmax'", "vote := 'bayes'"],
)
def test_vote_shares_add_up_to_each_probability(con, options):
    store(con, train=people(80))
    fit(con, f"target := 'left', features := ['age', 'visits', 'plan'], k := 4, {options}")
    explained = con.sql("FROM knn_explain('m')").df()
    predicted = con.sql("SELECT key, probabilities['yes'] AS yes FROM knn_predict('m')").df().dropna()
    yes = (explained.vote_share * (explained.neighbor_target == "yes")).groupby(explained.key).sum()
    np.testing.assert_allclose(yes[predicted.key], predicted.yes, atol=1e-12)
    assert explained.groupby("key").size().max() > 4  # ties were met


def test_vote_shares_give_the_predicted_amount(db):
    model = db.fit(people(80), "spend", features=FEATURES)
    new = people(10, seed=1)
    explained, predicted = model.explain(new).df(), model.predict(new).df()
    means = (explained.vote_share * explained.neighbor_target).groupby(explained.id, sort=False).sum()
    assert list(means.index) == list(new.id)
    np.testing.assert_allclose(means, predicted.prediction)


@pytest.mark.parametrize(
    ("options", "power"),
    [
        ({"metric": "euclidean", "scale": "rank"}, 2),
        ({"metric": "manhattan", "feature_weights": {"age": 3, "plan": 0.25, "region": 0}}, 1),
        ({"metric": "minkowski", "p": 3, "scale": "zscore"}, 3),
        ({"metric": "hamming"}, 1),
    ],
)
def test_shares_are_those_of_each_feature_alone(db, options, power):
    train, new = people(60), people(5, seed=1)
    explained = db.fit(train, "left", features=FEATURES, **options).explain(new).df()
    pairs = pd.Index(new.id).get_indexer(explained.id), pd.Index(train.id).get_indexer(explained.neighbor_key)
    whole = oracle.distances(train, new, FEATURES, **options)
    np.testing.assert_allclose(explained.neighbor_distance, whole[pairs])
    assert len(explained) == sum((oracle.shares(row, 5) > 0).sum() for row in whole)
    found = pd.DataFrame(map(shares_by_feature, explained.contributions))
    for name in FEATURES:
        alone = oracle.distances(train, new, [name], **options)[pairs]
        np.testing.assert_allclose(found[name] * whole[pairs] ** power, alone**power, atol=1e-12)


def test_tied_voters_all_appear_by_distance_then_key(con):
    store(con, train=pd.DataFrame({"id": list("dcba"), "x": [8, 12, 12, 9], "y": list("abbb")}))
    fit(con, "target := 'y', k := 2, scale := 'none'")
    rows = con.sql(
        "WITH q AS (SELECT 10 AS x) SELECT neighbor_rank, neighbor_key, vote_share FROM knn_explain('m', 'q')"
    ).fetchall()
    half, sixth = pytest.approx(1 / 2), pytest.approx(1 / 6)
    assert rows == [(1, "a", half), (2, "b", sixth), (3, "c", sixth), (4, "d", sixth)]


def test_values_are_shown_as_the_user_wrote_them(con):
    con.execute("""
        CREATE TABLE train AS FROM (VALUES
            (DATE '2020-01-01', 10.5, 'o''hare', [1, 2, 3, 4, 5], 'a'),
            (DATE '2020-01-11', 20.5, NULL, [1, 2, 3, 4, 6], 'b')
        ) AS t("Sold on", "m²", airport, vector, y);
        CREATE TABLE q AS SELECT DATE '2020-01-02' AS "sold on", NULL::DOUBLE AS "m²",
            'o''hare' AS airport, [1, 2, 3, 4, 5] AS vector
    """)
    fit(con, "target := 'y', k := 1, metric := 'manhattan'")
    [(parts,)] = con.sql("SELECT contributions FROM knn_explain('m', 'q')").fetchall()
    assert [tuple(part.values()) for part in parts] == [
        ("m²", None, "10.5", pytest.approx(5 / 6)),
        ("Sold on", "2020-01-02", "2020-01-01", pytest.approx(1 / 6)),
        ("airport", "o'hare", "o'hare", 0),
        ("vector", "[1.0, 2.0, 3.0, 4.0, ...]", "[1.0, 2.0, 3.0, 4.0, ...]", 0),
    ]


def test_the_axes_of_one_feature_are_added_together(con):
    store(con, train=pd.DataFrame({"c": ["p", "q"], "x": [0.0, 10.0], "y": ["a", "b"]}))
    fit(con, "target := 'y', k := 1")
    [(text,)] = con.sql("SELECT header FROM m WHERE row_id = 0").fetchall()
    header = json.loads(text)
    plain = {"slot": 1, "weight": 1, "fill": 0, "origin": 0, "radius": 0.5}
    header["axes"] = [
        plain | {"feature": "c", "kind": "mismatch"},
        plain | {"feature": "c", "kind": "lookup", "levels": ["p", "q"], "heights": [0, 3]},
        plain | {"feature": "x", "kind": "curve", "knots": [0, 10], "heights": [0, 2]},
    ]
    con.execute("UPDATE m SET header = ? WHERE row_id = 0", [json.dumps(header)])
    con.execute("ALTER TABLE m DROP extras")
    parts = con.sql("SELECT contributions FROM knn_explain('m')").fetchall()[0][0]
    assert shares_by_feature(parts) == pytest.approx({"c": (2 + 9) / 15, "x": 4 / 15})


@pytest.mark.parametrize("metric", ["chebyshev", "cosine"])
def test_metrics_that_do_not_add_up_show_values_only(db, metric):
    parts = db.fit(people(30, missing=0), "left", features=FEATURES, metric=metric).explain().df().contributions[0]
    assert shares_by_feature(parts) == dict.fromkeys(FEATURES)
    assert all(part["value"] for part in parts)


def test_an_exact_match_has_no_shares_and_a_row_with_no_voter_is_kept(con):
    store(con, train=pd.DataFrame({"x": [1.0, 2.0], "y": ["a", "b"]}), q=pd.DataFrame({"x": [None, 1.0]}))
    fit(con, "target := 'y', k := 1")
    rows = con.sql("SELECT x, n_neighbor_rank, n_contributions[1].share FROM knn_explain('m', 'q', prefix := 'n_')")
    assert rows.fetchall() == [(None, None, None), (1.0, 1, 0.0)]


def test_a_model_with_no_target_is_refused(db):
    with pytest.raises(duckdb.Error, match="knnsql: the model has no target"):
        db.fit(people(20), features=FEATURES).explain().fetchall()


def test_the_shares_of_a_tuned_model_add_up(db):
    model = db.tune(people(120), "left", features=FEATURES)
    new = people(8, seed=1)
    explained = model.explain(new).df()
    yes = (explained.vote_share * (explained.neighbor_target == "yes")).groupby(explained.id, sort=False).sum()
    np.testing.assert_allclose(yes, model.predict(new).select("probabilities['yes'] AS yes").df().yes)
    shares = pd.DataFrame(map(shares_by_feature, explained.contributions))
    assert set(shares) == set(FEATURES)
    np.testing.assert_allclose(shares.sum(axis=1), explained.neighbor_distance > 0)
