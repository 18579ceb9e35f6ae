"""Scoring on a cluster gives one machine's rows, in one machine's order."""

import json
from pathlib import Path

import pytest

from knnsql import KnnSqlError, distributed
from knnsql.distributed.dataset import Dataset
from knnsql.quoting import literal
from knnsql.session import Session

ROWS = """
    SELECT i AS id, (hash(i, 1) % 1000) / 10 AS x, (hash(i, 2) % 50)::INTEGER AS y,
        'c' || hash(i, 3) % 3 AS colour
    FROM range({}, {}) AS t(i)"""


def write(db, file, start, stop, columns="*"):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    rows = f"SELECT {columns} FROM ({ROWS.format(start, stop)})"
    db.con.execute(f"COPY ({rows}) TO {literal(file)} (FORMAT parquet, ROW_GROUP_SIZE 2048)")


@pytest.fixture
def model(db):
    labelled = f"SELECT *, if(x + y > 70, 'high', 'low') AS label FROM ({ROWS.format(-60, 0)})"
    return db.fit(db.sql(labelled), target="label")


def assert_scored(db, output, expected):
    found = db.con.read_parquet(f"{output}/*.parquet", hive_partitioning=False)
    assert (found.columns, found.types) == (expected.columns, expected.types)
    assert found.fetchall() == expected.fetchall()


def names():
    return sorted(path.name for path in Path().iterdir())


