"""knn_outliers against scikit-learn, and against the definition where there are ties and duplicates."""

import duckdb
import numpy as np
import oracle
import pandas as pd
import pytest
from everyday.tables import people, store
from sklearn.neighbors import LocalOutlierFactor


def naive_lof(train, queries, features, k, **options):
    own = oracle.eligible_distances(train, None, features, **options)
    asked = own if queries is None else oracle.eligible_distances(train, queries, features, **options)
    kth = np.sort(own)[:, k - 1]
    floor = own[(own > 0) & (own <= kth[:, None] * (1 + oracle.TIE))].min()

    def reach(matrix):
        weights = np.array([oracle.shares(row, k) for row in matrix])
        reaches = np.where(weights > 0, np.maximum(matrix, np.maximum(kth, floor)), 0)
        return weights, (weights * reaches).sum(1) / k

    weights, mean_reach = reach(asked)
    return mean_reach * (weights / reach(own)[1]).sum(1) / k


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_matches_scikit_learn(con, metric):
    rng = np.random.default_rng(0)
    train, new = (pd.DataFrame(rng.standard_t(3, (rows, 3)), columns=list("abc")) for rows in (150, 20))
    store(con, train=train, new=new)
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', k := 7, scale := 'none', metric := '{metric}')")
    peer = LocalOutlierFactor(7, metric=metric, novelty=True).fit(train.to_numpy())
    own = con.sql("FROM knn_outliers('m')").df()
    assert list(own.key) == list(range(1, 151))
    np.testing.assert_allclose(own.lof, -peer.negative_outlier_factor_, rtol=1e-8)
    np.testing.assert_allclose(own.kth_distance, peer.kneighbors()[0][:, -1])
    scored = con.sql("FROM knn_outliers('m', 'new')").df()
    pd.testing.assert_frame_equal(scored[list("abc")], new)
    np.testing.assert_allclose(scored.lof, -peer.score_samples(new.to_numpy()), rtol=1e-8)


@pytest.mark.parametrize(
    "options", [{}, {"feature_weights": {"visits": 0}}, {"match_on": ["region"], "metric": "manhattan"}]
)
def test_ties_and_duplicates_follow_the_definition(db, options):
    train, new = people(150, missing=0), people(20, seed=1, missing=0)
    features = ["age", "visits", "plan"]
    model = db.fit(train, features=features, k=4, **options)
    np.testing.assert_allclose(model.outliers().df().lof, naive_lof(train, None, features, 4, **options))
    np.testing.assert_allclose(model.outliers(new).df().lof, naive_lof(train, new, features, 4, **options))


def test_duplicates_do_not_blow_the_factor_up(con):
    store(con, train=pd.DataFrame({"x": [5.0] * 10 + [6.0, 9.0]}))
    con.execute("CREATE TABLE m AS FROM knn_fit('train', k := 2, scale := 'none')")
    assert list(con.sql("FROM knn_outliers('m')").df().lof) == pytest.approx([1] * 11 + [3.5])


def test_a_new_row_stands_out_where_every_training_row_has_duplicates(db):
    model = db.fit(pd.DataFrame({"c": ["bus", "car"] * 5}), k=2)
    found = model.outliers(pd.DataFrame({"c": ["bus", "ferry"]})).fetchall()
    assert found == [("bus", 0, 1), ("ferry", pytest.approx(2**0.5), pytest.approx(2**0.5))]


def test_a_blank_row_is_not_scored_but_stands_at_the_mean_for_the_others(con):
    x = [1.0, 2.5, 7.0, 9.5, 20.0]
    store(con, blank=pd.DataFrame({"x": [*x, None]}), filled=pd.DataFrame({"x": [*x, 8.0]}))
    blank, filled = (
        con.sql(f"WITH m AS (FROM knn_fit('{name}', k := 2)) SELECT lof FROM knn_outliers('m')").df().lof
        for name in ("blank", "filled")
    )
    np.testing.assert_allclose(blank, [*filled[:-1], np.nan])


def test_k_must_leave_room_for_the_row_itself(db):
    with pytest.raises(duckdb.Error, match="k is 3 but there are only 2 other training rows"):
        db.fit(pd.DataFrame({"x": [1.0, 2.0, 4.0]}), k=3).outliers().fetchall()
