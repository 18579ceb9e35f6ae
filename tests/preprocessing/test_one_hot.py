"""knn_one_hot and db.one_hot."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from labelled import mixed, store
from sklearn.preprocessing import OneHotEncoder

from knnsql import KnnSqlError

CITIES = pd.DataFrame({"city": ["new york", "New York", "o'hare", None, "NULL", ""]})


def test_names_that_would_collide_stay_apart(con):
    store(con, t=CITIES)
    con.execute("SET VARIABLE cities = (SELECT list(city) FROM t)")
    found = con.sql("FROM knn_one_hot('t', 'city', getvariable('cities'))")
    assert found.columns == ["city", "city_new york", "city_New York_2", "city_o'hare", "city_NULL", "city_"]
    np.testing.assert_array_equal(found.df().iloc[:, 1:], np.insert(np.eye(5), 3, 0, axis=0))


def test_the_facade_finds_those_levels_itself(db):
    flags = db.one_hot(CITIES, "city").df().iloc[:, 1:]
    assert flags.sum(axis=1).tolist() == [1, 1, 1, 0, 1, 1]
    assert flags.sum().tolist() == [1] * 5


def test_a_suffix_never_takes_another_levels_name(db):
    found = db.one_hot(pd.DataFrame({'_a"': ["AB", "Ab", "ab", "ab_2"]}), '_a"')
    assert found.columns[1:] == ['_a"_AB', '_a"_Ab_3', '_a"_ab_4', '_a"_ab_2']
    np.testing.assert_array_equal(found.df().iloc[:, 1:], np.eye(4))


def test_levels_of_fit_on_match_scikit_learn(db):
    train, test = mixed(40, 0, classes=2).dropna(), mixed(40, 1, classes=4)
    peer = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(train[["y", "colour"]])
    found = db.one_hot(test, ["y", "colour"], fit_on=train).df()
    assert list(found) == [*test, *peer.get_feature_names_out()]
    assert found["amount"].tolist() == test["amount"].tolist()
    np.testing.assert_array_equal(found.iloc[:, 5:], peer.transform(test[["y", "colour"]]))


@pytest.mark.parametrize(
    ("value", "levels", "names", "flags"),
    [
        ("2", "[1.5, 2.0]", ["x_1.5", "x_2"], (0, 1)),
        ("2.0::DOUBLE", "[2, 2, 3]", ["x_2", "x_3"], (1, 0)),
        ("0.1::FLOAT", "[0.1]", ["x_0.1"], (1,)),
        ("'yes'", "[false, true]", ["x_false", "x_true"], (0, 1)),
        ("true", "['no', 'yes']", ["x_no", "x_yes"], (0, 1)),
        ("'b'::ENUM('a', 'b')", "['z', 'b']", ["x_z", "x_b"], (0, 1)),
        ("NULL::ENUM('a')", "['z']", ["x_z"], (0,)),
        ("9007199254740993", "[9007199254740992]", ["x_9007199254740992"], (0,)),
    ],
)
def test_levels_match_by_value(portable, value, levels, names, flags):
    found = portable.sql(f"WITH t AS (SELECT {value} AS X) SELECT * EXCLUDE (X) FROM knn_one_hot('t', 'x', {levels})")
    assert (found.columns, found.fetchall()) == (names, [flags])


@pytest.mark.parametrize(
    "value",
    [
        "range / 3",
        "(range / 3)::FLOAT",
        "(range / 4)::DECIMAL(5, 2)",
        "range = 1",
        "DATE '2024-01-01' + range::INTEGER",
        "TIMESTAMPTZ '2024-01-01 10:00:00+02' + to_hours(range)",
        "md5(range::VARCHAR)::UUID",
    ],
)
def test_every_value_gets_one_flag(db, value):
    found = db.one_hot(db.sql(f"SELECT {value} AS x FROM range(2)"), "x").select("* EXCLUDE (x)")
    assert sorted(found.fetchall()) == [(0, 1), (1, 0)]


def test_a_taken_name_is_refused_until_a_prefix_is_given(db):
    frame = pd.DataFrame({"x": ["a"], "X_A": [5]})
    with pytest.raises(duckdb.Error, match=r'already has a column "X_A".*prefix'):
        db.one_hot(frame, "x").fetchall()
    assert db.one_hot(frame, "x", prefix="is ").df().to_dict("records") == [{"x": "a", "X_A": 5, "is x_a": 1}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'z', ['a']", 'feature names "z"'),
        ("NULL, ['a']", "feature is NULL"),
        ("'x', []", "levels is"),
        ("'x', 'a'", "levels is 'a'"),
        ("'x', getvariable('unset')", "levels is NULL"),
        ("'x', range(2001)", "1 to 2000 values"),
        ("'v', [1]", "has no levels"),
    ],
)
def test_bad_arguments_are_refused(portable, arguments, message):
    with pytest.raises(duckdb.Error, match=f"knnsql: .*{message}"):
        portable.sql(f"WITH t AS (SELECT 'a' AS x, [1] AS v) FROM knn_one_hot('t', {arguments})").fetchall()


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("id", "has 2500 levels"),
        ("blank", "has no values"),
        ("z", 'features names "z"'),
        ([], "at least one"),
    ],
)
def test_the_facade_refuses_what_has_no_useful_levels(db, features, message):
    with pytest.raises(KnnSqlError, match=message):
        db.one_hot(db.sql("SELECT range AS id, NULL::VARCHAR AS blank FROM range(2500)"), features)
