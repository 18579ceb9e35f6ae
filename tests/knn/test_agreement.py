"""The kernels, the SQL search and the naive oracle give the same answers."""

import numpy as np
import pandas as pd
import pytest
from knn_checks import ask, check_amounts, check_classes, check_neighbors, fit, refused, tied_table
from labelled import bayes, shuffled
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

WEIGHTS = {"n0": 4, "n1": 0.25, "c0": 0.5}
OPTIONS = {
    "euclidean": {"feature_weights": WEIGHTS},
    "manhattan": {"metric": "manhattan", "scale": "zscore", "feature_weights": WEIGHTS},
    "minkowski": {"metric": "minkowski", "p": 3, "scale": "none", "feature_weights": WEIGHTS},
    "high power": {"metric": "minkowski", "p": 12},
    "chebyshev": {"metric": "chebyshev", "feature_weights": WEIGHTS},
    "hamming": {"metric": "hamming", "feature_weights": WEIGHTS},
    "cosine": {"metric": "cosine", "feature_weights": WEIGHTS},
    "mahalanobis": {"metric": "mahalanobis"},
    "rank": {"scale": "rank"},
    "groups": {"match_on": ["c0", "n2"]},
}


@pytest.fixture(params=["compiled", "portable"])
def twin(request):
    found = request.getfixturevalue(request.param)
    return getattr(found, "con", found)


@pytest.mark.parametrize("name", OPTIONS)
def test_both_twins_match_the_oracle_on_ties_and_nulls(twin, request, name):
    if name == "mahalanobis" and "portable" in request.node.name:
        pytest.skip("fitting it needs Python; test_stored covers predicting without")
    rng = np.random.default_rng(list(OPTIONS).index(name))
    train, queries = tied_table(rng, 150), tied_table(rng, 40, missing=0.3, values=7)
    queries.loc[::9, "c1"] = "unseen"
    check_classes(twin, train, queries, 4, **OPTIONS[name])
    check_amounts(twin, train, None, 3, **OPTIONS[name])
    check_neighbors(twin, train, queries if len(name) % 2 else None, 6, **OPTIONS[name])


@pytest.mark.parametrize("vote", ["uniform", "distance", "softmax"])
def test_votes_among_crowds_of_identical_rows(engine, vote):
    rng = np.random.default_rng(1)
    train, queries = (
        tied_table(rng, 120, numbers=1, categories=1),
        tied_table(rng, 20, numbers=1, categories=1, values=8),
    )
    check_classes(engine, train, None, 9, vote=vote, balanced=vote == "distance")
    check_amounts(engine, train, queries if vote == "softmax" else None, 9, vote=vote)


def test_the_bayes_vote_counts_equal_rows_as_one_but_tells_a_missing_number_from_the_mean(compiled, monkeypatch):
    from knnsql.kernels.search import shard

    monkeypatch.setattr(shard, "_MOST_VOTERS", 240 * 12)  # too few to list every tied row
    rng = np.random.default_rng(13)
    train = pd.DataFrame(
        {"a": [0, 1, 2, np.nan] * 60, "b": rng.choice([0.0, 1], 240), "y": rng.choice(list("uv"), 240)}
    )
    found, reordered = (
        compiled.fit(frame, "y", vote="bayes").predict(train).select("probabilities").fetchall()
        for frame in (train, shuffled(train))
    )
    assert found == reordered
    assert found == [(pytest.approx(chances),) for chances in bayes(train, train, ["a", "b"], 5)]
    left_out = compiled.fit(train, "y", vote="bayes").predict().select("probabilities").fetchall()
    assert left_out == [(pytest.approx(chances),) for chances in bayes(train, None, ["a", "b"], 5)]


def test_cosine_with_zero_and_parallel_vectors(twin):
    train = tied_table(np.random.default_rng(2), 60, numbers=2, categories=0, missing=0, values=3)
    check_neighbors(twin, train, None, 8, metric="cosine")
    check_amounts(twin, train, None, 8, metric="cosine")


def test_cosine_ties_every_multiple_of_the_commonest_direction(twin):
    """Their unit vectors differ by rounding alone, and the sketch is centred on one of them."""
    steps = np.arange(1, 200) / 7
    train = tied_table(np.random.default_rng(2), 199, numbers=2, categories=0).assign(n0=steps, n1=0.3 * steps)
    check_amounts(twin, train, train, 1, metric="cosine", scale="none")


