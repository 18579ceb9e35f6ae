"""Saving and opening models, and what happens to damaged ones."""

import gc
import json
from pathlib import Path

import duckdb
import pytest
from clients import duckdb_cli
from knn_checks import refused

import knnsql

FIXTURES = Path(__file__).with_name("format_1")
HOUSES = (
    "SELECT i AS id, hash(i) % 100 AS area, 'd' || i % 3 AS district, (hash(i,"
    " 1) % 900)::DOUBLE AS price FROM range(40) AS t(i)"
)


@pytest.fixture
def model(db):
    db.sql(f"CREATE TABLE houses AS {HOUSES}")
    return db.fit("houses", "price")


@pytest.mark.parametrize("name", ["saved", "a.b 'c'", "other.saved", "saved.parquet"])
def test_a_saved_model_answers_the_same(db, model, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    db.sql("CREATE SCHEMA other")
    model.save(name)
    assert db.load(name).predict("houses").fetchall() == model.predict("houses").fetchall()
    with pytest.raises(knnsql.KnnSqlError, match=r"exists.*overwrite=True"):
        model.save(name)
    db.fit("houses", "price", k=2).save(name, overwrite=True)
    db.load(name).save(name, overwrite=True)
    assert "regress 'price', 40 rows, 2 features, k=2" in repr(db.load(name))


def test_a_loaded_model_does_not_follow_use(db, model):
    model.save("saved")
    loaded = db.load("saved")
    db.sql("ATTACH ':memory:' AS other; USE other")
    db.fit("memory.houses", "district").save("saved")
    assert (loaded.header["target"], db.load("saved").header["target"]) == ("price", "district")


def test_a_save_that_a_temporary_table_would_hide_is_refused(db, model):
    db.sql("CREATE TEMP TABLE saved AS SELECT 1")
    with pytest.raises(knnsql.KnnSqlError, match="temporary table would hide"):
        model.save("saved", overwrite=True)


def test_a_frames_id_index_is_the_key(db, model):
    frame = (
        db.sql('SELECT id + 100 AS id, area AS "0", price AS "1" FROM houses').df().set_index("id").rename(columns=int)
    )
    assert db.fit(frame, 1).predict().fetchnumpy()["key"].tolist() == list(range(100, 140))


def test_a_loaded_file_is_read_as_it_is_from_any_folder(db, model, tmp_path, monkeypatch):
    (tmp_path / "key=id").mkdir()
    monkeypatch.chdir(tmp_path)
    model.save("key=id/m.parquet")
    loaded = db.load("key=id/m.parquet")
    monkeypatch.chdir("key=id")
    assert loaded.neighbors().fetchall() == model.neighbors().fetchall()


@pytest.mark.parametrize("name", ["models/churn", "churn.pkl", "churn.csv"])
def test_what_looks_like_a_file_never_becomes_a_table(model, name):
    with pytest.raises(knnsql.KnnSqlError, match=r"end the file's name in \.parquet"):
        model.save(name)


def test_a_save_that_fails_leaves_the_old_table(db, model):
    model.save("saved")
    db.sql(
        "CREATE VIEW failing AS SELECT * REPLACE (CASE WHEN row_id < 30 THEN key ELSE error('disk') END AS"
        " key) FROM saved"
    )
    with pytest.raises(knnsql.KnnSqlError, match="disk"):
        db.load("failing").save("saved", overwrite=True)
    db.load("saved").check()


def test_later_changes_to_the_source_do_not_reach_the_model(db, model):
    before = model.predict().fetchall()
    db.sql("DROP TABLE houses")
    assert model.predict().fetchall() == before


def test_a_remembered_index_is_never_stale(compiled):
    db = compiled
    db.sql(
        "CREATE TABLE m AS WITH t AS (FROM (VALUES (1, 'a'), (5, 'b'), (9, 'c')) AS t(x, y))"
        " FROM knn_fit('t', 'y', k := 1)"
    )
    ask = db.sql("WITH q AS (SELECT 4 AS x) SELECT prediction FROM knn_predict('m', 'q')").fetchall
    assert ask() == [("b",)]
    db.con.begin()
    db.sql("UPDATE m SET numbers = [4] WHERE target = 'c'")
    assert ask() == [("c",)]
    db.con.rollback()
    assert ask() == [("b",)]
    db.sql("UPDATE m SET target = CASE target WHEN 'a' THEN 'b' WHEN 'b' THEN 'a' ELSE target END")
    assert ask() == [("a",)]


def test_a_relation_keeps_its_model_and_a_forgotten_model_is_dropped(db):
    db.sql(f"CREATE TABLE houses AS {HOUSES}")
    relation = db.fit("houses", "price").predict("houses").filter("id < 5")
    gc.collect()
    db.fit("houses", "price", k=1)
    assert len(relation.fetchall()) == 5
    assert len(db.sql(relation.sql_query()).fetchall()) == 5
    del relation
    gc.collect()
    assert db.sql("SELECT table_name FROM duckdb_tables()").fetchall() == [("houses",)]


def edited_header(*path, value):
    def edit(header):
        *parents, last = path
        inner = header
        for parent in parents:
            inner = inner[parent]
        inner[last] = value
        return header

    return edit


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("UPDATE m SET format_version = 2", "format version 2.*upgrade knnsql"),
        (
            "UPDATE m SET format_version = 2; ALTER TABLE m DROP numbers; ALTER TABLE m DROP row_id",
            "format version 2",
        ),
        ("UPDATE m SET format_version = NULL", "damaged"),
        ("ALTER TABLE m DROP format_version", "not a model"),
        ("ALTER TABLE m DROP categories", "lost a column"),
        ("DELETE FROM m WHERE row_id = 0", "0 header rows"),
        ("INSERT INTO m FROM m WHERE row_id = 0", "2 header rows"),
        ("DELETE FROM m WHERE row_id = 7", "40 rows but holds 39"),
        ("UPDATE m SET header = header[:99]", "header cannot be read"),
        ("UPDATE m SET numbers = [1, 2] WHERE row_id = 7", "does not fit"),
        ("UPDATE m SET numbers = [] WHERE row_id = 7", "does not fit"),
        ("UPDATE m SET numbers = ['inf'] WHERE row_id = 7", "does not fit"),
        ("UPDATE m SET categories = NULL WHERE row_id = 7", "does not fit"),
        ("UPDATE m SET target = NULL WHERE row_id = 7", "does not fit"),
        (edited_header("k", value=0), "damaged"),
        (edited_header("vote", value="bayes"), "damaged"),
        (edited_header("axes", 0, "kind", value="curve"), "damaged"),
        ("INSERT INTO m FROM m WHERE row_id = 7", "40 rows but holds 41"),
        (edited_header("p", value=-1), "damaged"),
        (edited_header("axes", 0, "slot", value=10**9), "damaged"),
        (edited_header("axes", 1, "slot", value=0), "damaged"),
        (edited_header("axes", 0, "radius", value=0), "damaged"),
        (edited_header("axes", 0, "weight", value=None), "damaged"),
        (edited_header("features", 0, "width", value=3), "damaged"),
    ],
)
def test_a_damaged_model_is_refused(engine, edit, cause):
    engine.execute(f"CREATE TABLE houses AS {HOUSES}; CREATE TABLE m AS FROM knn_fit('houses', 'price')").fetchall()
    if callable(edit):
        [(header,)] = engine.sql("SELECT header FROM m WHERE row_id = 0").fetchall()
        engine.execute("UPDATE m SET header = ? WHERE row_id = 0", [json.dumps(edit(json.loads(header)))]).fetchall()
    else:
        engine.execute(edit).fetchall()
    with refused(cause):
        engine.sql("FROM knn_predict('m', 'houses')").fetchall()


