"""Sums of per-axis terms between every query and every reference row, and their gradients.

Positions are float32 arrays of axes by rows. Results and ``pull``, the gradient of a loss by each pair's sum,
are queries by references.
"""

import numpy as np

from knnsql.kernels.learning.sample import Floats, Integers


def power_sums(queries: Floats, references: Floats, power: int) -> Floats:
    """Return Σ |q − r| ** power for each pair; the power is 1 or 2."""
    if power == 2:
        sums = np.einsum("ai,aj->ij", -2 * queries, references)
        sums += np.square(queries).sum(axis=0)[:, None]
        sums += np.square(references).sum(axis=0)
        return sums
    # |q − r| = 2·max(q, r) − q − r saves one pass over the pairs for every axis.
    sums = np.zeros((queries.shape[1], references.shape[1]), np.float32)
    larger = np.empty_like(sums)
    for query, reference in zip(queries, references, strict=True):
        sums += np.maximum(query[:, None], reference, out=larger)
    sums *= 2
    sums -= queries.sum(axis=0)[:, None]
    sums -= references.sum(axis=0)
    return sums


def power_sum_gradients(queries: Floats, references: Floats, power: int, pull: Floats) -> tuple[Floats, Floats]:
    """Return the loss's gradients by the positions of the queries and of the references."""
    on_query, on_reference = pull.sum(axis=1), pull.sum(axis=0)
    if power == 2:
        return (
            2 * (queries * on_query - np.einsum("aj,ij->ai", references, pull)),
            2 * (references * on_reference - np.einsum("ai,ij->aj", queries, pull)),
        )
    # Equal positions count as "below". They move together, so their two gradients cancel.
    by_query, by_reference = np.empty_like(queries), np.empty_like(references)
    above = np.empty_like(pull)
    for axis, (query, reference) in enumerate(zip(queries, references, strict=True)):
        np.multiply(pull, query[:, None] > reference, out=above)
        np.einsum("ij->i", above, out=by_query[axis])
        np.einsum("ij->j", above, out=by_reference[axis])
    return 2 * by_query - on_query, on_reference - 2 * by_reference


def mismatches(queries: Integers, references: Integers) -> Integers:
    """Return, for each nominal feature and pair, whether the two codes differ."""
    return queries[:, :, None] != references[:, None, :]


def weighted_sum(weights: Floats, terms: Floats | Integers) -> Floats:
    """Add up terms given as features by queries by references."""
    return np.einsum("f,fij->ij", weights.astype(np.float32), terms)


def keep_apart(sums: Floats, queries: Integers, references: Integers, segments: Integers) -> None:
    """Push rows of other segments behind a query's own, and the query's own row behind them all."""
    beyond = 2 * float(sums.max()) + 100
    if segments.any():
        sums[segments[queries, None] != segments[references]] += beyond
    sums[queries[:, None] == references] = 3 * beyond