# Shapes that take each route through the kernels: the walk, the float scan, the 8-bit scan and its fallbacks.
@pytest.mark.parametrize(
    ("numbers", "categories", "values", "options"),
    [
        (3, 0, 40, {}),
        (2, 3, 9, {"metric": "cosine"}),
        (14, 2, 3, {"metric": "manhattan"}),
        (14, 0, 50, {"metric": "minkowski", "p": 1.5}),
        (14, 0, 2, {"metric": "chebyshev"}),
        (30, 0, 1000, {}),
        (30, 1, 1000, {"match_on": ["c0"]}),
        (100, 0, 2, {"metric": "cosine", "scale": "zscore"}),
    ],
)
def test_larger_tables(compiled, numbers, categories, values, options):
    rng = np.random.default_rng(numbers)
    train, queries = (tied_table(rng, rows, numbers, categories, 0.01, values) for rows in (5000, 45))
    check_neighbors(compiled.con, train, queries, 7, **options)
    check_classes(compiled.con, train, queries, 40, **options)


@pytest.mark.parametrize(
    ("numbers", "categories", "values", "options"),
    [
        (41, 0, 1000, {"metric": "manhattan", "feature_weights": {"n0": 3, "n1": 0.1}}),
        (41, 0, 3, {"metric": "hamming"}),
        (30, 9, 1000, {}),
        (22, 18, 4, {"metric": "manhattan"}),
        (0, 30, 0, {}),
    ],
)
def test_the_8_bit_scan_with_queries_off_its_grid(compiled, monkeypatch, numbers, categories, values, options):
    from knnsql.kernels.search.quantised import Quantiser

    scans, encode = [], Quantiser.queries
    monkeypatch.setattr(Quantiser, "queries", lambda *arguments: scans.append(True) or encode(*arguments))
    rng = np.random.default_rng(numbers)
    train = tied_table(rng, 3000, numbers, categories, 0.01, values)
    queries = tied_table(rng, 45, numbers, categories, 0.01, values * 1.2)
    queries.loc[::4, queries.filter(regex="^c[01]$").columns] = "unseen"
    check_neighbors(compiled.con, train, queries, 7, **options)
    check_classes(compiled.con, train, queries, 20, **options)
    assert scans


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("noise", [1e-4, 0.3])
def test_wide_rows_in_clusters(compiled, metric, noise):
    """The tighter clusters are finer than the 8-bit grid."""
    rng = np.random.default_rng(7)
    train, queries = (tied_table(rng, rows, 100, 0, 0) for rows in (3000, 40))
    centres = rng.normal(size=(7, 100))
    for frame in (train, queries):
        frame.iloc[:, :100] = rng.normal(centres[rng.integers(0, 7, len(frame))], noise)
    check_neighbors(compiled.con, train, queries, 6, metric=metric)


@pytest.mark.parametrize("numbers", [3, 30])
@pytest.mark.parametrize("k", [1, 16, 31, 32, 33, 64, 200, 1024, 1025])
def test_every_size_of_shortlist(compiled, numbers, k):
    rng = np.random.default_rng(k)
    train, queries = (tied_table(rng, rows, numbers, 0, 0, 50) for rows in (2500, 19))
    check_neighbors(compiled.con, train, queries, k)


def test_a_query_with_too_many_ties_for_its_party_walks_alone(compiled, monkeypatch):
    from knnsql.kernels.search import sieve

    parties, walk = set(), sieve.walk
    monkeypatch.setattr(sieve, "_PARTY_PLACES", 0)
    monkeypatch.setattr(sieve, "walk", lambda *arguments: parties.add(len(arguments[6].limits)) or walk(*arguments))
    rng = np.random.default_rng(9)
    train, queries = (tied_table(rng, rows, 4, 0, 0, values) for rows, values in ((3000, 12), (45, 24)))
    check_classes(compiled.con, train, queries, 2, metric="chebyshev")
    assert parties == {1, sieve.PARTY}


def rare_categories(rng, rows):
    """Nearly every row is distinct, and as far from a query as nearly every other."""
    levels = [f"v{level}" for level in range(900)]
    return (
        tied_table(rng, rows, 1, 0).drop(columns="n0").assign(c0=rng.choice(levels, rows), c1=rng.choice(levels, rows))
    )


@pytest.mark.parametrize("check", [check_classes, check_amounts, check_neighbors])
@pytest.mark.parametrize("shard_rows", [10_000, 400])
def test_a_tie_that_holds_most_of_the_rows(compiled, monkeypatch, check, shard_rows):
    from knnsql.kernels.search import index

    monkeypatch.setattr(index, "_MAX_SHARD_ROWS", shard_rows)
    rng = np.random.default_rng(10)
    train, queries = rare_categories(rng, 1000), rare_categories(rng, 30)
    check(compiled.con, train, queries, 5)
    check(compiled.con, train.iloc[:500], None, 3)