def test_load_checks_the_model(db, model):
    model.save("m")
    db.sql("UPDATE m SET row_id = 8 WHERE row_id = 7")
    with pytest.raises(knnsql.KnnSqlError, match="row_id does not count the rows"):
        db.load("m")
    with pytest.raises(knnsql.KnnSqlError, match=r"houses.* is not a model"):
        db.load("houses")
    with refused("'houses' is not a model"):
        db.sql("FROM knn_predict('houses', 'm')").fetchall()


def test_mahalanobis_needs_python_only_to_fit(db, portable, tmp_path):
    houses = db.sql(f"SELECT *, area * 2 + id % 5 AS plot FROM ({HOUSES})")
    model = db.fit(houses, "price", metric="mahalanobis")
    model.save(tmp_path / "m.parquet")
    found = portable.sql(f"SELECT prediction FROM knn_predict('{tmp_path / 'm.parquet'}')").fetchall()
    assert found == [pytest.approx(row) for row in model.predict().project("prediction").fetchall()]
    with refused("needs Python"):
        portable.sql(f"WITH t AS ({HOUSES}) FROM knn_fit('t', 'price', metric := 'mahalanobis')").fetchall()


@pytest.mark.parametrize("name", ["tuned", "bayes", "mahalanobis"])
def test_models_stored_in_format_1_answer_as_they_did(db, tmp_path, name):
    """Never regenerate these files: they stand for what users have stored."""
    expected = json.loads((FIXTURES / "answers.json").read_text())[name]
    ask = (
        "SELECT prediction::VARCHAR AS prediction, COLUMNS('^(probability|spread)$') AS value"
        f" FROM knn_predict('{FIXTURES / name}.parquet') LIMIT 12"
    )
    with duckdb.connect(tmp_path / "plain.duckdb") as con:
        knnsql.install(con)
    for found in (
        db.sql(ask).fetchall(),
        [tuple(row.values()) for row in duckdb_cli(tmp_path / "plain.duckdb", ask)],
    ):
        assert [value for _, value in found] == pytest.approx([value for _, value in expected])
        assert [prediction[:8] for prediction, _ in found] == [prediction[:8] for prediction, _ in expected]
