"""Small cases with known answers, through the facade, SQL with Python and the DuckDB client without it."""

import math

import duckdb
import pytest
from clients import duckdb_cli

import knnsql
from knnsql import quoting

PATIENTS = """
    SELECT unnest(range(1, 11)) AS id, unnest([45, 41, 46, 48, 46, 48, 49, 41, 49, 43]) AS age,
        unnest([297, 172, 202, 193, 243, 256, 212, 289, 271, 315]) AS cholesterol,
        unnest(string_split('FVVVFVVVFF', '')) AS disease
"""
NEW_PATIENT = "SELECT 45 AS age, 225 AS cholesterol"
BIG = 1_800_000_000


def values(columns, *rows):
    return (
        f"FROM (VALUES {', '.join('(' + ', '.join(map(quoting.literal, row)) + ')' for row in rows)}) AS t({columns})"
    )


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "installed.duckdb"
    with duckdb.connect(path) as con:
        knnsql.install(con)
    return path


@pytest.fixture(params=["facade", "kernels", "client"])
def run(request, installed):
    """run(train, queries, method, columns, **options): fit on one SELECT and ask about another, as a list of tuples."""

    def through_facade(train, queries, method, columns, **options):
        db = request.getfixturevalue("db")
        model = db.fit(db.sql(train), **options)
        return getattr(model, method)(queries and db.sql(queries)).project(columns).fetchall()

    def through_sql(train, queries, method, columns, **options):
        sql = f"""
            WITH train AS ({train}), queries AS ({queries or train}),
                model AS (FROM {quoting.call("knn_fit", "train", **options)})
            SELECT {columns} FROM knn_{method}('model', {"'queries'" if queries else "NULL"})
        """
        if request.param == "client":
            return [tuple(row.values()) for row in duckdb_cli(installed, sql)]
        return request.getfixturevalue("compiled").con.sql(sql).fetchall()

    chosen = through_facade if request.param == "facade" else through_sql
    return lambda *arguments, **options: chosen(*arguments, **{"scale": "none", **options})


def refused(pattern):
    return pytest.raises((knnsql.KnnSqlError, duckdb.Error, RuntimeError), match=f"knnsql: .*{pattern}")


def test_textbook_example(run):
    ranked = run(
        PATIENTS,
        NEW_PATIENT,
        "neighbors",
        "neighbor_key, neighbor_distance",
        target="disease",
        k=10,
        scale="minmax",
    )
    assert [key for key, _ in ranked] == [5, 3, 6, 4, 1, 7, 9, 2, 8, 10]
    assert [distance for _, distance in ranked[:3]] == pytest.approx([0.1774, 0.2037, 0.4332], abs=5e-5)
    assert run(PATIENTS, NEW_PATIENT, "predict", "prediction, probability", target="disease", k=3, scale="minmax") == [
        ("V", pytest.approx(2 / 3))
    ]
    ranked = run(
        PATIENTS,
        NEW_PATIENT,
        "neighbors",
        "neighbor_key, round(neighbor_distance, 4)",
        target="disease",
        k=3,
        scale="zscore",
    )
    assert ranked == [(5, 0.4934), (3, 0.5745), (6, 1.1686)]


def test_a_column_that_counts_the_rows_is_refused(run):
    with refused('"patient" just counts the rows'):
        run(PATIENTS.replace("AS id", "AS patient"), NEW_PATIENT, "predict", "prediction", target="disease")


@pytest.mark.parametrize("step", [1, -1])
def test_a_tie_for_the_last_place_is_shared(run, step):
    train = values("x, y", *[(8, "a"), (12, "b"), (12, "b"), (30, "a")][::step])
    assert run(train, "SELECT 10 AS x", "predict", "prediction, probability", target="y", k=1) == [
        ("b", pytest.approx(2 / 3))
    ]


@pytest.mark.parametrize(("near", "far"), [("stay", "leave"), ("a", "z")])
def test_a_tied_vote_goes_to_the_nearest(run, near, far):
    assert run(values("x, y", (1, near), (4, far)), "SELECT 0 AS x", "predict", "prediction", target="y", k=2) == [
        (near,)
    ]


def test_large_values_do_not_cancel(run):
    train = values("x", (BIG + 3,), (BIG + 1,), (BIG + 7,))
    assert run(train, f"SELECT {BIG} AS x", "neighbors", "neighbor_key, neighbor_distance", k=3) == [
        (2, 1),
        (1, 3),
        (3, 7),
    ]


def test_large_values_do_not_cancel_among_many_rows(db):
    others = ", ".join(f"CASE WHEN i < 3 THEN 0 ELSE hash(i, {j}) % 1000 END AS x{j}" for j in range(19))
    db.sql(
        f"CREATE TABLE train AS SELECT coalesce({BIG} + [3, 1, 7][i + 1], hash(i) % {2 * BIG})::DOUBLE AS x,"
        f" {others} FROM range(100000) t(i)"
    )
    found = db.fit("train", k=3, scale="none").neighbors(db.sql(f"SELECT * REPLACE ({BIG} AS x) FROM train LIMIT 1"))
    assert found.project("neighbor_key, neighbor_distance").fetchall() == [(2, 1), (1, 3), (3, 7)]


