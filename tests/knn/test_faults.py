"""Threads, transactions, Ctrl-C, malformed calls and large shapes."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

import knnsql
from knnsql.udfs.nearest import memo, small, training

POINTS = (
    "SELECT i AS id, hash(i, {seed}) % 1000 AS a, hash(i, {seed}, 1) % 1000 AS b, 'c' || hash(i,"
    " 2) % 3 AS y FROM range({rows}) AS t(i)"
)


def points(rows, seed=0):
    return POINTS.format(rows=rows, seed=seed)


def python(script, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    )


def test_rows_come_out_in_input_order_across_threads(compiled):
    compiled.sql("SET threads = 4")
    compiled.sql(f"CREATE TABLE asked AS {points(300_000)}")
    found = compiled.fit(compiled.sql(points(500)), "y").predict("asked").fetchnumpy()["id"]
    assert found.tolist() == list(range(300_000))


def test_threads_on_their_own_cursors_and_databases(compiled):
    def answers(seed, con):
        db = knnsql.connect(con)
        return [db.fit(db.sql(points(3000, seed + n)), "y").predict().fetchall() for n in range(2)]

    expected = [answers(seed, compiled.con) for seed in range(4)]
    connections = [compiled.con.cursor(), compiled.con.cursor(), duckdb.connect(), duckdb.connect()]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, range(4), connections)) == expected


def test_one_query_may_use_more_models_than_are_remembered(compiled):
    models = [compiled.fit(compiled.sql(points(50, seed)), "y") for seed in range(6)]
    together = compiled.sql(" UNION ALL ".join(f"FROM knn_predict('{model.name}')" for model in models))
    assert together.fetchall() == [row for model in models for row in model.predict().fetchall()]


def test_a_long_lived_connection_does_not_grow_and_a_closed_one_leaves_nothing():
    memo.forget()
    db = knnsql.connect()
    for seed in range(7):
        db.fit(db.sql(points(50, seed)), "y").predict().fetchall()
    assert db.sql("SELECT count(*) FROM duckdb_tables()").fetchall() == [(0,)]
    assert (len(memo._searches), len(memo._indexes)) == (1, memo._MOST_INDEXES)
    db.close()
    assert (len(memo._searches), len(memo._indexes)) == (0, 0)


def test_the_users_transaction_and_settings_are_left_alone(db):
    settings = db.sql("FROM duckdb_settings()").fetchall()
    db.con.begin()
    db.sql(f"CREATE TABLE uncommitted AS {points(50)}")
    for mistake in ({"target": "typo"}, {"exclude": "typo"}, {"k": 0}):
        with pytest.raises(knnsql.KnnSqlError):
            db.fit("uncommitted", **mistake)
    model = db.fit("uncommitted", "y")
    model.save("saved")
    assert len(model.predict().fetchall()) == 50
    db.con.rollback()
    assert db.sql("FROM duckdb_tables()").fetchall() == []
    assert db.sql("FROM duckdb_settings()").fetchall() == settings


def test_a_read_only_file(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        con.sql(f"CREATE TABLE t AS {points(50)}")
    with knnsql.connect(tmp_path / "shop.duckdb", read_only=True) as db:
        model = db.fit("t", "y")
        assert len(model.predict("t").fetchall()) == 50
        with pytest.raises(knnsql.KnnSqlError, match="read-only"):
            model.save("m")


@pytest.mark.parametrize(
    "setting",
    [
        "arrow_large_buffer_size = true",
        "arrow_output_list_view = true",
        "produce_arrow_string_view = true",
        "default_order = 'desc'",
        "default_null_order = 'nulls_first'",
        "integer_division = true",
        "default_collation = 'nocase'",
        "ieee_floating_point_ops = false",
    ],
)
def test_the_connections_settings_change_no_answer(engine, setting):
    engine.execute(f"CREATE TABLE t AS SELECT *, ['x', 'X', NULL][id % 3 + 1] AS c FROM ({points(60)})").fetchall()
    ask = (
        "WITH m AS (FROM knn_fit('t', 'y', scale := 'rank')) SELECT prediction, probability FROM knn_predict('m', 't')"
    )
    expected = engine.sql(ask).fetchall()
    engine.execute(f"SET arrow_output_version = '1.4'; SET {setting}").fetchall()
    assert engine.sql(ask).fetchall() == expected


SPACE = {
    "p": 2,
    "cosine": False,
    "partial": False,
    "tolerance": 0,
    "rows": 2,
    "number_count": 1,
    "category_count": 1,
    "slots": [1],
    "fills": [0],
    "origins": [0],
    "radii": [1],
    "weights": [1],
    "level_slots": [1],
    "costs": [2],
    "group_slots": [],
}
REQUEST = {
    "connection": "test",
    "query": 1,
    "derivation": 0,
    "space": SPACE,
    "k": 1,
    "mode": "voters",
    "threads": 1,
    "memory": 10**9,
    "folder": "",
}


def begin(con, **changes):
    memo.forget()
    return con.sql("SELECT _knn_begin_search(?).handle", params=[json.dumps(REQUEST | changes)]).fetchall()[0][0]


@pytest.mark.parametrize(
    "changes",
    [{"k": 3}, {"k": None}, {"mode": "x"}, {"space": None}]
    + [
        {"space": SPACE | change}
        for change in (
            {"slots": [2]},
            {"slots": [0]},
            {"radii": []},
            {"costs": [2, 2]},
            {"group_slots": [9]},
            {"rows": 10**15},
            {"p": "x"},
        )
    ],
)
def test_a_malformed_search_is_refused(compiled, changes):
    with pytest.raises(duckdb.Error, match="knnsql: the model is damaged"):
        begin(compiled.con, **changes)


@pytest.mark.parametrize(
    ("rows", "query"),
    [
        (1, "0, [1], ['a']"),
        (3, "0, [1], ['a']"),
        (2, "0, [1, 2], ['a']"),
        (2, "0, [1], []"),
        (2, "0, [1], NULL"),
        (2, "0, ['inf'::DOUBLE], ['a']"),
    ],
)
def test_malformed_rows_are_refused(compiled, rows, query):
    handle = begin(compiled.con)
    with pytest.raises(duckdb.Error, match=r"knnsql: .*does not fit"):
        compiled.sql(f"SELECT _knn_load_rows(({handle}, i + 1, 0, [i], ['a'])) FROM range({rows}) AS t(i)").fetchall()
        compiled.sql(f"SELECT _knn_find_voters({handle}, {query})").fetchall()


@pytest.mark.parametrize(
    "call",
    [
        "_knn_begin_search(NULL)",
        "_knn_identify_rows(-1, NULL)",
        "_knn_load_rows(NULL)",
        "_knn_find_voters(-1, 0, [1], [])",
        "_knn_find_voters(NULL, NULL, NULL, NULL)",
        "_knn_moments(NULL)",
        "_knn_moments([2])",
        "_knn_whitening([1, 2], 2, [1])",
        "_knn_whitening([NULL, 0, 0], 2, [1])",
    ],
)
def test_malformed_calls_are_refused(db, call):
    with pytest.raises(duckdb.Error, match="knnsql: "):
        db.sql(f"SELECT {call}").fetchall()


def test_a_small_job_imports_neither_numba_nor_pandas():
    job = python(f"""
        import sys, knnsql
        db = knnsql.connect()
        db.sql("CREATE TABLE t AS {points(300)}")
        print(len(db.fit("t", "y").predict("t").fetchall()), "numba" in sys.modules, "pandas" in sys.modules)
    """)
    assert job.communicate()[0].split() == ["300", "False", "False"]


@pytest.mark.parametrize(("values", "is_small"), [(1500, True), (2, False)])
def test_a_small_job_with_large_ties_runs_compiled(db, monkeypatch, values, is_small):
    answered_in_sql, find = [], small.find
    monkeypatch.setattr(training, "kernels_are_imported", lambda: False)
    monkeypatch.setattr(small, "find", lambda *arguments: answered_in_sql.append(True) or find(*arguments))
    model = db.fit(db.sql(f"SELECT range % {values} / 2 AS x, range / 3 AS y FROM range(1500)"), "y")
    assert len(model.predict().fetchall()) == 1500
    assert bool(answered_in_sql) == is_small


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("fetch", ["fetchall", "to_arrow_table"])
def test_ctrl_c_stops_a_search_that_would_take_hours(fetch):
    job = python(f"""
        import knnsql
        db = knnsql.connect()
        rows = "SELECT list_transform(range(40), lambda j: hash(i, j) % 1000) AS e, i % 2 AS y FROM range({{}}) AS t(i)"
        model = db.fit(db.sql(rows.format(100_000)), "y", metric="manhattan")
        model.predict(db.sql(rows.format(100))).fetchall()
        endless = model.predict(db.sql(rows.format(10**9))).aggregate("sum(probability)")
        try:
            print("started", flush=True)
            endless.{fetch}()
        except KeyboardInterrupt:
            print("interrupted", len(model.predict(db.sql(rows.format(3))).fetchall()))
    """)
    try:
        assert job.stdout.readline() == "started\n"
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(0.7)
        job.send_signal(signal.SIGINT)
        assert job.communicate(timeout=60)[0] == "interrupted 3\n"
    finally:
        job.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_between_two_batches_is_seen_by_the_next():
    job = python("""
        import signal
        from concurrent.futures import ThreadPoolExecutor
        from knnsql.kernels import interrupts
        interrupts._LINGER_SECONDS = 600

        def batch(ctrl_c):
            with ctrl_c.watched() as check:
                check()

        running, later = interrupts.CtrlC(), interrupts.CtrlC()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(batch, running).result()
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                print([pool.submit(batch, ctrl_c).exception() for ctrl_c in (running, later)])
    """)
    assert job.communicate()[0] == "[KeyboardInterrupt(), None]\n"


def test_the_kernels_compile_for_a_generic_cpu_and_are_cached(tmp_path):
    job = python(
        f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        import numpy as np, knnsql, knnsql.kernels.search.index, knn_checks
        from knnsql.kernels.search import lanes
        rng = np.random.default_rng(0)
        tables = (knn_checks.tied_table(rng, rows, 30, 0, 0, 1000) for rows in (4000, 20))
        knn_checks.check_neighbors(knnsql.connect().con, *tables, 5)
        print(lanes.WIDTH)
        """,
        NUMBA_CPU_NAME="generic",
        NUMBA_CACHE_DIR=str(tmp_path),
    )
    assert job.communicate()[0].split()[-1] == "16"
    assert list(tmp_path.rglob("scan._scan*.nbc"))


