"""knn_impute against scikit-learn, and against the definition for mixed tables."""

import datetime as dt
import subprocess
from decimal import Decimal

import duckdb
import numpy as np
import oracle
import pandas as pd
import pytest
from clients import DUCKDB
from everyday.tables import FEATURES, people, store
from sklearn.impute import KNNImputer

import knnsql
from knnsql.udfs.nearest import small


def naive_impute(frame, features, k):
    filled = frame.copy()
    for row, name in zip(*np.nonzero(frame[features].isna().to_numpy()), strict=True):
        query, column = frame.iloc[[row]], frame[features[name]]
        present = [other for other in features if query[other].notna().all()]
        has = column.notna().to_numpy()
        distances = oracle.distances(frame, query, present)[0][has]
        vote = oracle.regress if column.dtype == float else oracle.classify
        filled.loc[row, column.name] = vote(distances, column[has].to_numpy(), k, "uniform")[0]
    return filled


def test_matches_scikit_learn_where_the_donors_are_complete(con):
    rng = np.random.default_rng(0)
    donors = pd.DataFrame(rng.random((120, 6)), columns=list("abcdef"))
    donors = (donors - donors.min()) / (donors.max() - donors.min())
    gappy = pd.DataFrame(rng.random((60, 6)), columns=donors.columns).mask(rng.random((60, 6)) < 0.4)
    gappy.iloc[0] = np.nan
    store(con, donors=donors, gappy=gappy)
    found = con.sql("FROM knn_impute('gappy', fit_on := 'donors', k := 3)").df()
    np.testing.assert_allclose(found, KNNImputer(n_neighbors=3).fit(donors).transform(gappy))


@pytest.mark.parametrize("features", [FEATURES, ["visits", "plan", "region"]])
def test_mixed_tables_with_ties_follow_the_definition(con, features):
    frame = people(70, missing=0.25)
    store(con, t=frame)
    found = con.sql(f"FROM knn_impute('t', features := {features}, k := 4)").df()
    pd.testing.assert_frame_equal(found, naive_impute(frame, features, 4))


@pytest.mark.parametrize("shard_rows", [10_000, 150])
def test_a_tie_among_rare_categories_is_pooled_for_each_kind_of_gap(db, monkeypatch, shard_rows):
    from knnsql.kernels.search import index, shard

    monkeypatch.setattr(small, "holds", lambda space: False)
    monkeypatch.setattr(index, "_MAX_SHARD_ROWS", shard_rows)
    monkeypatch.setattr(shard, "_MOST_VOTERS", 3000)  # too few to list every tied row
    rng = np.random.default_rng(1)
    cities = [f"c{city}" for city in rng.integers(0, 300, 400)]
    frame = pd.DataFrame({"city": cities, "income": rng.random(400), "plan": rng.choice(list("abc"), 400), "flag": 1.0})
    frame.loc[:19, ["income", "plan", "flag"]] = None
    frame.loc[20:29, ["income", "flag"]] = None
    pd.testing.assert_frame_equal(db.impute(frame).df(), naive_impute(frame, list(frame), 5))


def test_row_and_column_order_change_nothing(db):
    frame = people(100, missing=0.3)
    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = (db.impute(data, exclude="left").df().set_index("id") for data in (frame, shuffled))
    pd.testing.assert_frame_equal(first, second.loc[first.index, first.columns], rtol=1e-14)


