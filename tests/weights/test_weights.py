"""knn_item_stats and knn_feature_weights, against pandas, SciPy and scikit-learn."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from clients import duckdb_cli
from labelled import FEATURES, cuts, items, mixed, shuffled, store
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

import knnsql

SHOP = pd.DataFrame(
    {"plan": list("aaaaaabbbb"), "region": list("nnssensnse"), "shop": "x", "y": ["stay"] * 5 + ["leave"] * 5}
)
SHOP_WEIGHTS = {"knnba": 2.5, "mutual_info": 0.42281, "chi2": 2 / 3}


def check_shop(weights, stats):
    """`weights(method)` and `stats` give rows as tuples."""
    assert weights("knnba") == [("plan", 2.5), ("region", 0), ("shop", 0)]
    for method, weight in SHOP_WEIGHTS.items():
        assert weights(method)[0] == ("plan", pytest.approx(weight, abs=1e-5))
    assert stats[:2] == [("plan", "a", 6, 0.6, "stay", 5 / 6), ("plan", "b", 4, 0.4, "leave", 1)]


def test_the_shop_in_sql(con):
    store(con, shop=SHOP)
    check_shop(
        lambda method: con.sql(f"FROM knn_feature_weights('shop', 'y', method := '{method}')").fetchall(),
        con.sql("FROM knn_item_stats('shop', 'y')").fetchall(),
    )


def test_the_shop_through_the_facade(db):
    stats = db.item_stats(SHOP, "y")
    assert stats.columns == ["feature", "value", "count", "support", "majority_class", "confidence"]
    check_shop(lambda method: db.feature_weights(SHOP, "y", method).fetchall(), stats.fetchall())
    described = db.fit(SHOP, "y", feature_weights="knnba").describe()
    assert described.select("weight, metric").fetchall() == [(w, "manhattan") for w in (2.5, 0, 0)]


def test_the_shop_in_the_duckdb_client(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as con:
        store(knnsql.install(con), shop=SHOP)

    def rows(sql):
        return [tuple(row.values()) for row in duckdb_cli(path, sql)]

    check_shop(
        lambda method: rows(f"FROM knn_feature_weights('shop', 'y', method := '{method}')"),
        rows("FROM knn_item_stats('shop', 'y')"),
    )
    with pytest.raises(RuntimeError, match=r"knnsql: .*Python"):
        rows("FROM knn_feature_weights('shop', 'y', method := 'waknn')")


def knnba(table, min_support=0.05, min_confidence=None):
    total = table.to_numpy().sum()
    prior = table.sum().max() / total
    least = prior + 0.1 * (1 - prior) if min_confidence is None else min_confidence
    support, confidence = table.sum(axis=1) / total, table.max(axis=1) / table.sum(axis=1)
    passing = support[(support >= min_support) & (confidence >= least)]
    return 1 / (1 - passing.max()) if len(passing) else 0


ORACLES = {
    "knnba": knnba,
    "mutual_info": lambda table: mutual_info_score(None, None, contingency=table.to_numpy()),
    "chi2": lambda table: chi2_contingency(table, correction=False).statistic / table.to_numpy().sum(),
}


@pytest.mark.parametrize("method", ORACLES)
@pytest.mark.parametrize(("target", "other"), [("y", "amount"), ("amount", "y")])
def test_weights_match_their_definitions_in_any_order(db, method, target, other):
    frame = mixed(137, 0).drop(columns=other)
    expected = {name: ORACLES[method](pd.crosstab(items(frame[name]), items(frame[target]))) for name in FEATURES}
    found = db.feature_weights(frame, target, method).fetchall()
    assert dict(found) == pytest.approx(expected)
    assert [weight for _, weight in found] == pytest.approx(sorted(expected.values(), reverse=True))
    assert db.feature_weights(shuffled(frame), target, method).fetchall() == found


@pytest.mark.parametrize(
    ("support", "confidence", "weight"), [(0.6, 5 / 6, 2.5), (0.4, 0.84, 1 / 0.6), (0.4, 1, 1 / 0.6)]
)
def test_one_item_must_meet_both_inclusive_thresholds(db, support, confidence, weight):
    found = db.feature_weights(SHOP, "y", min_support=support, min_confidence=confidence).fetchall()
    assert found[0] == ("plan", pytest.approx(weight))


def test_all_zero_weights_become_one_and_the_model_says_so(db):
    thresholds = {"min_support": 0.5, "min_confidence": 0.9}
    assert {weight for _, weight in db.feature_weights(SHOP, "y", **thresholds).fetchall()} == {1}
    notes = db.fit(SHOP, "y", feature_weights="knnba", **thresholds).describe().df()["note"]
    assert notes.str.contains("knnba gave every feature weight 0").all()


@pytest.mark.parametrize("bins", [2, 5, 40])
def test_item_stats_match_a_cross_tabulation(db, bins):
    frame = mixed(90, 1)
    found = db.item_stats(frame, "y", bins=bins).df()
    pd.testing.assert_frame_equal(found, db.item_stats(shuffled(frame), "y", bins=bins).df())
    for name in [*FEATURES, "amount"]:
        table = pd.crosstab(items(frame[name], bins=bins), frame["y"])
        counts = table.sum(axis=1)
        expected = zip(counts, counts / 90, table.idxmax(axis=1), table.max(axis=1) / counts, strict=True)
        ours = found[found["feature"] == name].iloc[:, 2:].itertuples(index=False, name=None)
        assert sorted(ours) == sorted(expected)
    first = found[found["feature"] == "amount"]["value"].iloc[0]
    assert first == f"(-inf, {float(cuts(frame['amount'], bins)[0])!r}]"


def test_values_are_readable_and_options_choose_columns(db):
    rows = db.sql(
        """FROM (VALUES (1, DATE '2024-01-01', 7, 0.5, 'a'), (2, DATE '2024-03-01', 7, 0.5, 'a'),
        (3, NULL, 9, 0.5, 'b'), (4, NULL, 9, 0.5, NULL)) AS v(n, "d'ía", bins, z, target)"""
    )
    found = db.item_stats(rows, "TARGET", bins=2, key="n", exclude="z", categorical="bins")
    assert found.select("feature, value, count").fetchall() == [
        ("bins", "7", 2),
        ("bins", "9", 1),
        ("d'ía", "(-inf, 2024-01-01]", 1),
        ("d'ía", "(2024-01-01, inf)", 1),
        ("d'ía", None, 1),
    ]


@pytest.mark.parametrize("method", [*ORACLES, "waknn", "learned"])
def test_degenerate_tables_give_numbers(db, method):
    frame = mixed(30, 2).assign(blank=np.nan).drop(columns="amount")
    for rows in (frame.assign(y="one"), frame.assign(y=["alone", *frame["y"][1:]]), frame[:5]):
        found = db.feature_weights(rows, "y", method, features=[*FEATURES, "blank"]).df()
        assert len(found) == 4
        assert (found["weight"] >= 0).all()
        assert np.isfinite(found["weight"]).all()


@pytest.mark.parametrize("method", ["waknn", "learned"])
def test_searched_weights_find_the_signal_in_any_order(db, method):
    frame = pd.DataFrame(np.random.default_rng(3).random((150, 3)), columns=["a", "signal", "z"])
    frame["y"] = frame["signal"] > 0.5
    found = db.feature_weights(frame, "y", method).fetchall()
    assert found[0][0] == "signal"
    assert dict(db.feature_weights(shuffled(frame), "y", method).fetchall()) == pytest.approx(dict(found))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("knn_feature_weights('shop', 'y', method := 'gain')", "method is 'gain'"),
        ("knn_feature_weights('shop', 'y', min_support := 5)", "min_support is '5'"),
        ("knn_feature_weights('shop', 'y', method := 'chi2', min_support := 0.1)", "thresholds of 'knnba'"),
        ("knn_feature_weights('shop', NULL)", "target is NULL"),
        ("knn_feature_weights('vectors', 'y')", 'the embedding "v" has none'),
        ("knn_item_stats('shop', 'y', bins := 1)", "bins is '1'"),
        ("knn_item_stats('shop', 'z')", 'target names "z"'),
        ("knn_item_stats('empty', 'y')", "no training rows"),
    ],
)
def test_bad_input_is_refused(portable, call, message):
    store(portable, shop=SHOP, empty=SHOP[:0])
    portable.execute("CREATE TABLE vectors AS SELECT [1, 2] AS v, * FROM shop")
    with pytest.raises(duckdb.Error, match=f"knnsql: .*{message}"):
        portable.sql(f"FROM {call}").fetchall()
