"""The scikit-learn estimators."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from everyday.tables import FEATURES, people
from sklearn import neighbors
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from knnsql import KnnSqlError
from knnsql.sklearn import KNeighborsClassifier, KNeighborsRegressor


@parametrize_with_checks([KNeighborsClassifier(), KNeighborsRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_unscaled_numbers_get_scikit_learns_answers():
    rng = np.random.default_rng(0)
    X, new, y = rng.normal(size=(80, 3)), rng.normal(size=(15, 3)), rng.choice([10, 2, -1], 80)
    ours = KNeighborsClassifier(4, weights="distance", scale="none").fit(X, y)
    theirs = neighbors.KNeighborsClassifier(4, weights="distance").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(new), theirs.predict_proba(new))
    np.testing.assert_array_equal(ours.predict(new), theirs.predict(new))
    np.testing.assert_allclose(ours.kneighbors(new, 3), theirs.kneighbors(new, 3))
    np.testing.assert_allclose(ours.kneighbors(), theirs.kneighbors())


def test_a_raw_frame_gets_the_answers_of_the_facade_after_pickling(db):
    train, new = people(80), people(10, seed=1)
    columns = ["id", *FEATURES]
    estimator = pickle.loads(pickle.dumps(KNeighborsRegressor().fit(train[columns], train.spend)))
    expected = db.fit(train, "spend", features=FEATURES).predict(new).df().prediction
    np.testing.assert_allclose(estimator.predict(new[columns]), expected)
    assert estimator.model_.header["target"] == "spend"


def test_grid_search_over_a_pipeline_that_hands_on_an_array_of_objects():
    train = people(90, missing=0)
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["age", "plan"])), KNeighborsClassifier())
    grid = {"kneighborsclassifier__feature_weights": [{"x1": 0}, {"x0": 0}]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(train, train["left"])
    assert search.best_index_ == 1  # the plan tells who left, and the age does not


def test_a_row_with_no_voter_gets_the_prior():
    X = pd.DataFrame({"x": [1.0, 2.0, 3.0, 9.0], "shop": list("aaab")})
    new = pd.DataFrame({"x": [9.0, 9.0, None], "shop": list("bca")})
    estimator = KNeighborsClassifier(2, match_on="shop").fit(X, [True, True, True, False])
    assert estimator.predict_proba(new).tolist() == [[1, 0], [0.25, 0.75], [0.25, 0.75]]
    assert estimator.predict(new).tolist() == [False, True, True]
    assert estimator.kneighbors(new, return_distance=False).tolist() == [[3, -1], [-1, -1], [-1, -1]]


def test_a_refusal_is_a_value_error_too():
    with pytest.raises(ValueError, match="knnsql: metric is 'nearby'") as refusal:
        KNeighborsRegressor(1, metric="nearby").fit([[1], [2]], [1, 2])
    assert isinstance(refusal.value, KnnSqlError)


@pytest.mark.parametrize(
    ("module", "needed", "extra"), [("sklearn", "sklearn", "sklearn"), ("plots", "matplotlib", "plot")]
)
def test_a_missing_extra_gives_the_install_command(module, needed, extra):
    code = f"import sys; sys.modules[{needed!r}] = None; import knnsql.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]


def test_mixed_rows_may_be_plain_lists():
    estimator = KNeighborsClassifier(1).fit([[1, "bus"], [2, "car"]], ["near", "far"])
    assert estimator.predict([[1.2, "car"]]).tolist() == ["far"]
