"""The options of a fit, as keyword arguments."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal, TypeAlias, TypedDict

from knnsql.errors import KnnSqlError
from knnsql.session import Source

Columns: TypeAlias = str | Sequence[str]
"""One column name, or several."""


class ColumnOptions(TypedDict, total=False):
    """Which columns are features, and of what kind.

    Attributes:
        key: Names the training rows in results. Default: a column called ``id``, else the row's position.
        features: The columns to compare. Default: all but the target, the key and identifiers.
        exclude: Columns to leave out.
        categorical: Numeric columns to treat as codes.
        task: Default: by the target's type.
    """

    key: str | None
    features: Columns | None
    exclude: Columns | None
    categorical: Columns | None
    task: Literal["classify", "regress"] | None


class ModelOptions(ColumnOptions, total=False):
    """Every option of a model. ``docs/models.md`` explains each.

    Attributes:
        k: The number of voters. Default: 5.
        metric: Default: euclidean, or manhattan with KNNBA.
        p: The power of the Minkowski metric.
        scale: Default: minmax.
        feature_weights: A weight per column (others get 1), or the method that finds them.
        min_support: KNNBA's least share of rows for an item.
        min_confidence: KNNBA's least share of an item's rows in one class.
        vote: Default: uniform to classify, distance to regress.
        balanced: Divide each vote by its class's frequency.
        match_on: Columns on which a neighbour must equal the query.
    """

    k: int | None
    metric: Literal["euclidean", "manhattan", "minkowski", "chebyshev", "hamming", "cosine", "mahalanobis"] | None
    p: float | None
    scale: Literal["minmax", "zscore", "rank", "none"] | None
    feature_weights: Mapping[str, float] | Literal["uniform", "knnba", "mutual_info", "chi2", "waknn", "learned"] | None
    min_support: float | None
    min_confidence: float | None
    vote: Literal["uniform", "distance", "softmax", "bayes"] | None
    balanced: bool | None
    match_on: Columns | None


def as_list(columns: Columns | None) -> list[str]:
    """Column names as a list."""
    return [] if columns is None else [columns] if isinstance(columns, str) else list(columns)


def macro_options(
    source: Source, target: str | None, options: Mapping[str, Any], known: Any = ModelOptions
) -> dict[str, Any]:
    """Check the names of ``options`` against the TypedDict ``known``, and add what ``source`` says of its columns."""
    names = sorted(known.__optional_keys__)
    for name in options.keys() - set(names):
        close = get_close_matches(name, names, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"use any of {', '.join(names)}"
        raise KnnSqlError(f"there is no option {name!r}; {remedy}")
    # A frame's column labels may be numbers, and weights may come as a pandas Series.
    arguments = {"target": target if target is None else str(target), **options}
    if hasattr(options.get("feature_weights"), "items"):
        arguments["feature_weights"] = dict(options["feature_weights"].items())
    if source.codes:
        arguments["categorical"] = [*as_list(options.get("categorical")), *source.codes]
        if str(target).lower() in map(str.lower, source.codes):
            arguments["task"] = options.get("task") or "classify"
    return arguments
