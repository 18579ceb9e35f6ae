"""Which columns become features, which types are read, and how a query's columns are converted."""

import numpy as np
import pytest
from knn_checks import refused

import knnsql
from knnsql.quoting import identifier

ROWS = "FROM range(20) AS t(i)"


def kinds(model):
    return {feature["name"]: feature["kind"] for feature in model.header["features"]}


def distance(db, trained, asked, **options):
    """From the value `asked` to the nearest of the list `trained`, both SQL."""
    model = db.fit(db.sql(f"SELECT unnest({trained}) AS x"), k=1, scale="none", **options)
    [(found,)] = model.neighbors(db.sql(f"SELECT {asked} AS x")).project("neighbor_distance").fetchall()
    return found


def test_identifiers_are_left_out_and_not_stored(db):
    model = db.fit(
        db.sql(f"""
        SELECT i AS id, 'mail' || i AS email, (1 << 60::BIGINT) + i AS customerId, uuid() AS token, i % 3 AS shop_id,
            i * i AS paid, 'r' || i % 4 AS region {ROWS}
    """)
    )
    assert kinds(model) == {
        "email": "identifier",
        "customerId": "identifier",
        "token": "identifier",
        "shop_id": "numeric",
        "paid": "numeric",
        "region": "nominal",
    }
    assert db.sql(f"SELECT numbers, categories FROM {model.name} WHERE key = 5").fetchall() == [([2, 25], ["r1"])]
    assert model.neighbors(db.sql("SELECT 2 AS shop_id, 25 AS paid, 'r1' AS region"), k=1).project(
        "neighbor_key"
    ).fetchall() == [(5,)]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "identifier") for name in ("order id", "CustomerID", "πελάτηςId", "idČlana", "客户ID", "id_مشتری")),
        *((name, "numeric") for name in ("paid", "MADRID", "idée", "idade", "ÁID")),
    ],
)
def test_names_of_identifiers_in_any_script(db, name, kind):
    assert kinds(db.fit(db.sql(f'SELECT i * i AS "{name}", i % 3 AS x {ROWS}')))[name] == kind


@pytest.mark.parametrize("key", ["i // 6", "'k' || i // 6", "NULL::INTEGER"])
@pytest.mark.parametrize("macro", ["knn_neighbors", "knn_explain"])
def test_repeated_keys_do_not_let_row_order_choose_neighbours(engine, key, macro):
    engine.execute("CREATE TABLE asked AS SELECT 0 AS x, 0 AS z")
    answers = []
    for direction in ("ASC", "DESC"):
        engine.execute(f"""
            CREATE OR REPLACE TABLE model AS WITH train AS (
                SELECT {key} AS id, i % 2 AS x, 1 - i % 2 AS z, 'c' || i % 3 AS y {ROWS} ORDER BY i {direction}
            ) FROM knn_fit('train', 'y', k := 3)""")
        answers.append(engine.sql(f"FROM {macro}('model', 'asked')").fetchall())
    assert answers[0] == answers[1]


def test_named_features_are_never_screened(db):
    data = db.sql(f"SELECT i AS id, i + 1 AS line, 'mail' || i AS email {ROWS}")
    assert kinds(db.fit(data, features=["LINE", "email", "id"])) == {
        "id": "numeric",
        "line": "numeric",
        "email": "nominal",
    }


def test_rows_without_a_target_are_counted_and_keep_the_others_positions(db):
    model = db.fit(db.sql("SELECT unnest([1, 2, 4, 8]) AS x, unnest([NULL, 1.5, 'nan'::DOUBLE, 2.5]) AS y"), "y", k=1)
    assert (model.header["rows"], model.header["unlabelled_rows"]) == (2, 2)
    assert model.predict().fetchall() == [(2, 2.5, 0), (4, 1.5, 0)]


@pytest.mark.parametrize(
    ("target", "task", "type_name"),
    [
        ("i % 2 = 0", None, "BOOLEAN"),
        ("(i % 4)::TINYINT", None, "TINYINT"),
        ("['b', 'a'][i % 2 + 1]::ENUM('b', 'a')", None, "ENUM('b', 'a')"),
        ("(i / 4)::DECIMAL(6, 2)", None, "DOUBLE"),
        ("i", "regress", "DOUBLE"),
        ("(i % 2)::FLOAT", "classify", "FLOAT"),
        ("DATE '2020-01-01' + (i % 2)::INTEGER", "classify", "DATE"),
    ],
)
def test_a_prediction_has_the_targets_type(db, target, task, type_name):
    predicted = (
        db.fit(db.sql(f"SELECT i * i AS x, {target} AS y {ROWS}"), "y", task=task).predict().project("prediction")
    )
    assert str(predicted.types[0]) == type_name
    assert None not in [value for (value,) in predicted.fetchall()]