def test_a_training_set_past_the_memory_limit_is_searched_in_shards(db, tmp_path):
    db.sql(f"SET temp_directory = '{tmp_path}'")
    model = db.fit(db.sql(points(600_000)), "y", k=9)
    expected = model.predict(db.sql(points(200, 1))).fetchall()
    memo.forget()
    db.sql("SET memory_limit = '64MB'")
    assert model.predict(db.sql(points(200, 1))).fetchall() == expected
    [(_, training)] = memo._indexes.values()
    assert len(training.index()._shards) > 1


@pytest.mark.parametrize(
    ("columns", "rows", "options"),
    [
        (", ".join(f"hash(i, {j}) % 9 AS x{j}" for j in range(2000)) + ", i % 2 AS y", 20, {"k": 1}),
        ("'v' || i // 2 AS x, i // 2 % 2 AS y", 200_000, {"k": 2}),
        ("i // 2 AS x, i // 2 AS y", 2000, {"k": 2, "task": "classify"}),
        ("i // 1000 AS x, i // 1000 AS y", 3000, {"k": 1000}),
        ("0 AS x, i // 2 AS shop, i // 2 % 2 AS y", 200_000, {"match_on": "shop"}),
    ],
    ids=["2,000 columns", "100,000 categories", "1,000 classes", "k of 1,000", "100,000 groups"],
)
def test_large_shapes(compiled, columns, rows, options):
    compiled.sql(f"CREATE TABLE t AS SELECT {columns} FROM range({rows}) AS t(i)")
    model = compiled.fit("t", "y", **options)
    found = model.predict(compiled.sql("FROM t LIMIT 20"))
    assert found.project("prediction = y, probability").fetchall() == [(True, 1)] * 20