def test_the_mean_of_a_large_tie_has_the_same_bits_in_any_row_order(compiled):
    rng = np.random.default_rng(11)
    train = pd.DataFrame({"code": [f"v{i}" for i in range(3000)], "amount": rng.lognormal(0, 6, 3000)})
    first, *others = (
        compiled.fit(train.sample(frac=1, random_state=seed), "amount", features="code")
        .predict(pd.DataFrame({"code": ["unseen"]}))
        .fetchall()
        for seed in range(4)
    )
    assert first == [("unseen", pytest.approx(train["amount"].mean()), pytest.approx(train["amount"].std(ddof=0)))]
    assert others == [first] * 3


def test_too_many_voters_to_list_are_refused(compiled, monkeypatch):
    from knnsql.kernels.search import shard

    monkeypatch.setattr(shard, "_MOST_VOTERS", 5000)
    model = compiled.fit(rare_categories(np.random.default_rng(12), 300), "label", features=["c0", "c1"])
    assert len(model.predict().fetchall()) == 300
    with refused("more than 5,000 voters"):
        model.explain().fetchall()


@pytest.mark.parametrize("outlier", [1e3, 1e9, 1e40])
@pytest.mark.parametrize("numbers", [2, 20])
def test_outliers_cost_no_precision(compiled, numbers, outlier):
    rng = np.random.default_rng(3)
    train, queries = (tied_table(rng, rows, numbers, 0, 0, 1000) for rows in (3000, 40))
    train.loc[:2, "n0"] = [outlier * 1000, outlier * 1001, -outlier * 1000]
    queries.loc[:1, "n0"] = [outlier * 1000, outlier * 500]
    check_neighbors(compiled.con, train, queries, 5, scale="none")


@pytest.mark.parametrize("check", [check_classes, check_amounts, check_neighbors])
@pytest.mark.parametrize("leave_one_out", [False, True])
def test_an_index_spilled_in_shards(compiled, monkeypatch, check, leave_one_out):
    from knnsql.kernels.search import index

    monkeypatch.setattr(index, "_MAX_SHARD_ROWS", 70)
    rng = np.random.default_rng(4)
    check(compiled.con, tied_table(rng, 300, 2, 1), None if leave_one_out else tied_table(rng, 30, 2, 1), 80)


@pytest.mark.parametrize("target", ["label", "amount"])
def test_row_order_column_order_and_threads_change_no_bit(twin, target):
    rng = np.random.default_rng(5)
    train, queries = tied_table(rng, 400, 4, values=3), tied_table(rng, 50, 4, values=4)
    train["amount"] = rng.normal(size=len(train))
    answers = []
    for threads in (1, 2, 3):
        twin.execute(f"SET threads = {threads}")
        fit(twin, train, target, scale="zscore", vote="distance")
        answers.append(sorted(ask(twin, "knn_predict", queries, "id, COLUMNS('^(pr|spread)')")))
        train, queries = (
            frame.sample(frac=1, random_state=rng)[rng.permutation(frame.columns)] for frame in (train, queries)
        )
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize(("metric", "weights"), [("euclidean", "uniform"), ("manhattan", "distance")])
def test_without_ties_answers_are_scikit_learns(twin, metric, weights):
    rng = np.random.default_rng(6)
    train, queries = (tied_table(rng, rows, missing=0, values=10**9) for rows in (300, 60))
    scaler, encoder = (
        MinMaxScaler().fit(train.filter(regex="^n")),
        OneHotEncoder().fit(train.filter(regex="^c")),
    )
    x, q = (
        np.hstack(
            [
                scaler.transform(frame.filter(regex="^n")),
                encoder.transform(frame.filter(regex="^c")).toarray(),
            ]
        )
        for frame in (train, queries)
    )
    fit(twin, train, "label", metric=metric, vote=weights)
    found = pd.DataFrame([row for (row,) in ask(twin, "knn_predict", queries, "probabilities")])
    classifier = KNeighborsClassifier(metric=metric, weights=weights).fit(x, train["label"])
    np.testing.assert_allclose(found, classifier.predict_proba(q), atol=1e-9)

    fit(twin, train, "amount", metric=metric, vote=weights)
    regressor = KNeighborsRegressor(metric=metric, weights=weights).fit(x, train["amount"])
    np.testing.assert_allclose(np.ravel(ask(twin, "knn_predict", queries, "prediction")), regressor.predict(q))


def test_mahalanobis_is_fitted_to_the_same_bits_in_any_row_order(db):
    rng = np.random.default_rng(8)
    rows = pd.DataFrame(rng.normal(size=(9000, 4)) @ rng.normal(size=(4, 4)) * [1, 1e6, 1e-6, 1], columns=list("abcd"))
    fitted, shuffled = (db.fit(frame, metric="mahalanobis").header["axes"] for frame in (rows, rows[::-1]))
    assert fitted == shuffled
    spreads = np.array([2 * axis["radius"] for axis in fitted if axis["kind"] == "input"])
    whitened = (rows / spreads) @ np.array([axis["loadings"] for axis in fitted if axis["kind"] == "blend"]).T
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(4), atol=1e-9)