def test_exact_matches_share_a_distance_vote(run):
    train = values("x, y", (4, 10.0), (4, 20.0), (5, 90.0))
    assert run(train, values("x", (4,), (6,)), "predict", "prediction", target="y", k=3) == [(15,), (52.5,)]


def test_a_row_is_never_its_own_neighbour(run):
    train = values("id, x", (1, 5), (2, 5), (3, 5), (4, 9))
    assert run(train, None, "neighbors", "key, neighbor_key", k=1) == [(1, 2), (2, 1), (3, 1), (4, 1)]


def test_k_above_the_row_count(run):
    train = values("x, y", (1, "a"), (2, "a"), (3, "b"))
    assert run(train, "SELECT 3 AS x", "predict", "prediction", target="y", k=3) == [("a",)]
    with refused("k is 4 but there are only 3"):
        run(train, "SELECT 3 AS x", "predict", "prediction", target="y", k=4)
    with refused("k is 3 but there are only 2 other"):
        run(train, None, "predict", "prediction", target="y", k=3)


def test_nulls_drop_no_query(run):
    train, queries = values("a, b, y", (1, 1, 10.0), (2, 3, 20.0)), values("a, b", (None, 3), (None, None))
    assert run(train, queries, "predict", "prediction", target="y", k=1) == [(20,), (None,)]


def test_weights_stand_outside_the_power(run):
    train, query = values("a, b", (1, 0), (0, 3)), "SELECT 0 AS a, 0 AS b"
    assert run(train, query, "neighbors", "neighbor_distance", k=2, feature_weights={"a": 4, "b": 1}) == [
        (2,),
        (3,),
    ]
    with refused("weight of \"a\" is '-4'"):
        run(train, query, "neighbors", "neighbor_distance", k=2, feature_weights={"a": -4})
    with refused('"aa"'):
        run(train, query, "neighbors", "neighbor_distance", k=2, feature_weights={"aa": 4})


def test_an_unseen_category_mismatches_everything(run):
    found = run(
        values("mode", ("bus",), ("car",), ("tram",)),
        "SELECT 'ferry' AS mode",
        "neighbors",
        "neighbor_distance",
        k=3,
    )
    assert found == [(pytest.approx(math.sqrt(2)),)] * 3


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("knn_minmax(45, 41, 49)", 0.5),
        ("knn_minmax(0.1, 0.1, 0.1)", 0),
        ("knn_minmax(NULL, 0, 1)", None),
        ("knn_minmax('nan'::DOUBLE, 0, 1)", None),
        ("knn_minmax(9223372036854775807, -9223372036854775807, 9223372036854775807)", 1),
        ("knn_minmax(0, -1.7e308, 1.7e308)", 0.5),
        ("knn_minmax(DATE '2020-01-02', DATE '2020-01-01', DATE '2020-01-05')", 0.25),
        ("knn_zscore(12, 10, 4)", 0.5),
        ("knn_zscore(12, 10, 0)", 0),
        ("knn_distance([0, 0], [3, 4])", 5),
        ("knn_distance([1, 0], [0, 0], weights := [4, 1])", 2),
        ("knn_distance([0, 0], [3, 4], metric := 'manhattan')", 7),
        ("knn_distance([0, 0], [3, 4], metric := 'minkowski', p := 3)", 91 ** (1 / 3)),
        ("knn_distance([0, 0], [3, 4], metric := 'chebyshev', weights := [2, 1])", 6),
        ("knn_distance([0, 4], [3, 4], metric := 'hamming')", 1),
        ("knn_distance([1, 0], [1, 1], metric := 'cosine')", 1 - math.sqrt(0.5)),
        ("knn_distance([0, 0], [1, 1], metric := 'cosine')", 1),
        ("knn_distance([1, NULL], [1, 1])", None),
    ],
)
def test_scalars(portable, call, expected):
    assert portable.sql(f"SELECT {call}").fetchall() == [(expected and pytest.approx(expected),)]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("knn_distance([1], [1, 2])", "one length"),
        ("knn_distance([1], [2], weights := [-1])", "weights"),
        ("knn_distance([1], [2], metric := 'taxi')", "taxi"),
        ("knn_distance([1], [2], metric := 'minkowski', p := 0)", "p is"),
        ("knn_distance(['inf'::DOUBLE], [2])", "infinity"),
        ("knn_minmax('inf'::DOUBLE, 0, 1)", "finite"),
    ],
)
def test_scalars_refuse(portable, call, cause):
    with refused(cause):
        portable.sql(f"SELECT {call}").fetchall()