def test_no_query_rows(engine):
    found = engine.sql(
        f"WITH t AS ({points(20)}), m AS (FROM knn_fit('t', 'y')), none AS (FROM t LIMIT 0)"
        " FROM knn_predict('m', 'none')"
    )
    assert (found.columns[-3:], found.fetchall()) == (["prediction", "probability", "probabilities"], [])


def test_max_distance_is_inclusive_and_loses_no_row(engine):
    found = engine.sql("""
        WITH t AS (SELECT unnest([0.1, 0.4, 0.9]) AS x), m AS (FROM knn_fit('t', k := 3, scale := 'none')),
            q AS (SELECT unnest([0.1, 5]) AS x)
        SELECT neighbor_rank, neighbor_key FROM knn_neighbors('m', 'q', max_distance := 0.3)
    """)
    assert found.fetchall() == [(1, 1), (2, 2), (None, None)]


@pytest.mark.parametrize("keys", [["b", "a", "c"], [2**62 + 2, 2**62 + 1, 2**62 + 3]])
def test_ties_go_to_the_smaller_key_of_any_type(engine, keys):
    found = engine.sql(
        f"WITH t AS (SELECT unnest({keys}) AS id, 1 AS x), m AS (FROM knn_fit('t', k := 1))"
        " SELECT key, neighbor_key FROM knn_neighbors('m')"
    )
    assert found.fetchall() == [(keys[0], keys[1]), (keys[1], keys[0]), (keys[2], keys[1])]
