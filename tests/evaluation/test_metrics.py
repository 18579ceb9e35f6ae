"""knn_evaluate and knn_confusion, against scikit-learn's metrics on the oracle's predictions."""

from collections import Counter

import duckdb
import numpy as np
import oracle
import pytest
from clients import duckdb_cli
from labelled import FEATURES, mixed, shuffled, store
from sklearn import metrics

import knnsql

LINE = "SELECT * FROM (VALUES (1.0, 'a'), (2.0, 'a'), (3.0, 'a'), (8.0, 'b'), (9.0, 'b')) AS v(x, y)"


def scores(con, arguments):
    return dict(con.sql(f"FROM knn_evaluate({arguments})").fetchall())


def fit(con, training, options="k := 1"):
    con.execute(f"CREATE TABLE train AS {training}")
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', target := 'y', {options})")


def expected_class_metrics(train, test, **options):
    labels, truth = train["y"].to_numpy(str), (train if test is None else test)["y"].to_numpy(str)
    rows = oracle.eligible_distances(train, test, FEATURES)
    predicted, chances = zip(*(oracle.classify(row, labels, 5, **options) for row in rows), strict=True)
    classes = sorted(set(labels))
    matrix = np.array([[chance[c] for c in classes] for chance in chances]).round(12)
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "baseline_accuracy": np.mean(truth == train["y"].mode()[0]),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "brier": metrics.brier_score_loss(truth, matrix, scale_by_half=False),
    }
    if len(classes) == 2:
        rare = train["y"].value_counts().idxmin()
        expected["precision"] = metrics.precision_score(truth, predicted, pos_label=rare)
        expected["recall"] = metrics.recall_score(truth, predicted, pos_label=rare)
        expected["roc_auc"] = metrics.roc_auc_score(truth == rare, matrix[:, classes.index(rare)])
    return expected, Counter(zip(truth, predicted, strict=True))


@pytest.mark.parametrize(
    ("classes", "vote", "balanced"), [(2, "uniform", False), (2, "distance", True), (4, "uniform", True)]
)
def test_class_metrics_match_scikit_learn(con, classes, vote, balanced):
    train, test = mixed(81, 0, classes), mixed(50, 1, classes)
    store(con, train=train, test=shuffled(test))
    options = f"target := 'y', exclude := 'amount', vote := '{vote}', balanced := {balanced}"
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', {options})")
    for arguments, asked in (("'m'", None), ("'m', 'test'", test)):
        expected, pairs = expected_class_metrics(train, asked, vote=vote, balanced=balanced)
        found = scores(con, arguments)
        assert list(found) == list(expected)
        assert found == pytest.approx(expected)
        confusion = con.sql(f"FROM knn_confusion({arguments})")
        assert confusion.columns == ["actual", "predicted", "count"]
        assert confusion.fetchall() == [(*pair, count) for pair, count in sorted(pairs.items())]


def test_amount_metrics_match_scikit_learn(con):
    train, test = mixed(80, 2), mixed(40, 3)
    store(con, train=train, test=test)
    con.execute("CREATE TABLE m AS FROM knn_fit('train', target := 'amount', exclude := 'y')")
    for arguments, asked in (("'m'", None), ("'m', 'test'", test)):
        rows = oracle.eligible_distances(train, asked, FEATURES)
        pair = (
            (train if asked is None else asked)["amount"],
            [oracle.regress(row, train["amount"].to_numpy(), 5)[0] for row in rows],
        )
        assert scores(con, arguments) == pytest.approx(
            {
                "mae": metrics.mean_absolute_error(*pair),
                "mse": metrics.mean_squared_error(*pair),
                "rmse": metrics.root_mean_squared_error(*pair),
                "r2": metrics.r2_score(*pair),
            }
        )


def test_every_row_is_scored_or_counted(con):
    fit(con, LINE)
    rows = "(1.5, 'a'), (8.5, 'b'), (2.5, 'new'), (NULL, 'a'), (2.0, NULL)"
    con.execute(f"CREATE TABLE test AS FROM (VALUES {rows}) AS v(x, y)")
    assert scores(con, "'m', 'test'") == pytest.approx(
        {
            "accuracy": 2 / 4,
            "baseline_accuracy": 2 / 4,
            "balanced_accuracy": (1 / 2 + 1 + 0) / 3,
            "macro_f1": (1 / 2 + 1 + 0) / 3,
            "brier": (0 + 0 + 2 + 1) / 4,
            "precision": 1,
            "recall": 1,
            "roc_auc": 1,
            "unlabelled_rows": 1,
            "unpredicted_rows": 1,
        }
    )
    confusion = con.sql("FROM knn_confusion('m', 'test')").fetchall()
    assert confusion == [("a", "a", 1), ("a", None, 1), ("b", "b", 1), ("new", "a", 1)]
    assert con.sql("FROM knn_choose_k('m', 'test', max_k := 1)").fetchall() == [(1, 0.5, 0.75, True)]


def test_an_amount_with_no_prediction_is_scored_as_the_training_mean(con):
    fit(con, "FROM (VALUES (1, 10.0), (2, 20.0)) AS v(x, y)")
    con.execute("CREATE TABLE test AS FROM (VALUES (NULL, 19::DOUBLE), (1, 10), (2, 'nan')) AS v(x, y)")
    found = scores(con, "'m', 'test'")
    assert (found["mae"], found["unpredicted_rows"], found["unlabelled_rows"]) == (2, 1, 1)
    assert con.sql("SELECT mae FROM knn_choose_k('m', 'test', max_k := 1)").fetchall() == [(2,)]


