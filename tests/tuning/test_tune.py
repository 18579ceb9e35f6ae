"""knn_tune and the learned weights, as users call them."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from clients import duckdb_cli

import knnsql
from knnsql import KnnSqlError


def customers(rows, seed=0):
    """`spend`, `plan` and the two targets are related; the other columns are noise."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "spend": random.lognormal(size=rows),
            "plan": random.choice(["a", "b", "c", "d", None], rows),
            "shop": random.choice(["x", "y", "z"], rows),
            **{f"noise{n}": random.random(rows) for n in range(4)},
        }
    )
    amount = 2 * np.log(table["spend"]) + 3 * table["plan"].isin(["b", "d"]) + random.normal(size=rows) / 4
    table.loc[::17, "noise0"] = np.nan
    return table.assign(amount=amount, left=amount > 1)


def for_target(table, target):
    return table.drop(columns="left" if target == "amount" else "amount")


def score(model, table, metric):
    return dict(model.evaluate(table).fetchall())[metric]


def options_of(model):
    return model.describe().df().iloc[0]


def weights_of(model):
    return dict(model.describe().select("feature, weight").fetchall())


def predictions(model, table):
    return model.predict(table).select("* EXCLUDE (" + ", ".join(f'"{c}"' for c in table) + ")").fetchall()


@pytest.mark.parametrize(("target", "metric"), [("left", "brier"), ("amount", "mse")])
def test_tuning_halves_the_loss_of_a_plain_fit_on_new_rows(db, target, metric):
    train, new = for_target(customers(400), target), customers(200, seed=1)
    tuned = db.tune(train, target=target)
    assert score(tuned, new, metric) < score(db.fit(train, target=target), new, metric) / 2
    weights = weights_of(tuned)
    assert min(weights["spend"], weights["plan"]) > 3 * max(weights[f"noise{n}"] for n in range(4))


@pytest.mark.parametrize("method", ["learned", "waknn"])
def test_a_fit_with_learned_weights_keeps_its_other_options(db, method):
    train, new = for_target(customers(300), "left"), customers(200, seed=1)
    model = db.fit(train, target="left", feature_weights=method, k=7)
    chosen = options_of(model)[["k", "metric", "vote", "feature_weights"]]
    assert list(chosen) == [7, "euclidean", "uniform", method]
    assert score(model, new, "accuracy") > score(db.fit(train, target="left", k=7), new, "accuracy") + 0.05


def test_labels_of_pure_noise_score_at_chance(db):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((300, 15))).add_prefix("x")
    table["code"] = [f"c{n}" for n in random.integers(0, 100, 300)]
    table["label"] = random.permutation(300) % 2
    scores = db.cross_validate(table, target="label", folds=3, tune=True).df().set_index("metric")["value"]
    assert 0.41 < scores["accuracy"] < 0.59
    with pytest.raises((KnnSqlError, duckdb.Error), match="cross_validate"):
        db.tune(table, target="label").evaluate().fetchall()


def test_a_category_of_many_levels_does_not_win_by_remembering_labels(db):
    table = for_target(customers(600), "left")
    table["ticket"] = [f"t{n // 2}" for n in range(600)]
    weights = weights_of(db.tune(table, target="left"))
    assert weights["ticket"] < weights["spend"] / 10


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("left", {}),
        ("amount", {}),
        ("left", {"feature_weights": "waknn"}),
        ("left", {"feature_weights": "knnba"}),
    ],
)
def test_the_order_of_rows_and_columns_and_the_threads_change_nothing(db, target, options):
    table, new = for_target(customers(200), target), customers(30, seed=1)
    table = pd.concat([table, table.head(40)])
    first = db.tune(table, target=target, **options)
    expected = predictions(first, new)
    db.con.execute("SET threads = 1")
    second = db.tune(table.sample(frac=1, random_state=1).iloc[:, ::-1], target=target, **options)
    assert weights_of(second) == pytest.approx(weights_of(first), rel=1e-9)
    for found, wanted in zip(predictions(second, new), expected, strict=True):
        assert found[:2] == pytest.approx(wanted[:2], rel=1e-9)