NUMERIC_TYPES = (
    "TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT UHUGEINT BIGNUM FLOAT"
    " DOUBLE DECIMAL(9,2)"
)
TIMESTAMP_TYPES = "TIMESTAMP TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_NS TIMESTAMPTZ TIMESTAMPTZ_NS"
SCALARS = {
    **dict.fromkeys(NUMERIC_TYPES.split(), ("1", "9", "4", 3)),
    **dict.fromkeys(TIMESTAMP_TYPES.split(), ("2020-01-01", "2020-01-09", "2020-01-01 00:00:03", 3)),
    **dict.fromkeys(("TIME", "TIME_NS", "TIMETZ", "INTERVAL"), ("01:00:00", "09:00:00", "01:00:03", 3)),
    "DATE": ("2020-01-01", "2020-01-09", "2020-01-02", 86400),
    "BOOLEAN": ("true", "false", "false", 0),
    "ENUM('a', 'b', 'c')": ("a", "b", "c", 2**0.5),
    "UUID": (*(f"{n:032}" for n in (1, 2, 3)), 2**0.5),
    "FLOAT[2]": ("[0, 0]", "[9, 9]", "[3, 4]", 5),
    "INTEGER[]": ("[0, 0]", "[9, 9]", "[3, 4]", 5),
}


def test_every_supported_type(db):
    columns = [
        ", ".join(f"'{row[n]}'::{name} AS c{i}" for i, (name, row) in enumerate(SCALARS.items())) for n in range(3)
    ]
    train, query = (
        db.sql(f"SELECT {columns[0]} UNION ALL SELECT {columns[1]}"),
        db.sql(f"SELECT {columns[2]}"),
    )
    [(found,)] = (
        db.fit(train, k=1, scale="none", metric="manhattan").neighbors(query).project("neighbor_distance").fetchall()
    )
    assert found == 3 * 24 + 86400 + 3 * 2 + 2 * 7


@pytest.mark.parametrize(
    "value",
    [
        "'a'::BLOB",
        "{'a': 1}",
        "['a']",
        "MAP {1: 2}",
        "[[1]]",
        "'{}'::JSON",
        "'1'::BIT",
        "1::VARIANT",
        "[INTERVAL 1 DAY]",
    ],
)
def test_other_types_are_refused_by_name_but_pass_through(db, value):
    data = db.sql(f"SELECT i * i AS x, {value} AS odd {ROWS}")
    with refused('"odd" has the unsupported type'):
        db.fit(data)
    assert db.fit(data, exclude="odd").neighbors(data, k=1).project("odd").fetchall() == data.project("odd").fetchall()


@pytest.mark.parametrize(
    ("trained", "asked", "options", "expected"),
    [
        ("[1, 5]", "2.5", {}, 1.5),
        ("[1, 5]", "' 2.5'", {}, 1.5),
        ("[1, 5]", "'NA'", {}, None),
        ("[1, 5]", "false", {}, 1),
        ("[1, 5]", "4::VARIANT", {}, 1),
        ("[TIMESTAMPTZ '2020-01-01 00:00:00+00', '2021-01-01']", "'2020-01-01 05:00:02+05:00'", {}, 2),
        ("[0.1, 5]::FLOAT[]", "0.1::DOUBLE", {}, 0),
        ("[1, 5]", "1.0::DOUBLE", {"categorical": "x"}, 0),
        ("[0.1, 5]::FLOAT[]", "0.1::FLOAT::DOUBLE", {"categorical": "x"}, 0),
        ("[0.1, 5]::FLOAT[]", "0.1::FLOAT", {"categorical": "x"}, 0),
        ("[0.1, 5]::FLOAT[]", "'0.10'", {"categorical": "x"}, 0),
        ("[1.50, 5]", "'1.5'", {"categorical": "x"}, 0),
        ("[9007199254740993, 5]", "9007199254740992", {"categorical": "x"}, 2**0.5),
        ("[123456789012345678, 5]::DECIMAL(18, 0)[]", "123456789012345679", {"categorical": "x"}, 2**0.5),
        ("[123456789012345678, 5]::DECIMAL(18, 0)[]", "123456789012345678", {"categorical": "x"}, 0),
        ("[1.25, 1.75]", "1.4", {"categorical": "x"}, 2**0.5),
        ("['2020-01-01', 'unknown']", "DATE '2020-01-01'", {}, 0),
        ("['007', '012']", "7", {}, 0),
        ("flatten([['1', '2'] FOR i IN range(5)])", "3", {}, 2**0.5),
        ("['1 year', '2 years']", "'1 year'", {}, 0),
        ("['yes', 'no']", "true", {}, 0),
        ("['yes', 'no']", "'YES'", {}, 0),
        ("[true, false]", "'no'", {}, 0),
        ("[true, false]", "1", {}, 0),
        ("['a', 'b']::ENUM('a', 'b')[]", "'b'", {}, 0),
        ("[DATE '2020-01-01', DATE '2021-01-01']", "'2020-01-01 00:00:02'", {}, 2),
        ("[DATE '2020-01-01', DATE '2021-01-01']", "TIMESTAMP '2020-01-01'", {"categorical": "x"}, 0),
        ("[DATE '2020-01-01', DATE '2021-01-01']", "NULL::INTEGER", {}, None),
        ("[[0, 0], [2, 6], NULL]", "[1, 3]::FLOAT[2]", {}, 0),
        ("[[0, 0], [2, 6]]", "[NULL, 0]", {}, 1),
        ("[[0, 0], [2, 6]]", "['nan'::DOUBLE, 0]", {}, 1),
        ("[[0, 0], [2, 6]]", "NULL", {}, None),
    ],
)
def test_a_query_is_converted_to_the_training_type(db, trained, asked, options, expected):
    assert distance(db, trained, asked, **options) == (expected and pytest.approx(expected))