def test_every_type_is_kept(con):
    con.execute("""
        SET TimeZone = 'America/Sao_Paulo';
        CREATE TABLE t (
            "Small n" TINYINT, price DECIMAL(5, 2), ratio FLOAT, day DATE, seen TIMESTAMPTZ, opens TIME,
            wait INTERVAL, ok BOOLEAN, size ENUM('s', 'l'), "it's" VARCHAR
        );
        INSERT INTO t VALUES
            (-1, 1.25, 1, '2020-01-01', '2020-01-01 10:00', '10:00', '1 hour', true, 'l', 'o''hare'),
            (-2, 1.75, 2, '2020-01-04', '2020-01-01 12:00', '11:00', '2 hours', true, 'l', 'o''hare');
        INSERT INTO t (ratio) VALUES ('nan');
    """)
    found = con.sql("FROM knn_impute('t')")
    assert (found.columns, found.types) == (con.table("t").columns, con.table("t").types)
    assert found.project("* REPLACE (seen::VARCHAR AS seen)").fetchall()[2] == (
        *(-2, Decimal("1.50"), 1.5, dt.date(2020, 1, 3), "2020-01-01 11:00:00-03"),
        *(dt.time(10, 30), dt.timedelta(minutes=90), True, "l", "o'hare"),
    )


def test_the_key_and_excluded_columns_are_neither_compared_nor_filled(con):
    con.execute("""
        CREATE TABLE t (id, x, v, label) AS
        VALUES (1, 0, 10, 'a'), (90, 5, 20, 'b'), (NULL, 9, 30, NULL), (2, 4, NULL, 'a')
    """)
    rows = con.sql("FROM knn_impute('t', exclude := 'label', k := 1)").fetchall()
    assert rows[2:] == [(None, 9, 30, None), (2, 4, 20, "a")]


def test_codes_are_voted_on(db):
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0, 2.0], "zip": pd.array([10, 10, 70, None], dtype="Int64")})
    assert db.impute(frame).fetchall()[3] == (2.0, 30)
    assert db.impute(frame, categorical="zip").fetchall()[3] == (2.0, 10)
    assert db.impute(frame.astype({"zip": "category"})).fetchall()[3] == (2.0, 10)


def test_an_empty_column_stays_null_and_is_reported(db):
    frame = pd.DataFrame({"x": [1.0, 3.0, None], "Void": np.nan, "note": None})
    with pytest.warns(UserWarning, match='nothing to impute "Void" from'):
        rows = db.impute(frame, exclude="note").fetchall()
    assert rows == [(1.0, None, None), (3.0, None, None), (2.0, None, None)]


def test_the_duckdb_client_reports_an_empty_column_too(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        knnsql.install(con).execute("CREATE TABLE t AS SELECT 1 AS x, NULL::INTEGER AS void")
    command = [DUCKDB, tmp_path / "shop.duckdb", "-c", "FROM knn_impute('t')"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout + done.stderr).count('nothing to impute "void" from') == 1


def test_one_new_row_takes_the_types_that_its_gaps_cannot_show(db):
    donors = pd.DataFrame({"x": [1.0, 9.0], "plan": ["basic", "top"], "fee": [5.0, 50.0]})
    new = pd.DataFrame({"X": [8.0], "plan": [np.nan], "fee": [None]})
    assert db.impute(new, fit_on=donors, k=1).fetchall() == [(8.0, "top", 50.0)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("'t', k := 0", "k is '0'"),
        ("'t', exclude := 'nope'", 'exclude names "nope"'),
        (
            "'narrow', fit_on := 't'",
            "column \"v\" has the type TINYINT, which cannot hold the imputed '1000'",
        ),
    ],
)
def test_refusals(con, call, message):
    con.execute("CREATE TABLE t AS SELECT 1 AS x, 1000 AS v; CREATE TABLE narrow AS SELECT 1 AS x, NULL::TINYINT AS v")
    with pytest.raises(duckdb.Error, match=f"knnsql: {message}"):
        con.sql(f"FROM knn_impute({call})").fetchall()


def test_columns_may_be_named_like_the_arguments(db):
    names = ["data", "k", "key", "features", "exclude", "fit_on", "name", "text", "x", "a.b", 'say "hi"']
    frame = pd.DataFrame(dict.fromkeys(names, (1.0, 3.0, None)))
    pd.testing.assert_frame_equal(db.impute(frame).df(), frame.fillna(2.0))
