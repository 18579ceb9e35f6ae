"""`register` adds to a connection and changes nothing else."""

import gc
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import knnsql
from knnsql.udfs.registry import UDFS

OFFLINE = {"autoinstall_known_extensions": False}
JOB = """
    WITH train(x, y) AS (VALUES (1, 'low'), (9, 'high')), asked(x) AS (VALUES (8)),
        model AS (FROM knn_fit('train', target := 'y', k := 1))
    SELECT prediction FROM knn_predict('model', 'asked')"""


def works(con):
    functions = {name for (name,) in con.execute("SELECT function_name FROM duckdb_functions()").fetchall()}
    return {udf.name for udf in UDFS} <= functions and con.execute(JOB).fetchall() == [("high",)]


@pytest.fixture
def bare():
    with duckdb.connect(config=OFFLINE) as con:
        yield con


def test_twice_and_with_no_setting_changed(bare):
    settings = bare.execute("SELECT name, value FROM duckdb_settings()").fetchall()
    assert knnsql.register(knnsql.register(bare)) is bare
    assert works(bare)
    assert bare.execute("SELECT name, value FROM duckdb_settings()").fetchall() == settings


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("installed", [False, True])
def test_the_file_is_not_written(tmp_path, read_only, installed):
    file = tmp_path / "shop.duckdb"
    with duckdb.connect(file) as con:
        con.execute("CREATE TABLE t AS SELECT 1")
        if installed:
            knnsql.install(con)
    before = file.read_bytes()
    with duckdb.connect(file, read_only=read_only, config=OFFLINE) as con:
        assert works(knnsql.register(con))
    assert [found.read_bytes() for found in tmp_path.iterdir()] == [before]


def test_threads_register_their_own_cursors_at_once(bare):
    def job(_):
        with bare.cursor() as cursor:
            return works(knnsql.register(cursor))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(job, range(4)))


def test_closing_the_cursor_that_came_first_harms_nobody(bare):
    with bare.cursor() as cursor:
        cursor.begin()
        knnsql.register(cursor).commit()
    del cursor
    gc.collect()
    assert works(knnsql.register(bare))


def test_two_databases_are_independent(bare):
    with duckdb.connect(config=OFFLINE) as other:
        assert works(knnsql.register(other))
        knnsql.register(bare)
    assert works(bare)


def test_an_open_transaction_stays_open_and_can_be_rolled_back(bare):
    bare.execute("BEGIN; CREATE TABLE mine AS SELECT 1")
    assert works(knnsql.register(bare))
    bare.rollback()
    assert bare.execute("FROM duckdb_tables()").fetchall() == []
    assert works(knnsql.register(bare))


def test_a_rollback_does_not_undo_an_earlier_register(bare):
    knnsql.register(bare).begin()
    knnsql.register(bare).rollback()
    assert works(bare)


def test_a_second_transaction_after_a_rolled_back_register_is_told_what_to_do(bare):
    bare.begin()
    knnsql.register(bare).rollback()
    bare.begin()
    with pytest.raises(knnsql.KnnSqlError, match="call register before it begins"):
        knnsql.register(bare)
    assert bare.execute("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize("function", [knnsql.register, knnsql.install])
def test_what_is_not_an_open_connection_is_refused(bare, function):
    with pytest.raises(knnsql.KnnSqlError, match=r"'shop\.duckdb'; pass a DuckDB connection"):
        function("shop.duckdb")
    bare.close()
    with pytest.raises(knnsql.KnnSqlError, match="closed"):
        function(bare)
