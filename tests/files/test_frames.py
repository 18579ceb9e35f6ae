"""Relations, frames and Arrow data."""

import gc
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from knnsql import KnnSqlError

COLUMNS = {"x": [1, 2, None], "y": ["a", None, "c"]}
ROWS = [(1, "a"), (2, None), (None, "c")]


class Stream:
    """Some other library's data, which can be read only once."""

    def __init__(self):
        self.__arrow_c_stream__ = pa.table(COLUMNS).to_reader().__arrow_c_stream__


KINDS = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas, nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas on Arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas, categorical": lambda: pd.DataFrame(COLUMNS).astype("category"),
    "pandas, repeated index": lambda: pd.DataFrame(COLUMNS, index=pd.Index([9, 9, 0], name="x")),
    "pandas, two-level index": lambda: pd.DataFrame(COLUMNS, index=[list("cba"), [1, 1, 2]]),
    "pandas, reversed view": lambda: pd.DataFrame({k: v[::-1] for k, v in COLUMNS.items()}).iloc[::-1],
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Polars, lazy": lambda: pl.LazyFrame(COLUMNS).cast({"y": pl.Categorical}),
    "Arrow table": lambda: pa.table(COLUMNS),
    "Arrow batch": lambda: pa.record_batch(COLUMNS),
    "Arrow reader": lambda: pa.table(COLUMNS).to_reader(),
    "Arrow dataset": lambda: ds.dataset(pa.table(COLUMNS)),
    "Arrow scanner": lambda: ds.Scanner.from_batches(pa.table(COLUMNS).to_reader()),
    "any Arrow stream": Stream,
}


@pytest.mark.parametrize("kind", KINDS)
def test_data_can_be_read_twice_after_the_caller_lets_go(load, kind):
    derived = load(KINDS[kind]()).limit(10)
    gc.collect()
    assert derived.columns == ["x", "y"]
    assert derived.fetchall() == derived.fetchall() == ROWS


@pytest.mark.parametrize(
    ("column", "last"),
    [
        (pd.Series([1] * 5001 + [1.5] + [1] * 5000 + [None], dtype=object), 1.5),
        (pd.Series([1] * 5001 + ["x"] + [1] * 5000, dtype=object), "x"),
        (pd.Series([1] * 5001 + [2**40] + [1] * 5000, dtype=object), 2**40),
        (pd.Series([1, 2**70], dtype=object), 2**70),
        (pd.cut([1, 5], [0, 2, 6]), "(2, 6]"),
        (pd.period_range("2024-01", periods=2, freq="M"), datetime(2024, 2, 1)),
        (pd.arrays.SparseArray([0, 3]), 3),
        (pd.Series([np.zeros(2), np.ones(2)]), [1.0, 1.0]),
    ],
)
def test_awkward_pandas_columns_keep_their_values(load, column, last):
    frame = pd.DataFrame({"x": column})
    before = frame.dtypes.copy()
    assert load(frame).max("x").fetchall() == [(last,)]
    assert frame.dtypes.equals(before)


def test_column_names_that_are_not_text(load):
    assert load(pd.DataFrame(np.eye(2))).columns == ["0", "1"]


def test_a_categorical_of_numbers_is_a_set_of_codes(db):
    train = pd.DataFrame({"shop": pd.Categorical([1, 2, 100]), "y": pd.Categorical([10, 20, 30])})
    found = db.fit(train, target="y", k=3).neighbors(pd.DataFrame({"shop": [1]}))
    assert found.select("neighbor_distance, neighbor_target").fetchall() == [
        (0, 10),
        (pytest.approx(2**0.5), 20),
        (pytest.approx(2**0.5), 30),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.eye(2), "ndarray"),
        ([1, 2], "list"),
        (None, "NoneType"),
        (pd.Series([1]), "Series"),
        (pd.DataFrame(), "no columns"),
        (pd.DataFrame({"z": [1j]}), '"z" is complex128'),
        (pd.DataFrame({"a": [1], "A": [2]}), '2 columns named "a"'),
        (pa.table({"a": [1], "A": [2]}), '2 columns named "a"'),
    ],
)
def test_unusable_data_is_refused_by_name(load, data, message):
    with pytest.raises(KnnSqlError, match=message):
        load(data)


def test_a_relation_stays_lazy_and_sees_uncommitted_rows(session, load):
    session.execute("BEGIN; CREATE TEMP TABLE t AS SELECT 1 AS x")
    loaded = load(session.con.table("t").filter("x > 0"))
    session.execute("INSERT INTO t VALUES (2)")
    assert loaded.fetchall() == [(1,), (2,)]


def test_a_relation_with_parameters(session, load):
    assert load(session.con.sql("SELECT $1 AS x, $2 AS y", params=[1, "o'hare"])).fetchall() == [(1, "o'hare")]


@pytest.mark.parametrize("elsewhere", [lambda con: duckdb.connect(), lambda con: con.cursor()])
def test_a_relation_of_another_connection_reads_that_connections_table(session, load, elsewhere):
    session.execute("CREATE TABLE t AS SELECT 'ours' AS x")
    with elsewhere(session.con) as other:
        other.execute("CREATE TEMP TABLE t AS SELECT 'theirs' AS x")
        loaded = load(other.table("t"))
    assert loaded.fetchall() == [("theirs",)]
