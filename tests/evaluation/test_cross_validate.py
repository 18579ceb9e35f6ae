"""db.cross_validate: its folds, its arithmetic and its honesty."""

import numpy as np
import oracle
import pandas as pd
import pytest
from labelled import FEATURES, mixed, shuffled, store

from knnsql import KnnSqlError


def folds(db, frame, target="y", task="classify", count=5, seed=0, group="NULL"):
    db.con.register("frame", frame)
    dealt = db.sql(f"FROM _knn_folds('frame', '{target}', '{task}', {count}, {seed}, {group})").df()
    return dealt.rename(columns={"_knn_fold": "fold"})


def summary(relation):
    assert relation.columns == ["metric", "value", "std"]
    return {metric: (value, std) for metric, value, std in relation.fetchall()}


def test_folds_are_even_and_stratified(db):
    frame = mixed(103, 0, classes=4)
    dealt = folds(db, frame)
    assert sorted(dealt["amount"]) == sorted(frame["amount"])
    table = pd.crosstab(dealt["y"], dealt["fold"], margins=True).drop(columns="All")
    assert table.shape == (5, 5)
    assert (table.max(axis=1) - table.min(axis=1)).max() == 1
    by_amount = folds(db, frame, "amount", "regress").sort_values("amount")["fold"].to_numpy()
    assert (np.sort(by_amount[:100].reshape(20, 5)) == [1, 2, 3, 4, 5]).all()


def test_folds_follow_content_and_seed(db):
    frame = mixed(60, 1)

    def by_row(dealt):
        return dealt.sort_values("amount")["fold"].to_numpy()

    assert (by_row(folds(db, frame)) == by_row(folds(db, shuffled(frame)))).all()
    assert (by_row(folds(db, frame)) == by_row(folds(db, frame, seed=1))).mean() < 0.5


def test_scores_ignore_order_even_with_equal_rows(db):
    frame = mixed(90, 2).drop(columns="amount")
    assert frame.duplicated().any()
    ours, other = (summary(db.cross_validate(rows, "y", folds=3)) for rows in (frame, shuffled(frame)))
    np.testing.assert_allclose(list(ours.values()), list(other.values()), rtol=1e-12)


def test_each_fold_is_scored_by_a_model_of_the_others(db):
    frame = mixed(60, 3)
    dealt = folds(db, frame, "amount", "regress", count=3)
    errors = []
    for fold in (1, 2, 3):
        train, test = dealt[dealt["fold"] != fold], dealt[dealt["fold"] == fold]
        rows = oracle.eligible_distances(train, test, FEATURES, scale="zscore")
        predicted = [oracle.regress(row, train["amount"].to_numpy(), 3)[0] for row in rows]
        errors.append(np.abs(predicted - test["amount"]).mean())
    found = summary(db.cross_validate(frame, "amount", folds=3, exclude="y", k=3, scale="zscore"))
    assert list(found) == ["mae", "mse", "rmse", "r2"]
    assert found["mae"] == pytest.approx((np.mean(errors), np.std(errors, ddof=1)))


@pytest.mark.parametrize("options", [{"feature_weights": "mutual_info"}, {"tune": True}])
def test_noise_scores_at_chance(db, options):
    random = np.random.default_rng(4)
    frame = pd.DataFrame(random.normal(size=(240, 30))).add_prefix("x").assign(y=np.arange(240) % 2)
    accuracy, _ = summary(db.cross_validate(frame, "y", folds=3, **options))["accuracy"]
    assert abs(accuracy - 0.5) < 3 * np.sqrt(0.25 / 240)


def test_a_group_stays_in_one_fold(db):
    random = np.random.default_rng(5)
    people = pd.DataFrame({"x": random.random(80), "y": np.arange(80) % 2, "Who": [f"p{i}" for i in range(80)]})
    visits = people.loc[people.index.repeat(random.integers(3, 6, 80))].reset_index(drop=True)
    dealt = folds(db, visits, group="'who'")
    assert (dealt.groupby("Who")["fold"].nunique() == 1).all()
    assert (dealt.groupby(["fold", "y"])["Who"].nunique() == 8).all()
    assert summary(db.cross_validate(visits, "y", k=1, folds=3, exclude="who"))["accuracy"][0] > 0.95
    assert summary(db.cross_validate(visits, "y", k=1, folds=3, group="who"))["accuracy"][0] < 0.7


def test_precision_is_of_one_class_in_every_fold(db):
    # Class a is the rarer overall, but not in every training set. Only its rows can be missed.
    frame = pd.DataFrame({"x": [np.nan] * 2 + [0.0] * 7 + [1.0] * 10, "y": ["a"] * 9 + ["b"] * 10})
    found = summary(db.cross_validate(frame, "y", folds=3, k=1))
    assert found["recall"][0] == pytest.approx(7 / 9)
    assert found["unpredicted_rows"] == (2, 0)


def test_thin_and_incomplete_data_gives_numbers(db):
    frame = mixed(24, 6, classes=2).assign(blank=np.nan)
    frame.loc[0, "y"], frame.loc[1:2, "y"] = "alone", None
    found = summary(db.cross_validate(frame, "y", folds=2, k=3, feature_weights="knnba"))
    assert np.isfinite(list(found.values())).all()
    assert found["unlabelled_rows"] == (2, 0)
    assert summary(db.cross_validate(frame.assign(y="one"), "y", folds=2))["accuracy"] == (1, 0)


def test_the_task_is_decided_on_all_the_rows(db):
    frame = pd.DataFrame({"x": np.arange(15) / 2, "y": np.repeat([3, 5, 7], 5)})
    assert "accuracy" in summary(db.cross_validate(frame, "y", folds=2, k=1))


def test_odd_names_and_nothing_left_behind(db):
    frame = mixed(30, 7).set_axis(["folds", "seed", 'a "b".c', "هدف", "target"], axis=1)
    store(db.con, data=frame)
    assert "accuracy" in summary(db.cross_validate("data", "هدف", folds=2, group='A "B".c', k=1))
    assert db.sql("SELECT table_name FROM duckdb_tables()").fetchall() == [("data",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is '1'"),
        ({"folds": 13}, "folds is 13 but there are only 12 rows"),
        ({"group": "colour", "folds": 6}, r"only \d groups"),
        ({"group": "nobody"}, 'group names "nobody"'),
        ({"group": "y"}, "cannot also be the target"),
        ({"group": ["size", "count"]}, "one column"),
        ({"seed": "x"}, "seed is 'x'"),
        ({"scoring": "error"}, "add tune=True"),
        ({"tune": "no"}, "tune is 'no'"),
        ({"k": 11}, "k is 11 but there are only 9"),
        ({"target": None}, "needs a target"),
        ({"target": "z"}, 'target names "z"'),
        ({"metrik": "cosine"}, "did you mean metric"),
    ],
)
def test_bad_arguments_are_refused(db, options, message):
    with pytest.raises(KnnSqlError, match=message):
        db.cross_validate(mixed(12, 8), **{"target": "y", **options})


def test_a_row_counter_is_refused_though_no_fold_would_show_it(db):
    with pytest.raises(KnnSqlError, match="just counts the rows"):
        db.cross_validate(mixed(20, 9).assign(line=range(20)), "y")
