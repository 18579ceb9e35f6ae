"""knn_normalize, against scikit-learn and SciPy."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from clients import duckdb_cli
from labelled import mixed, store
from scipy.stats import rankdata, zscore
from sklearn.preprocessing import MinMaxScaler, minmax_scale

import knnsql

NUMBERS = ["count", "size", "amount"]
ORACLES = {
    "minmax": minmax_scale,
    "zscore": lambda x: zscore(x, ddof=1, nan_policy="omit"),
    "rank": lambda x: minmax_scale(rankdata(x, axis=0, nan_policy="omit")),
    "none": lambda x: x,
}


def column(con, values, options=""):
    rows = f"SELECT unnest({values}::DOUBLE[]) AS x"
    return [x for (x,) in con.sql(f"WITH t AS ({rows}) FROM knn_normalize('t'{options})").fetchall()]


@pytest.mark.parametrize("scale", ORACLES)
def test_scales_match_their_peers(con, scale):
    frame = mixed(200, 0)
    store(con, t=frame)
    found = con.sql(f"FROM knn_normalize('t', scale := '{scale}')").df()
    assert list(found) == list(frame)
    np.testing.assert_allclose(found[NUMBERS], ORACLES[scale](frame[NUMBERS].to_numpy()), atol=1e-12)
    assert found["y"].tolist() == frame["y"].tolist()


@pytest.mark.parametrize("scale", ["minmax", "zscore", "rank"])
def test_a_constant_or_single_value_is_zero(con, scale):
    assert column(con, "[0.1, 0.1, 0.1]", f", scale := '{scale}'") == [0, 0, 0]
    assert column(con, "[7, NULL]", f", scale := '{scale}'") == [0, None]
    assert column(con, "[NULL]", f", scale := '{scale}'") == [None]
    assert column(con, "[]", f", scale := '{scale}'") == []


def test_nan_is_missing_and_nothing_overflows(con):
    assert column(con, "[1, 3, 'nan'::DOUBLE, NULL]") == [0, 1, None, None]
    assert column(con, "[-1.7e308, 0, 1.7e308]") == [0, 0.5, 1]
    assert column(con, "[-1e308, 0, 1e308]", ", scale := 'zscore'") == pytest.approx([-1, 0, 1])
    assert column(con, "[1800000001, 1800000002, 1800000003]", ", scale := 'zscore'") == pytest.approx([-1, 0, 1])


def test_fit_on_is_matched_by_name(db):
    train, test = mixed(30, 1), mixed(30, 2).assign(count=lambda frame: frame["count"] * 3)
    found = db.normalize(test, fit_on=train[train.columns[::-1]].rename(columns=str.upper)).df()
    np.testing.assert_allclose(found[NUMBERS], MinMaxScaler().fit(train[NUMBERS]).transform(test[NUMBERS]), atol=1e-12)


@pytest.mark.parametrize("scale", ["minmax", "zscore", "rank"])
def test_a_column_that_fit_on_has_no_values_for_has_no_spread(db, scale):
    found = db.normalize(db.sql("SELECT 5 AS x"), scale, fit_on=db.sql("SELECT NULL::INTEGER AS x"))
    assert found.fetchall() == [(0,)]


def test_only_the_chosen_columns_change(db):
    db.con.execute(
        """CREATE TABLE data AS SELECT range AS ID, (range * 127 - 127)::TINYINT AS "a ""b"".c",
        range::DECIMAL(4, 1) AS scale, DATE '2024-01-01' + range::INTEGER AS día,
        'x'::ENUM('x') AS features, [range] AS c, true AS exclude FROM range(3)"""
    )
    before = db.sql("FROM data")

    def changed(**options):
        after = db.normalize("data", **options)
        assert after.columns == before.columns
        names = [name for name, old, new in zip(after.columns, before.types, after.types, strict=True) if old != new]
        for name, old, new in zip(after.columns, before.fetchall()[1], after.fetchall()[1], strict=True):
            assert new == (0.5 if name in names else old)
        return names

    assert changed() == ['a "b".c', "scale", "día"]
    assert changed(exclude=["DÍA", "scale"]) == ['a "b".c']
    assert changed(features=["id", "scale"]) == ["ID", "scale"]
    assert changed(features=[]) == []


def test_a_frames_categories_are_not_scaled(db):
    frame = pd.DataFrame({"zone": pd.Categorical([10, 30]), "x": [1, 2]})
    assert [(int(zone), x) for zone, x in db.normalize(frame).fetchall()] == [(10, 0), (30, 1)]


def test_rows_keep_their_order_across_threads(db):
    db.con.execute("SET threads = 4; CREATE TABLE t AS SELECT range AS id, range AS x FROM range(400001)")
    found = db.normalize("t").fetchnumpy()
    np.testing.assert_array_equal(found["id"], np.arange(400001))
    np.testing.assert_array_equal(found["x"], np.arange(400001) / 400000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'t', scale := 'log'", "scale is 'log'"),
        ("'t', features := 'z'", 'features names "z"'),
        ("'t', exclude := ['z']", 'exclude names "z"'),
        ("'t', features := 'y'", '"y" is VARCHAR, which cannot be scaled'),
        ("'t', fit_on := 'other'", 'fit_on has no column "x"'),
        ("'t', fit_on := 'words'", '"x" is INTEGER in the data but VARCHAR in fit_on'),
        ("'words', fit_on := 't'", '"x" is VARCHAR in the data but INTEGER in fit_on'),
        ("'t', fit_on := 'empty'", "fit_on has no rows"),
        ("'endless'", '"x" contains infinity'),
        ("'endless', scale := 'zscore'", '"x" contains infinity'),
        ("'endless', scale := 'rank'", '"x" contains infinity'),
        ("'endless', scale := 'none'", '"x" contains infinity'),
        ("'endless', fit_on := 't'", '"x" contains infinity'),
        ("'t', fit_on := 'endless'", '"x" contains infinity'),
    ],
)
def test_bad_input_is_refused(portable, arguments, message):
    portable.execute(
        """CREATE TABLE t AS SELECT 1 AS x, 'a' AS y; CREATE TABLE other AS SELECT 1 AS w;
        CREATE TABLE words AS SELECT 'one' AS x; CREATE TABLE empty AS FROM t LIMIT 0;
        CREATE TABLE endless AS SELECT unnest([1, 2, '-inf'::DOUBLE]) AS x"""
    )
    with pytest.raises(duckdb.Error, match=f"knnsql: .*{message}"):
        portable.sql(f"FROM knn_normalize({arguments})").fetchall()


def test_the_duckdb_client_scales_and_encodes(tmp_path):
    path = tmp_path / "prepared.duckdb"
    with duckdb.connect(path) as con:
        knnsql.install(con).execute("CREATE TABLE t AS FROM (VALUES (1, 'a'), (3, 'b')) AS v(x, c)")
    sql = "WITH scaled AS (FROM knn_normalize('t')) FROM knn_one_hot('scaled', 'c', ['b'])"
    assert duckdb_cli(path, sql) == [{"x": 0, "c": "a", "c_b": 0}, {"x": 1, "c": "b", "c_b": 1}]
