"""The plots show the numbers that they are given, and a model shows itself in a notebook."""

import io

import numpy as np
import pandas as pd
import pytest
from everyday.tables import FEATURES, people
from matplotlib.figure import Figure

from knnsql import KnnSqlError, plots


@pytest.fixture
def ax():
    """Axes that are rendered after the test, which is when matplotlib reads the labels."""
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="png", dpi=20)


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize(("target", "first"), [("left", "error"), ("spend", "rmse")])
def test_choose_k_draws_the_scores_and_marks_the_best(db, ax, target, first):
    result = db.fit(people(60), target, features=FEATURES).choose_k(max_k=6)
    scores = result.df()
    assert plots.choose_k(result, ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), scores[["k", first]])
    assert ax.lines[-1].get_xdata()[0] == scores.k[scores.best].item()


def test_feature_weights_are_cut_to_the_heaviest_and_names_stay_text(ax):
    names = ["light", r"$\nothing$", "a" * 50 + "z", "identifier"]
    plots.feature_weights(pd.DataFrame({"feature": names, "weight": [1, 3, 2, None]}), top=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [3, 2]
    assert texts(ax.get_yticklabels()) == [r"\$\nothing\$", "a" * 14 + "…" + "a" * 12 + "z"]
    assert "2 of 3" in ax.get_title()


def test_confusion_shades_by_row_and_pools_rare_classes(ax):
    pairs = pd.DataFrame({"actual": [2, 2, 10, 5, 7], "predicted": [2, 10, 10, 2, 5], "count": [6, 2, 4, 1, 1]})
    plots.confusion(pairs, top=2, ax=ax)
    assert texts(ax.get_yticklabels()) == ["2", "10", "(2 others)"]
    np.testing.assert_allclose(ax.images[0].get_array(), [[0.75, 0.25, 0], [0, 1, 0], [0.5, 0, 0.5]])
    assert texts(ax.texts) == ["6", "2", "4", "1", "1"]


@pytest.mark.parametrize(("metric", "covered"), [("euclidean", 1), ("chebyshev", 0)])
def test_explain_divides_the_distances_of_the_first_row(db, ax, metric, covered):
    new = people(2, seed=1)
    result = db.fit(people(60), "left", features=FEATURES, metric=metric).explain(new, prefix="n_")
    distances = result.filter(f"id = {new.id[0]}").df().n_neighbor_distance
    plots.explain(result, prefix="n_", ax=ax)
    widths = np.array([[bar.get_width() for bar in bars] for bars in ax.containers])
    np.testing.assert_allclose(widths[0], distances)
    np.testing.assert_allclose(widths[1:].sum(axis=0), distances * covered)


def test_rules_are_placed_by_support_and_confidence(db, ax):
    result = db.rules(pd.DataFrame({"items": [["pen", "ink"]] * 3 + [["pen"], ["pad"]]}), item="items")
    plots.rules(result, ax=ax)
    assert sorted(ax.collections[0].get_offsets().tolist()) == [[0.6, 0.75], [0.6, 1]]
    assert "ink → pen  (lift 1.25)" in ax.texts[-1].get_text()


def test_the_wrong_table_or_an_empty_one_is_refused(db):
    with pytest.raises(KnnSqlError, match=r'no column "actual"; pass the result of model.confusion\(\)'):
        plots.confusion(db.sql("SELECT 1 AS k"))
    with pytest.raises(KnnSqlError, match="nothing to plot"):
        plots.choose_k(db.sql("SELECT 1 AS k, true AS best WHERE false"))


def test_a_model_displays_as_html_with_names_escaped(db):
    frame = pd.DataFrame({"<b>x</b>": [1.0, 2.0], "light": [3.0, 5.0], "<i>y": ["a", "b"]})
    html = db.fit(frame, "<i>y", k=1, feature_weights={"light": 0.5})._repr_html_()
    assert html.index("&lt;i&gt;y") < html.index("&lt;b&gt;x&lt;/b&gt;") < html.index("light")
    assert "<b>" not in html
    assert "<i>" not in html
