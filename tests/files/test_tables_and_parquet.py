"""Names of tables, Parquet files, globs and folders."""

from pathlib import Path

import pytest

from knnsql import KnnSqlError
from knnsql.quoting import identifier, literal


@pytest.fixture
def parquet(session):
    def parquet(path, select):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        session.execute(f"COPY ({select}) TO {literal(path)} (FORMAT parquet)")

    return parquet


@pytest.mark.parametrize(
    "name",
    [
        "model",
        "select",
        "my table",
        "a.b",
        'say "hi"',
        "o'hare",
        "x.csv",
        "a/b",
        "مشتریان",
        "t; DROP TABLE t",
    ],
)
def test_a_table_is_found_by_its_exact_name(session, load, name):
    session.execute(f"CREATE TABLE {identifier(name)} AS SELECT 7 AS x")
    assert load(name).fetchall() == load(name.upper()).fetchall() == [(7,)]


def test_qualified_names_views_and_attached_databases(session, load):
    session.execute("""
        CREATE SCHEMA sales; CREATE VIEW sales."a.b" AS SELECT 1 AS x;
        ATTACH ':memory:' AS other; CREATE TABLE other.t AS SELECT 2 AS x""")
    assert load('sales."a.b"').fetchall() == [(1,)]
    assert load("other.t").fetchall() == load("other.main.t").fetchall() == [(2,)]


def test_a_string_prefers_the_table_and_a_path_means_the_file(session, load):
    Path("x.csv").write_text("x\n1\n")
    session.execute('CREATE TABLE "x.csv" AS SELECT 2 AS x')
    assert (load("x.csv").fetchall(), load(Path("x.csv")).fetchall()) == ([(2,)], [(1,)])


def test_a_mistyped_table_gets_a_suggestion(session, load):
    session.execute("CREATE TABLE customers (x INTEGER)")
    with pytest.raises(KnnSqlError, match=r"'custmers'; did you mean the table 'customers'"):
        load("custmers")


def test_a_broken_view_reports_its_own_fault(session, load):
    session.execute("CREATE TABLE gone (x INTEGER); CREATE VIEW v AS FROM gone; DROP TABLE gone")
    with pytest.raises(KnnSqlError, match="gone"):
        load("v")


@pytest.mark.parametrize(
    "name", ["nope", "no.such", 'q"', "", "nope.csv", "nope/*.parquet", "bad.parquet", "*.parquet", "bad.csv"]
)
def test_a_refusal_leaves_the_users_transaction_open(session, load, parquet, name):
    parquet("good.parquet", "SELECT 1 AS x")
    Path("bad.parquet").write_text("not a Parquet file at all")
    Path("bad.csv").write_bytes(b"a,b\n\xe9,1\n")
    session.execute("BEGIN; CREATE TABLE mine AS SELECT 1")
    with pytest.raises(KnnSqlError):
        load(name)
    assert session.rows("FROM mine") == [(1,)]


@pytest.mark.parametrize("extension", ["csv", "parquet", "json"])
@pytest.mark.parametrize("stem", ["sales[1]", 'o\'hare "x"', "a.b.c.d", "données/été"])
def test_odd_file_names(session, load, stem, extension):
    Path("données").mkdir()
    session.execute(f"COPY (SELECT 0 AS x) TO 'sales1.{extension}'")
    session.execute(f"COPY (SELECT 7 AS x) TO {literal(f'{stem}.{extension}')}")
    assert load(f"{stem}.{extension}").fetchall() == [(7,)]


@pytest.mark.parametrize("path", ["model.parquet", "./my models/v1.2.parquet"])
def test_a_model_in_a_file_has_a_name_that_sql_can_use(db, session, path):
    Path("my models").mkdir()
    db.fit(db.sql("SELECT 1 AS x, 'a' AS y"), "y", k=1).save(path)
    assert len(db.sql(f"FROM knn_describe({literal(db.load(path).name)})")) == 1


def test_parquet_files_may_differ_in_column_order_and_width_of_type(load, parquet):
    parquet("p/1.parquet", "SELECT 1 AS a, 'x' AS b")
    parquet("p/2.parquet", "SELECT 'y' AS B, 2 AS a")
    assert load("p/*.parquet").fetchall() == [(1, "x"), (2, "y")]
    parquet("p/3.parquet", "SELECT 2.5::DOUBLE AS a, 'z' AS b")
    assert load("p/*.parquet").fetchall() == [(1, "x"), (2, "y"), (2.5, "z")]


def test_a_parquet_file_that_lacks_a_column_is_named(load, parquet):
    parquet("1.parquet", "SELECT 1 AS a")
    parquet("2.parquet", "SELECT 2 AS a, 'y' AS b")
    with pytest.raises(KnnSqlError, match=r"'1.parquet' has no column \"b\".*union_by_name"):
        load("*.parquet")
    assert load("*.parquet", union_by_name=True).fetchall() == [(1, None), (2, "y")]


def test_a_damaged_file_in_a_glob_is_named(load, parquet):
    parquet("1.parquet", "SELECT 1 AS a")
    Path("2.parquet").write_text("cut off by a full disk")
    with pytest.raises(KnnSqlError, match=r"2\.parquet"):
        load("*.parquet")


@pytest.mark.parametrize(("form", "name"), [("parquet", "h"), ("parquet", "h/*/*"), ("csv", "h/**/*.csv")])
def test_hive_partitions_become_columns(session, load, form, name):
    rows = "SELECT i AS x, 'a' AS y, 2023 + i AS year FROM range(2) AS t(i)"
    session.execute(f"COPY ({rows}) TO 'h' (FORMAT {form}, PARTITION_BY year)")
    assert load(name).fetchall() == [(0, "a", 2023), (1, "a", 2024)]
    assert load(name, hive_partitioning=False).columns == ["x", "y"]


def test_csv_options_do_not_trouble_other_inputs(session, load, parquet):
    parquet("1.parquet", "SELECT 1 AS a")
    session.execute("CREATE TABLE t AS SELECT 1 AS a")
    assert load("1.parquet", delim=";").fetchall() == load("t", delim=";").fetchall() == [(1,)]
    with pytest.raises(KnnSqlError, match="delimeter"):
        load("1.parquet", delimeter=";")


def test_a_file_that_is_not_a_table_is_refused(load):
    Path("shop.duckdb").write_bytes(b"\0" * 100)
    with pytest.raises(KnnSqlError, match="CSV or Parquet"):
        load("shop.duckdb")