def test_a_large_table_is_sampled_by_content_and_keeps_its_rare_class(db):
    def sample(order):
        db.con.execute(f"""
            CREATE OR REPLACE TABLE t AS
            SELECT (i % 50) / 2 AS x, i % 1000 = 0 AS y FROM range(100000) AS r(i) ORDER BY {order};
            CREATE OR REPLACE TABLE m AS FROM knn_fit('t', target := 'y')
        """)
        return db.con.execute("""
            WITH h AS (FROM _knn_header('m')), r AS (FROM _knn_training_rows('m'))
            SELECT numbers[1], label FROM _knn_learning_sample('r', 'h') ORDER BY place
        """).fetchall()

    drawn = sample("i")
    assert drawn == sample("hash(i)")
    assert len(drawn) == 20000
    assert sum(label == 2 for _, label in drawn) == 100
    assert len({x for x, _ in drawn[:1000]}) == 50


def test_a_tuned_model_predicts_the_same_without_python(tmp_path):
    path = tmp_path / "shop.duckdb"
    with knnsql.connect(path) as db:
        db.con.from_df(customers(20, seed=1).assign(shop="unseen")).create("new")
        db.tune(for_target(customers(150), "left"), target="left").save("model")
        expected = db.sql("SELECT probability FROM knn_predict('model', 'new')").df()["probability"]
        knnsql.install(db.con)
    found = duckdb_cli(path, "SELECT probability FROM knn_predict('model', 'new')")
    assert [row["probability"] for row in found] == pytest.approx(list(expected), rel=1e-9)
    for call in ("knn_tune('new', target := 'left')", "knn_fit('new', 'left', feature_weights := 'waknn')"):
        with pytest.raises(RuntimeError, match="needs Python"):
            duckdb_cli(path, f"FROM {call}")


@pytest.mark.parametrize(
    "options",
    [
        {"feature_weights": "knnba"},
        {"feature_weights": "knnba", "min_support": 0.1, "scale": "zscore"},
        {"feature_weights": "mutual_info", "vote": "bayes"},
        {"feature_weights": {"spend": 9, "shop": 0}, "k": 3},
        {"feature_weights": "uniform", "metric": "cosine", "scoring": "error"},
        {"metric": "mahalanobis"},
    ],
    ids=str,
)
def test_tuning_ready_made_weights_gives_the_fit_that_it_describes(db, options):
    train, new = for_target(customers(150), "left"), customers(30, seed=1)
    tuned = db.tune(train, target="left", **options)
    names = ["k", "metric", "scale", "vote", "min_support", "min_confidence"]
    chosen = dict(zip(names, tuned.describe().select(*names).fetchall()[0], strict=True))
    assert all(chosen[name] == value for name, value in options.items() if name in chosen)
    refitted = db.fit(train, target="left", feature_weights=options.get("feature_weights"), **chosen)
    assert predictions(tuned, new) == predictions(refitted, new)


@pytest.mark.parametrize(("target", "scoring"), [("left", "brier"), ("left", "error"), ("amount", "mae")])
def test_k_is_the_best_of_those_tried_by_leave_one_out(db, target, scoring):
    table = for_target(customers(120), target)[["plan", "shop", target]]
    fixed = {"feature_weights": "uniform", "metric": "manhattan", "vote": "uniform"}
    tuned = db.tune(table, target=target, scoring=scoring, **fixed)
    losses = dict(tuned.choose_k(max_k=45).select(f"k, round({scoring}, 10)").fetchall())
    assert options_of(tuned)["k"] == min([1, 2, 3, 4, 5, 7, 9, 12, 16, 22, 32, 45], key=losses.get)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "chebyshev"},
        {"metric": "cosine", "scale": "zscore"},
        {"p": 3},
        {"scale": "none"},
        {"scale": "rank", "vote": "distance"},
        {"match_on": "shop", "balanced": True},
    ],
    ids=str,
)
def test_learning_helps_under_fixed_options(db, options):
    train, new = for_target(customers(300), "left"), customers(200, seed=1)
    tuned, plain = db.tune(train, target="left", **options), db.fit(train, target="left", **options)
    assert all(options_of(tuned).get(name, value) == value for name, value in options.items())
    assert score(tuned, new, "brier") < 0.8 * score(plain, new, "brier")


def test_hamming_learns_which_codes_matter(db):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (200, 5))).add_prefix("x")
    weights = weights_of(db.tune(table.assign(y=table["x2"] == 1), target="y", metric="hamming"))
    assert max(weights, key=weights.get) == "x2"