@pytest.mark.parametrize(
    ("low", "high", "asked"),
    [
        ("0", "1", "0.0::DOUBLE"),
        ("0.0::DOUBLE", "1.0", "0"),
        ("false", "true", "'no'"),
        ("'no'", "'yes'", "false"),
        ("'007'", "'010'", "7"),
        ("'a'::ENUM('b', 'a')", "'b'::ENUM('b', 'a')", "'a'"),
        ("DATE '2024-01-01'", "DATE '2024-01-02'", "'2024-01-01'"),
    ],
)
def test_the_target_is_converted_like_a_feature(db, low, high, asked):
    fit(db.con, f"FROM (VALUES (1, {low}), (9, {high})) AS v(x, y)", "k := 1, task := 'classify'")
    db.con.execute(f"CREATE TABLE test AS SELECT {asked} AS Y, 2 AS X")
    assert scores(db.con, "'m', 'test'")["accuracy"] == 1
    [(value,)] = db.sql(f"SELECT {low}").fetchall()
    assert db.load("m").confusion("test").fetchall() == [(value, value, 1)]


def test_a_class_that_an_enum_lacks_is_shown(db):
    fit(db.con, f"SELECT x, y::ENUM('a', 'b') AS y FROM ({LINE})")
    assert db.load("m").confusion(db.sql("SELECT 1 AS x, 'c' AS y")).fetchall() == [("c", "a", 1)]


@pytest.mark.parametrize("target", ["'only'", "2.5"])
def test_a_constant_target_scores_perfectly(db, target):
    model = db.fit(db.sql(f"SELECT range * 0.1 AS x, {target} AS y FROM range(8)"), "y")
    for metric, value in model.evaluate().fetchall():
        assert value == (0 if metric in ("brier", "mae", "mse", "rmse") else 1)


def test_undefined_metrics_have_no_row(db):
    found = dict(db.fit(db.sql(LINE), "y", k=1).evaluate(db.sql("SELECT 1 AS x, 'a' AS y")).fetchall())
    assert found.keys().isdisjoint({"recall", "roc_auc"})
    assert np.isfinite(list(found.values())).all()


def test_an_embedding_beside_an_amount(db):
    rows = db.sql("SELECT [range, 0] AS v, range * 2.0 AS y FROM range(5)")
    asked = db.sql("FROM (VALUES ([3.1, 0], 7), (NULL, 4)) AS t(v, y)")
    assert dict(db.fit(rows, "y", k=1).evaluate(asked).fetchall())["mae"] == 0.5


@pytest.mark.parametrize("macro", ["knn_evaluate", "knn_confusion"])
def test_a_learned_model_is_not_scored_on_its_own_rows(con, macro):
    fit(con, LINE, "k := 1, feature_weights := 'mutual_info'")
    with pytest.raises(duckdb.Error, match=r"knnsql: .*cross_validate"):
        con.sql(f"FROM {macro}('m')").fetchall()


@pytest.mark.parametrize("macro", ["knn_evaluate", "knn_confusion", "knn_choose_k"])
@pytest.mark.parametrize(
    ("target", "test", "message"),
    [
        ("'y'", "SELECT 1 AS x", 'no column "y"'),
        ("'y'", "SELECT 1 AS x, 1 AS y WHERE false", "no rows to score"),
        ("'y'", "SELECT 1 AS x, NULL AS y", "no rows to score"),
        ("'y'", "SELECT 1 AS x, 'maybe' AS y", "\"y\" was INTEGER.*'maybe'"),
        ("NULL", "SELECT 1 AS x, 1 AS y", "no target"),
    ],
)
def test_bad_input_is_refused(db, macro, target, test, message):
    db.con.execute(f"CREATE TABLE train AS FROM (VALUES (1, 0), (5, 1)) AS v(x, y); CREATE TABLE test AS {test}")
    db.con.execute(f"CREATE TABLE m AS FROM knn_fit('train', target := {target}, k := 1)")
    with pytest.raises(duckdb.Error, match=f"knnsql: .*{message}"):
        db.con.sql(f"FROM {macro}('m', 'test')").fetchall()


def test_amounts_are_refused_where_they_make_no_sense(db):
    model = db.fit(db.sql("FROM (VALUES (1, 1e200), (2, -1e200)) AS v(x, y)"), "y", k=1)
    with pytest.raises(duckdb.Error, match="is an amount; use knn_evaluate"):
        model.confusion().fetchall()
    for ask in (model.evaluate, model.choose_k):
        with pytest.raises(duckdb.Error, match="too large for DOUBLE"):
            ask().fetchall()
    with pytest.raises(duckdb.Error, match='"y" contains infinity'):
        model.evaluate(db.sql("SELECT 1 AS x, 'inf'::DOUBLE AS y")).fetchall()


def test_the_duckdb_client_scores_a_model(tmp_path):
    path = tmp_path / "scores.duckdb"
    with duckdb.connect(path) as con:
        fit(knnsql.install(con), LINE, "k := 3")
    assert duckdb_cli(path, "FROM knn_evaluate('m') LIMIT 1") == [{"metric": "accuracy", "value": 0.6}]
    assert [row["count"] for row in duckdb_cli(path, "FROM knn_confusion('m')")] == [3, 2]
    assert duckdb_cli(path, "SELECT k FROM knn_choose_k('m') WHERE best") == [{"k": 1}]