@pytest.mark.parametrize(
    ("trained", "asked", "cause"),
    [
        ("[1, 5]", "'tall'", "was INTEGER in training.*'tall'"),
        ("[1, 5]", "DATE '2020-01-01'", "DATE value"),
        ("[1, 5]", "'n'", "value 'n'"),
        ("[1, 5]", "[1]", r"INTEGER\[\] value"),
        ("[1, 5]", "'-inf'::DOUBLE", '"x" contains infinity'),
        ("[DATE '2020-01-01', DATE '2021-01-01']", "5", "was DATE in training"),
        ("[DATE '2020-01-01', DATE '2021-01-01']", "'infinity'::DATE", "infinity"),
        ("[true, false]", "'maybe'", "maybe"),
        ("['07', '007']", "7", "could be '007' or '07'"),
        ("[[0, 0], [2, 6]]", "[1, 2, 3]", "lists of 2 numbers in training"),
        ("[[0, 0], [2, 6]]", "3", "INTEGER value"),
        ("[[0, 0], [2]]", "[1, 2]", "lists of 1 and of 2"),
        ("[1, 'inf'::DOUBLE]", "1", '"x" contains infinity'),
        ("['1.5 km', '2.25 km', '3 km', '4.5 km']", "'3 km'", "nearly all of it is numbers"),
        ("['−1.5', '(3)', '۱۰', '4']", "'3'", "nearly all of it is numbers"),
        ("['1,5', '2,5', '3', '4', '?']", "'3'", "nearly all of it is numbers"),
    ],
)
def test_what_cannot_be_converted_is_refused(db, trained, asked, cause):
    with refused(cause):
        distance(db, trained, asked)


@pytest.mark.parametrize("codes", [15, 16, 2047, 2048, 3000])
def test_numbers_find_their_zero_padded_codes_among_many(db, codes):
    padded = f"SELECT 3 * i AS id, printf('%06d', 3 * i) AS zip FROM range({codes}) AS t(i)"
    model = db.fit(db.sql(padded), features="zip", k=1)
    asked = db.sql(f"SELECT unnest(range(0, 3 * {codes}, 3) || [1, -1, 999999]) AS zip")
    found = model.neighbors(asked, max_distance=0).select("neighbor_key").fetchall()
    assert [key for (key,) in found] == [*range(0, 3 * codes, 3), None, None, None]


@pytest.mark.parametrize("types", [("TIMESTAMPTZ", "TIMESTAMP"), ("TIMESTAMP", "TIMESTAMPTZ")])
def test_zoned_and_plain_times_meet_in_the_connections_zone(db, types):
    db.sql("SET timezone = 'America/Sao_Paulo'")
    assert distance(db, f"['2020-01-01', '2021-01-01']::{types[0]}[]", f"{types[1]} '2020-01-01 00:00:02'") == 2


def test_columns_with_our_prefix_shift_no_other(db):
    data = db.sql("SELECT 77 AS _knn_score, unnest([1, 5]) AS x")
    assert db.fit(data, k=1, scale="none").neighbors(data).project("neighbor_key").fetchall() == [(1,), (2,)]


