"""k-NN the naive way, in NumPy and pandas, from the definitions in docs/models.md."""

import numpy as np
import pandas as pd

TIE = 1e-9


def _scaler(values, scale):
    """A function from raw to scaled values, fitted on the values that are present."""
    if scale == "minmax":
        return lambda x: (x - values.min()) / (values.max() - values.min())
    if scale == "zscore":
        return lambda x: (x - values.mean()) / values.std(ddof=1)
    if scale == "rank":
        knots = np.unique(values)
        ranks = np.array([(values < knot).sum() + (values == knot).sum() / 2 for knot in knots])
        return lambda x: np.interp(x, knots, (ranks - ranks[0]) / (ranks[-1] - ranks[0]))
    return lambda x: x


def _columns(train, queries, features, scale, weights):
    """(weight, is_number, training values, query values) for each column that is not constant."""
    for name in features:
        weight = weights.get(name, 1)
        if pd.api.types.is_numeric_dtype(train[name]):
            x, q = (frame[name].to_numpy(float, na_value=np.nan) for frame in (train, queries))
            present = x[~np.isnan(x)]
            if len(set(present)) > 1:
                scaled = _scaler(present, scale)
                yield weight, True, *(scaled(np.where(np.isnan(v), present.mean(), v)) for v in (x, q))
        else:
            x, q = (frame[name].astype(object).fillna("\0missing").to_numpy() for frame in (train, queries))
            if len(set(x)) > 1:
                yield weight, False, x, q


def _cosine(columns):
    sides = [[], []]
    for weight, is_number, *values in columns:
        levels = np.unique(np.concatenate(values))
        for side, value in zip(sides, values, strict=True):
            side.append(np.sqrt(weight) * (value[:, None] if is_number else value[:, None] == levels))
    x, q = (np.hstack(side).astype(np.longdouble) for side in sides)
    lengths = np.sqrt(np.outer((q * q).sum(1), (x * x).sum(1)))
    distance = 1 - np.divide(q @ x.T, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return np.where(distance < 1e-15, 0, distance).astype(float)


def distances(train, queries, features, metric="euclidean", p=None, scale="minmax", feature_weights=None, **_):
    """The matrix of distances, queries by training rows."""
    scale = "none" if metric in ("hamming", "mahalanobis") else scale
    columns = list(_columns(train, queries, features, scale, feature_weights or {}))
    if metric == "cosine":
        return _cosine(columns)
    total = np.zeros((len(queries), len(train)))
    if metric == "mahalanobis":
        x, q = (np.column_stack([column[side] for column in columns if column[1]]) for side in (2, 3))
        gaps = q[:, None] - x[None]
        inverse = np.linalg.pinv(np.atleast_2d(np.cov(x.T)), rcond=1e-10)
        total += np.maximum(np.einsum("abi,ij,abj->ab", gaps, inverse, gaps), 0)
        columns = [column for column in columns if not column[1]]
    power = {"manhattan": 1, "hamming": 1, "chebyshev": 1, "minkowski": p}.get(metric, 2)
    for weight, is_number, x, q in columns:
        if is_number and metric != "hamming":
            term = weight * np.abs(q[:, None] - x) ** power
        else:
            term = weight * (q[:, None] != x) * (1 if metric in ("hamming", "chebyshev") else 2)
        total = np.maximum(total, term) if metric == "chebyshev" else total + term
    return total ** (1 / power)


def eligible_distances(train, queries, features, match_on=(), **options):
    """As `distances`, with infinity where a row may not be a neighbour. No queries means leave-one-out."""
    asked = train if queries is None else queries
    matrix = distances(train, asked, features, **options)
    for name in match_on:
        x, q = (frame[name].astype(object).fillna("\0missing").to_numpy() for frame in (train, asked))
        matrix[q[:, None] != x] = np.inf
    if queries is None:
        np.fill_diagonal(matrix, np.inf)
    matrix[asked[features].isna().all(axis=1).to_numpy()] = np.inf
    return matrix


def shares(row, k):
    """The part of a vote that each training row casts."""
    k = min(k, np.isfinite(row).sum())
    if k == 0:
        return np.zeros(len(row))
    last = np.sort(row)[k - 1]
    tied = np.abs(row - last) <= TIE * last
    nearer = (row < last) & ~tied
    return nearer + tied * (k - nearer.sum()) / tied.sum()


def vote_weights(row, k, vote, power=2):
    cast = shares(row, k)
    near = np.where(cast > 0, row, 1)
    if vote == "distance":
        return cast * (row == 0) if (row == 0).any() else cast / near
    return cast * np.exp(-(near**power)) if vote == "softmax" else cast


def classify(row, labels, k, vote="uniform", balanced=False):
    """(prediction, {class: probability}), or (None, None) with no voter."""
    weights = vote_weights(row, k, vote)
    if not weights.any():
        return None, None
    votes = {c: weights[labels == c].sum() / ((labels == c).sum() if balanced else 1) for c in set(labels)}
    leaders = [c for c in votes if votes[c] >= max(votes.values()) * (1 - TIE)]
    nearest = {c: row[labels == c].min() for c in leaders}
    leaders = [c for c in leaders if nearest[c] <= min(nearest.values()) * (1 + TIE)]
    winner = min(leaders, key=lambda c: (-(labels == c).sum(), c))
    return winner, {c: value / sum(votes.values()) for c, value in votes.items()}


def regress(row, amounts, k, vote="distance"):
    """(prediction, spread), or (None, None) with no voter."""
    weights = vote_weights(row, k, vote)
    if not weights.any():
        return None, None
    mean = np.average(amounts, weights=weights)
    return mean, np.sqrt(np.average((amounts - mean) ** 2, weights=weights))


def nearest_keys(row, keys, k):
    """The keys of the k nearest rows, by distance and then key. Nearer rows than the k-th are tied in runs."""
    voters = np.flatnonzero(shares(row, k))
    ordered = np.sort(row[voters])
    starts = [d for i, d in enumerate(ordered) if i == 0 or d > ordered[i - 1] * (1 + TIE)]
    last = ordered[:k].max(initial=0)
    runs = np.where(row[voters] >= last * (1 - TIE), np.inf, np.searchsorted(starts, row[voters], side="right"))
    return [key for _, key in sorted(zip(runs, keys[voters], strict=True))[:k]]