@pytest.mark.parametrize("method", ["learned", "waknn"])
def test_an_embedding_has_one_weight(db, method):
    def table(seed):
        vectors = np.random.default_rng(seed).normal(size=(200, 7))
        columns = {"vector": list(vectors[:, :3] / 10), "other": vectors[:, 6], "y": vectors[:, 0] > 0}
        return pd.DataFrame(columns)

    assert score(db.tune(table(0), target="y", feature_weights=method), table(1), "accuracy") > 0.85


AWKWARD = {
    "one row": "SELECT 1.5 AS x, 'a' AS y",
    "two rows": "FROM (VALUES (1.5, 'a'), (2.5, 'b')) AS t(x, y)",
    "one class": "SELECT i / 3 AS x, 'a' AS y FROM range(30) AS r(i)",
    "a class a row": "SELECT i / 3 AS x, 'c' || i % 4 AS c, 'a' || i AS y FROM range(30) AS r(i)",
    "NULL columns": "SELECT i / 3 AS x, NULL::DOUBLE AS n, NULL::TEXT AS c, i > 9 AS y FROM range(30) r(i)",
    "constant features": "SELECT 1.5 AS x, 'c' AS c, i > 9 AS y FROM range(30) AS r(i)",
    "a constant amount": "SELECT i / 3 AS x, 'c' || i % 4 AS c, 2.5 AS y FROM range(30) AS r(i)",
    "huge numbers": "SELECT (i - 15) * 1e307 AS x, i % 7 * 1e-300 AS z, i > 9 AS y FROM range(30) AS r(i)",
    "huge amounts": "SELECT i / 3 AS x, i * 1e150 AS y FROM range(30) AS r(i)",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", [None, "waknn"])
@pytest.mark.parametrize("query", AWKWARD.values(), ids=AWKWARD)
def test_awkward_tables_give_finite_models(db, query, method):
    db.con.execute(f"CREATE TABLE t AS {query}")
    model = db.tune("t", target="y", feature_weights=method)
    assert all(0 <= weight < np.inf for weight in weights_of(model).values())
    assert model.predict("t").df().filter(["prediction", "probability"]).notna().all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs a target"),
        (", target := 'left', scoring := 'auc'", "scoring is 'auc'"),
        (", target := 'left', scoring := 'mae'", "use one of brier, error"),
        (", target := 'left', k := 'many'", "k is 'many'"),
        (", target := 'left', k := 99", "k is 99 but there are only 20"),
        (", target := 'left', min_support := 0.1", "thresholds of"),
        (
            ", target := 'left', metric := 'mahalanobis', feature_weights := 'learned'",
            "takes no feature_weights",
        ),
    ],
)
def test_refusals(db, arguments, message):
    db.con.from_df(customers(20)).create("t")
    with pytest.raises(duckdb.Error, match=f"knnsql: .*{message}"):
        db.con.execute(f"FROM knn_tune('t'{arguments})").fetchall()


@pytest.mark.parametrize(
    "arguments",
    [
        "NULL, [1, 2], [], [1, 2]",
        "'not json', [1, 2], [], [1, 2]",
        "'{}', [1, 2], [], [1, 2]",
        "$request, NULL, [], [1, 2]",
        "$request, [], [], []",
        "$request, [], [], [1, 2]",
        "$request, [1, 2, 3], [], [1, 2]",
        "$request, [1, NULL], [], [1, 2]",
        "$request, [1, 2], [], [1, 'nan'::DOUBLE]",
    ],
)
def test_the_udf_refuses_malformed_arguments(db, arguments):
    header = db.fit(pd.DataFrame({"x": [0.5, 1.5], "y": ["a", "b"]}), target="y", k=1).header
    request = json.dumps({"header": header, "free": [], "learns": True, "weightings": [], "scoring": "brier"})

    def call(arguments):
        return db.con.execute(f"SELECT _knn_choose({arguments}, 1), $request", {"request": request}).fetchall()

    assert json.loads(call("$request, [1, 2], [], [1, 2]")[0][0])["feature_weights"] == "learned"
    with pytest.raises(duckdb.Error, match="knnsql: "):
        call(arguments)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(db, capsys, monkeypatch, terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    db.tune(for_target(customers(50), "left"), target="left")
    assert ("knnsql: tuning 50%" in capsys.readouterr().err) == terminal