@pytest.mark.parametrize("labels", [["false", "true"], [False, True], [0, 1], ["0", "1"]])
def test_probabilities_are_keyed_by_the_classes(db, labels):
    data = db.sql(f"SELECT unnest([1, 5]) AS x, unnest({labels}) AS y")
    [(found,), _] = db.fit(data, "y", k=1).predict(data).project("probabilities").fetchall()
    assert list(found.items()) == list(zip(labels, [1, 0], strict=True))


def test_embeddings_mix_with_other_features(engine):
    engine.execute("""
        CREATE TABLE train AS
            FROM (VALUES ([0, 0], 0, [1], 'a'), ([3, 4], 2, NULL, 'b'), (NULL, 1, [3], 'a')) AS t(e, x, f, c);
        CREATE TABLE model AS FROM knn_fit('train', k := 3, feature_weights := {'e': 4});
        CREATE TABLE asked AS SELECT 'a' AS c, [1] AS f, 0 AS x, [0, 0] AS e
    """).fetchall()
    found = engine.sql("SELECT neighbor_distance ** 2 FROM knn_neighbors('model', 'asked')").fetchall()
    assert np.ravel(found) == pytest.approx([0, 4 * 6.25 + 0.25 + 4, 4 * 25 + 1 + 1 + 2])


@pytest.mark.parametrize("scale", ["minmax", "zscore", "rank"])
@pytest.mark.parametrize("unit", ["1.7e308", "1e-300", "9223372036854775807"])
def test_values_near_the_ends_of_their_types(engine, scale, unit):
    engine.execute(
        f"CREATE TABLE train AS SELECT unnest([-{unit}, 0, {unit}, {unit}, NULL]) AS x, unnest(['a', 'b',"
        " 'c', 'c', 'd']) AS y"
    ).fetchall()
    found = engine.sql(
        f"WITH m AS (FROM knn_fit('train', 'y', k := 1, scale := '{scale}')) SELECT prediction"
        " FROM knn_predict('m', 'train')"
    )
    assert found.fetchall() == [("a",), ("b",), ("c",), ("c",), (None,)]


def test_constant_features_add_nothing(engine):
    engine.execute(
        "CREATE TABLE train AS SELECT 0.1 AS x, 'a' AS c, NULL AS nothing, unnest(['p', 'q', 'q']) AS y"
    ).fetchall()
    found = engine.sql("""
        WITH m AS (FROM knn_fit('train', 'y', k := 1)), asked AS (SELECT 9 AS x, 'z' AS c, 'text' AS nothing)
        SELECT prediction, probability FROM knn_predict('m', 'asked')
    """)
    assert found.fetchall() == [("q", pytest.approx(2 / 3))]


ODD_NAMES = [
    "k",
    "model",
    "data",
    "target",
    "key",
    "features",
    "prefix",
    "input",
    "numbers",
    "header",
    "row_id",
    "voters",
    "own",
    "c",
    "p",
    "a b",
    "a.b",
    "o'hare",
    'say "hi"',
    "سن",
    "região",
    "x; DROP TABLE t --",
    "{}",
    "\\1",
    "%s",
    "*",
    "_under",
    "select",
    "line\nbreak",
]


