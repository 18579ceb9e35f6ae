"""`install` stores every macro or none, and touches nothing of the user's."""

import subprocess
import sys

import duckdb
import pytest
from clients import duckdb_cli

import knnsql
from knnsql import macros
from knnsql.cli import main

JOB = """
    WITH train(x, y) AS (VALUES (1, 'low'), (9, 'high')), asked(x) AS (VALUES (8)),
        model AS (FROM knn_fit('train', target := 'y', k := 1))
    SELECT prediction FROM knn_predict('model', 'asked')"""
ANSWER = [{"prediction": "high"}]


def stored(con):
    """Each macro in the database file, and its comment."""
    query = "SELECT function_name, comment FROM duckdb_functions() WHERE database_name = current_database()"
    return dict(con.execute(query).fetchall())


@pytest.fixture
def file(tmp_path):
    return tmp_path / "my 'shop'.duckdb"


def test_the_command_twice_serves_a_client_without_python(file):
    assert main(["install", str(file)]) == main(["install", str(file)]) == 0
    assert duckdb_cli(file, JOB) == ANSWER


def test_the_printed_script_twice_serves_a_client_without_python(file, capsys):
    assert main(["sql"]) == 0
    assert duckdb_cli(file, capsys.readouterr().out * 2) == []
    assert duckdb_cli(file, JOB) == ANSWER


def test_a_registered_connection_stores_the_portable_macros_with_their_comments(file):
    with knnsql.connect(file) as db:
        assert stored(knnsql.install(db.con))["knn_fit"]
    assert duckdb_cli(file, JOB) == ANSWER


def test_stale_macros_of_ours_go_and_the_users_stay(monkeypatch):
    earlier = macros.portable_script() + (
        "\nCREATE OR REPLACE MACRO knn_retired(x) AS TABLE SELECT x;"
        "\nCREATE OR REPLACE MACRO _knn_retired(x) AS x;"
        "\nCREATE OR REPLACE MACRO knn_minmax(a, b, c) AS -1;"
    )
    with duckdb.connect() as con:
        with monkeypatch.context() as patch:
            patch.setattr(macros, "portable_script", lambda: earlier)
            knnsql.install(con)
        con.execute("CREATE MACRO knn_mine(x) AS knn_minmax(x, 0, 4); CREATE VIEW v AS SELECT knn_mine(1)")
        assert not {"knn_retired", "_knn_retired"} & stored(knnsql.install(con)).keys()
        assert con.execute("FROM v").fetchall() == [(0.25,)]


def test_a_users_macro_with_one_of_our_names_is_not_replaced():
    with duckdb.connect() as con:
        con.execute("CREATE MACRO knn_distance(a, b) AS abs(a - b)")
        with pytest.raises(knnsql.KnnSqlError, match="knn_distance that is not ours"):
            knnsql.install(con)
        assert list(stored(con)) == ["knn_distance"]


def test_a_failure_leaves_the_earlier_install(portable, monkeypatch):
    before = stored(portable)
    monkeypatch.setattr(macros, "portable_script", lambda: "CREATE MACRO _knn_new() AS 1; SELECT error('full');")
    with pytest.raises(knnsql.KnnSqlError, match="full"):
        knnsql.install(portable)
    assert stored(portable) == before


def test_a_kill_leaves_the_earlier_install(file):
    main(["install", str(file)])
    program = """if True:
        import duckdb, os, sys, knnsql, knnsql.macros
        con = duckdb.connect(sys.argv[1])
        con.create_function("die", lambda status: os._exit(status), ["INTEGER"], "INTEGER", side_effects=True)
        knnsql.macros.portable_script = lambda: "SELECT die(9);"
        knnsql.install(con)"""
    assert subprocess.run([sys.executable, "-c", program, file], check=False).returncode == 9
    assert duckdb_cli(file, JOB) == ANSWER


def test_it_joins_the_users_transaction():
    with duckdb.connect() as con:
        con.begin()
        assert "knn_fit" in stored(knnsql.install(con))
        con.rollback()
        assert stored(con) == {}


def test_it_goes_to_the_current_database_and_schema(db):
    db.con.execute("""ATTACH ':memory:' AS "o.ther"; CREATE SCHEMA "o.ther".s; USE "o.ther".s""")
    knnsql.install(knnsql.install(db.con))
    places = "SELECT database_name, schema_name FROM duckdb_functions() WHERE function_name = 'knn_minmax'"
    assert sorted(db.con.execute(places).fetchall()) == [("o.ther", "s"), ("temp", "main")]


def test_a_read_only_file_is_refused(file):
    duckdb.connect(file).close()
    with duckdb.connect(file, read_only=True) as con, pytest.raises(knnsql.KnnSqlError, match="read-only"):
        knnsql.install(con)


def test_an_old_file_is_refused_with_an_upgrade_step_that_works(tmp_path, capsys):
    file = tmp_path / "old.duckdb"
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{file}' (STORAGE_VERSION 'v1.0.0'); CREATE TABLE old.t AS SELECT 1 AS x")
    before = file.read_bytes()
    assert main(["install", str(file)]) == 1
    assert "knnsql install --upgrade" in capsys.readouterr().err
    assert file.read_bytes() == before
    assert main(["install", "--upgrade", str(file)]) == 0
    assert (duckdb_cli(file, JOB), duckdb_cli(file, "FROM t")) == (ANSWER, [{"x": 1}])


def test_upgrade_does_no_harm_to_a_current_file(file):
    assert main(["install", str(file)]) == main(["install", "--upgrade", str(file)]) == 0
    assert duckdb_cli(file, JOB) == ANSWER
