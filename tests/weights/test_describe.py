"""knn_describe: statistics, options and notes."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from labelled import mixed, shuffled, store

LEAK = "alone almost determines the target"


def notes(model):
    return {feature: note for feature, note in model.describe().select("feature, note").fetchall() if note}


def test_statistics_and_options(con):
    frame = mixed(50, 0).assign(name=[f"n{i}" for i in range(50)], flat=1.5, blank=np.nan)
    frame.loc[:2, "y"] = None
    store(con, train=frame)
    options = "target := 'y', k := 3, feature_weights := {size: 4}, scale := 'zscore'"
    con.execute(f"CREATE TABLE m AS FROM knn_fit('train', {options})")
    found = con.sql("FROM knn_describe('m')").df().set_index("feature")
    size, colour = frame["size"][3:], frame["colour"][3:]
    assert list(found.index) == [name for name in frame if name != "y"]
    assert found.loc["size", ["kind", "weight", "missing"]].tolist() == ["numeric", 4, size.isna().sum()]
    assert found.loc["size", ["min", "max", "mean", "sd"]].tolist() == pytest.approx(
        [size.min(), size.max(), size.mean(), size.std()]
    )
    assert found.loc["colour", ["kind", "levels", "missing"]].tolist() == ["nominal", 3, colour.isna().sum()]
    assert found["note"].dropna().to_dict() == {
        "name": "left out as an identifier",
        "flat": "constant, so it adds nothing",
        "blank": "always NULL, so it adds nothing",
    }
    settings = found[["target", "task", "k", "metric", "scale", "feature_weights", "rows", "unlabelled_rows"]]
    assert settings.drop_duplicates().to_numpy().tolist() == [
        ["y", "classify", 3, "euclidean", "zscore", "given", 47, 3]
    ]


def test_features_that_give_the_target_away_are_noted(db):
    random = np.random.default_rng(1)
    frame = mixed(400, 1).assign(y=random.random(400) < 0.03)
    frame["refund"] = frame["y"] * 50 + random.random(400)
    frame["status"] = np.where(frame["y"], "closed", random.choice(["open", "paused"], 400))
    frame["ticket"] = [f"t{i}" for i in random.integers(0, 3000, 400)]
    for rows in (frame, shuffled(frame)):
        assert notes(db.fit(rows, "y")) == {"refund": LEAK, "status": LEAK}
    assert notes(db.fit(frame.assign(taxed=np.exp(frame["amount"] / 9)), "amount")) == {"taxed": LEAK}


def test_repeated_rows_are_no_leak(db):
    frame = pd.DataFrame({"x": ["a", "a", "b", "b"] * 200, "y": ["u", "v"] * 400})
    assert notes(db.fit(frame, "y")) == {}


def test_a_model_with_no_target_an_embedding_and_a_group(db):
    rows = db.sql("SELECT [range, 2, 3] AS v, 'g' || range % 2 AS g FROM range(30)")
    found = db.fit(rows, match_on="g").describe().select("feature, kind, weight, dimensions, task, note")
    assert found.fetchall() == [
        ("v", "embedding", 1, 3, "none", None),
        ("g", "group", None, None, "none", None),
    ]


def test_a_tuned_model_says_what_was_chosen(db):
    model = db.tune(mixed(120, 2), "y", exclude="amount")
    found = model.describe().df()
    assert found["learned"].all()
    assert found["weight"].tolist() == [feature["weight"] for feature in model.header["features"]]
    for option in ("k", "metric", "scale", "feature_weights", "vote"):
        assert set(found[option]) == {model.header[option]}


def test_what_is_not_a_whole_model_is_refused(con):
    store(con, train=mixed(10, 3))
    con.execute("CREATE TABLE m AS FROM knn_fit('train', target := 'y') WHERE row_id <> 4")
    for table, message in (("train", "is not a model"), ("m", "damaged")):
        with pytest.raises(duckdb.Error, match=message):
            con.sql(f"FROM knn_describe('{table}')").fetchall()