def contents(folder):
    return {str(file): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_large_files_are_split_and_the_rows_are_one_machines(client, db, model):
    write(db, "in/a.parquet", 0, 9000)
    write(db, "in/b.parquet", 9000, 9000)
    write(db, "in/c.parquet", 9000, 9010)
    assert distributed.predict(client, model, "in/*.parquet", "out") == 9010
    assert_scored(db, "out", model.predict("in/*.parquet"))
    assert len(list(Path("out").glob("*.parquet"))) >= 5
    assert json.loads(Path("out/_SUCCESS").read_text())["rows"] == 9010
    assert names() == ["in", "out"]


@pytest.mark.parametrize("size", [0, 1, 2048, 5000, 10**9])
def test_pieces_hold_every_row_once(db, size):
    for number, (start, stop) in enumerate([(0, 3), (3, 7000), (7000, 7000), (7000, 7001), (7001, 12000)]):
        write(db, f"in/{number}.parquet", start, stop)
    pieces = Dataset(Session(db.con), "in", None).by_rows(size)
    assert [[row[0] for row in db.sql(piece.query).fetchall()] for piece in pieces] == [list(p.rows) for p in pieces]
    assert [row for piece in pieces for row in piece.rows] == list(range(12000))


def test_each_worker_loads_the_model_once(client, db, model):
    write(db, "a.parquet", 0, 16384)
    before = len(client.get_events("knnsql"))
    distributed.predict(client, model, "a.parquet", "out")
    assert len(list(Path("out").glob("*.parquet"))) == 8
    assert sorted(event["worker"] for _, event in client.get_events("knnsql")[before:]) == sorted(client.nthreads())


def test_a_saved_regression_model_and_a_prefix(client, db):
    write(db, "a.parquet", 0, 50)
    db.fit("a.parquet", target="x").save("model.parquet")
    distributed.predict(client, "model.parquet", Path("a.parquet"), Path("out"), prefix="knn_")
    assert_scored(db, "out", db.load("model.parquet").predict("a.parquet", prefix="knn_"))


def test_files_that_differ_in_column_order_case_and_type(client, db, model):
    write(db, "in/a.parquet", 0, 50)
    write(db, "in/b.parquet", 50, 100, 'colour, y + 0.5::DOUBLE AS "Y", x, id')
    distributed.predict(client, model, "in", "out")
    assert_scored(db, "out", model.predict("in"))


def test_a_column_that_one_file_lacks(client, db, model):
    write(db, "in/a.parquet", 0, 50)
    write(db, "in/b.parquet", 50, 100, "id, x, y")
    with pytest.raises(KnnSqlError, match=r'b\.parquet\' has no column "colour"'):
        distributed.predict(client, model, "in", "out")
    distributed.predict(client, model, "in", "out", read={"union_by_name": True})
    assert_scored(db, "out", model.predict("in", read={"union_by_name": True}))


@pytest.mark.parametrize("read", [None, {"hive_types": {"y": "DOUBLE"}}])
def test_hive_partitions_have_the_types_of_the_whole(client, db, model, read):
    for number, parts in enumerate(["y=7/shop=1.50", "y=40/shop=a%20b", "y=NULL/shop=007"]):
        write(db, f"in/{parts}/a.parquet", 20 * number, 20 * number + 20, "id, x, colour")
    distributed.predict(client, model, "in", "out", read=read)
    assert_scored(db, "out", model.predict("in", read=read))


def test_folders_that_only_look_like_partitions(client, db, model):
    write(db, "in/x=1/a.parquet", 0, 20)
    write(db, "in/b.parquet", 20, 40)
    distributed.predict(client, model, "in", "out")
    assert_scored(db, "out", model.predict("in"))


def test_odd_paths_and_columns(client, db, model):
    columns = '*, [id] AS "it\'s ""odd""", {\'a b\': uuid()} AS nested, 7 AS file_row_number'
    write(db, "o'dd [1]/é *?.parquet", 0, 4100, columns)
    write(db, "o'dd 1/é xx.parquet", 0, 5, columns)
    distributed.predict(client, model, "o'dd [1]", "k=v it's [out]")
    Path("k=v it's [out]").rename("out")
    assert_scored(db, "out", model.predict("o'dd [1]"))


def test_no_rows_still_give_the_columns(client, db, model):
    write(db, "a.parquet", 0, 0)
    assert distributed.predict(client, model, "a.parquet", "out") == 0
    assert_scored(db, "out", model.predict("a.parquet"))


def test_a_killed_worker_loses_and_doubles_no_row(client, db, model, crash_after):
    write(db, "a.parquet", 0, 10000)
    crash_after("score")
    distributed.predict(client, model, "a.parquet", "out")
    assert_scored(db, "out", model.predict("a.parquet"))
    assert names() == ["a.parquet", "out"]


@pytest.mark.parametrize("damage", [slice(-200, None), slice(-200, -8), slice(4, 60)], ids=["end", "footer", "page"])
def test_a_corrupt_file_is_named_and_the_earlier_output_stays(client, db, model, damage):
    for name in "abc":
        write(db, f"in/{name}.parquet", 0, 30)
    write(db, "in/large.parquet", 0, 1000)  # so that the small ones share a task
    distributed.predict(client, model, "in/a.parquet", "out")
    earlier = contents("out")
    content = bytearray(Path("in/b.parquet").read_bytes())
    content[damage] = b"\xff" * len(content[damage])
    Path("in/b.parquet").write_bytes(content)
    with pytest.raises(KnnSqlError, match=r"cannot read '.*in/b\.parquet'"):
        distributed.predict(client, model, "in", "out", overwrite=True)
    assert contents("out") == earlier
    assert names() == ["in", "out"]


def test_a_refusal_on_a_worker_leaves_no_output(client, db, model):
    write(db, "a.parquet", 0, 5000, "* REPLACE (if(id = 4999, 'inf'::DOUBLE, x) AS x)")
    with pytest.raises(KnnSqlError, match=r'^knnsql: .*"x".*[Ii]nf'):
        distributed.predict(client, model, "a.parquet", "out")
    assert names() == ["a.parquet"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("none/*.parquet", "matches no file"),
        ("a.csv", "a cluster reads Parquet"),
        (3, "type int"),
        ("a.parquet", '"y"'),
    ],
)
def test_bad_data_is_refused(client, db, model, data, message):
    write(db, "a.parquet", 0, 5, "id, x, colour")
    Path("a.csv").write_text("x,y,colour\n1,2,c0\n")
    with pytest.raises(KnnSqlError, match=message):
        distributed.predict(client, model, data, "out")
    assert not Path("out").exists()


def test_overwriting_replaces_an_earlier_output_whole(client, db, model):
    write(db, "many.parquet", 0, 5000)
    write(db, "few.parquet", 0, 5)
    distributed.predict(client, model, "many.parquet", "out")
    with pytest.raises(KnnSqlError, match=r"'out' exists.*overwrite=True"):
        distributed.predict(client, model, "few.parquet", "out")
    with pytest.raises(KnnSqlError, match="holds the input"):
        distributed.predict(client, model, "out", "out", prefix="again_", overwrite=True)
    distributed.predict(client, model, "few.parquet", "out", overwrite=True)
    assert_scored(db, "out", model.predict("few.parquet"))
