"""Small labelled tables, and items and the bayes vote the naive way."""

import math

import numpy as np
import oracle
import pandas as pd

FEATURES = ["count", "size", "colour"]


def mixed(rows, seed, classes=3):
    """Rows full of ties and NULLs, with a class `y` and an `amount` that both depend on the features."""
    random = np.random.default_rng(seed)
    count, size, colour = (random.integers(0, high, rows) for high in (4, 7, 3))
    signal = count + colour + random.normal(0, 1, rows)
    return pd.DataFrame(
        {
            "count": count.astype(float),
            "size": np.where(random.random(rows) < 0.1, np.nan, size / 2),
            "colour": np.where(random.random(rows) < 0.1, None, np.array(["red", "green", "blue"])[colour]),
            "y": np.array(list("abcdef"))[np.clip(signal * classes / 6, 0, classes - 1).astype(int)],
            "amount": 10 * signal,
        }
    )


def shuffled(frame, seed=0):
    """The same table with its rows and columns in another order."""
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)[frame.columns[::-1]]


def store(con, **frames):
    for name, frame in frames.items():
        con.from_df(frame).create(name)


def cuts(values, bins=5):
    present = np.sort(values.dropna().to_numpy())
    return sorted({present[math.ceil(i * len(present) / bins) - 1] for i in range(1, bins)})


def items(values, fitted_on=None, bins=5):
    """Each value's item as text: its category, or the number of cuts below it."""
    if pd.api.types.is_numeric_dtype(values):
        edges = cuts(values if fitted_on is None else fitted_on, bins)
        values = values.map(lambda x: str(sum(cut < x for cut in edges)), na_action="ignore")
    return values.astype(object).fillna("missing").to_numpy(str)


def bayes(train, queries, features, k, balanced=False, **options):
    """For each query {class: probability} by naive Bayes on its voters. No queries means leave-one-out."""
    asked = train if queries is None else queries
    known = {name: items(train[name]) for name in features}
    wanted = {name: items(asked[name], train[name]) for name in features}
    labels = train["y"].to_numpy(str)
    for i, row in enumerate(oracle.eligible_distances(train, queries, features, **options)):
        cast = oracle.shares(row, k)
        scores = dict.fromkeys(labels.tolist(), 0.0)
        for label in set(labels[cast > 0]):
            votes = cast * (labels == label)
            scores[label] = (votes.sum() + 1) / ((labels == label).sum() if balanced else 1)
            for name in features:
                same = votes[known[name] == wanted[name][i]].sum()
                scores[label] *= (same + 1) / (votes.sum() + len(set(known[name])))
        yield {label: score / sum(scores.values()) for label, score in scores.items()}