@pytest.mark.parametrize("seed", range(4))
def test_names_change_nothing(con, seed):
    rng = np.random.default_rng(seed)
    table, model, target, key, *features = rng.permutation(ODD_NAMES).tolist()
    formulas = [
        rng.choice([f"hash(i, {n}) % 9", f"'v''' || hash(i, {n}) % 3", f"hash(i, {n}) % 2 = 0", f"[i % 3, {n}]"])
        for n in range(len(features))
    ]

    def answers(table, model, target, key, features, prefix):
        columns = ", ".join(
            f"{formula} AS {identifier(name)}" for formula, name in zip(formulas, features, strict=True)
        )
        con.execute(
            f"CREATE TABLE {identifier(table)} AS"
            f" SELECT i * 2 AS {identifier(key)}, i / 3 AS {identifier(target)}, {columns} {ROWS}"
        ).fetchall()
        fit = knnsql.quoting.call(
            "knn_fit", identifier(table), target=target.upper(), key=key, feature_weights={features[0]: 3}
        )
        con.execute(f"CREATE TABLE {identifier(model)} AS FROM {fit}").fetchall()
        found = con.sql(
            f"FROM {knnsql.quoting.call('knn_predict', identifier(model), identifier(table), prefix=prefix)}"
        )
        assert found.columns == [key, target, *features, f"{prefix}prediction", f"{prefix}spread"]
        return [row[-2:] for row in found.fetchall()]

    plain = answers("t0", "m0", "y", "name", [f"f{n}" for n in range(len(features))], "")
    np.testing.assert_allclose(answers(table, model, target, key, features, features[0]), plain)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "z"}, 'target names "z"'),
        ({"key": "z"}, 'key names "z"'),
        ({"features": ["z"]}, 'features names "z"'),
        ({"exclude": "z"}, 'exclude names "z"'),
        ({"categorical": ["x", "z"]}, 'categorical names "z"'),
        ({"match_on": "z"}, 'match_on names "z"'),
        ({"target": "y", "features": ["x", "y"]}, "cannot also be in features"),
        ({"target": "y", "exclude": "x"}, "no column is left"),
        ({"target": "x"}, "could be classes or amounts"),
        ({"target": "y", "task": "regress"}, "needs numbers"),
        ({"target": "x", "task": "regress", "balanced": True}, "need classes"),
        ({"k": 0}, "k is '0'"),
        ({"k": 2.5}, "k is '2.5'"),
        ({"k": "many"}, "k is 'many'"),
        ({"metric": "minkowski", "p": 0.5}, "p is '0.5'"),
        ({"metric": "cosine", "p": 3}, "p is '3'"),
        ({"metric": "taxi"}, "metric is 'taxi'"),
        ({"scale": "big"}, "scale is 'big'"),
        ({"vote": "loud"}, "vote is 'loud'"),
        ({"feature_weights": "magic"}, "feature_weights is 'magic'"),
        ({"feature_weights": {"x": 0, "y": 0}}, "every weight"),
        ({"feature_weights": {"x": float("inf")}}, "weight of"),
        ({"feature_weights": {"x": 2}, "metric": "mahalanobis"}, "takes no feature_weights"),
        ({"feature_weights": "knnba"}, "needs a target"),
        ({"metrik": "cosine"}, "did you mean metric"),
    ],
)
def test_bad_options_are_named_and_leave_nothing_behind(db, options, cause):
    with pytest.raises(knnsql.KnnSqlError, match=cause):
        db.fit(db.sql(f"SELECT i * i AS x, 'c' || i % 2 AS y {ROWS}"), **options)
    assert db.sql("FROM duckdb_tables()").fetchall() == []


@pytest.mark.parametrize(("where", "cause"), [("false", "the data is empty"), ("y IS NULL", "NULL in all 10")])
def test_no_training_rows(db, where, cause):
    with refused(cause):
        db.fit(db.sql(f"SELECT i * i AS x, CASE WHEN i % 2 = 0 THEN 'a' END AS y {ROWS} WHERE {where}"), "y")


def test_asking_wrongly(db):
    data = db.sql(f"SELECT i * i AS x, 'c' || i % 2 AS y {ROWS}")
    model = db.fit(data, "y")
    for ask, cause in [
        (lambda: model.predict(data.project("y")), 'no column "x"'),
        (lambda: model.predict(data.project("x, 1 AS Prediction")), 'already has a column "Prediction"'),
        (lambda: model.predict(data.project("x, 2 AS a_prediction").filter("x % 4 = 2"), prefix="A_"), "a_pr"),
        (lambda: model.neighbors(k=21), "k is 21"),
        (lambda: model.neighbors(max_distance=-1), "max_distance is '-1'"),
        (lambda: db.fit(data).predict(data), "no target"),
    ]:
        with refused(cause):
            ask().fetchall()


@pytest.mark.parametrize("scale", ["minmax", "zscore", "rank"])
@pytest.mark.parametrize("columns", ["a, b", "a, e, c", "e"])
def test_floats_are_stored_as_floats_and_answer_as_doubles_do(db, columns, scale):
    db.sql(f"""
        CREATE TABLE floats AS SELECT
            CASE i WHEN 3 THEN NULL WHEN 4 THEN 'nan' ELSE sin(i) END::FLOAT AS a, (1 / (i + 3))::FLOAT AS b,
            CASE WHEN i <> 5 THEN [cos(i), if(i = 6, 'nan', i / 7)] END::FLOAT[2] AS e, 'c' || i % 2 AS c {ROWS}
    """)
    db.sql("CREATE TABLE doubles AS SELECT a::DOUBLE AS a, b::DOUBLE AS b, e::DOUBLE[] AS e, c FROM floats")
    narrow, wide = (db.fit(name, features=columns.split(", "), scale=scale) for name in ("floats", "doubles"))
    assert narrow.neighbors().fetchall() == wide.neighbors().fetchall()
    assert db.sql(f"SELECT DISTINCT typeof(numbers) FROM {narrow.name}").fetchall() == [("FLOAT[]",)]
