"""The options of a fit and of mining, as keyword arguments."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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


class MiningOptions(TypedDict, total=False):
    """Which itemsets are frequent.

    Attributes:
        min_support: The least share of baskets. Default: 0.01.
        min_count: The least number of baskets, in place of ``min_support``.
        max_len: The most items in a set.
        max_results: Refuse past this many. Default: 10 million.
    """

    min_support: float | None
    min_count: int | None
    max_len: int | None
    max_results: int | None


class ItemsetOptions(MiningOptions, total=False):
    """Every option of itemsets.

    Attributes:
        kind: Every frequent itemset (the default), or only the closed or the maximal ones.
    """

    kind: Literal["frequent", "closed", "maximal"] | None


class RuleOptions(MiningOptions, total=False):
    """Every option of rules.

    Attributes:
        min_confidence: Default: 0.5.
        min_lift: The least lift.
        max_consequent: The most items in a consequent.
        antecedent_in: The only items that an antecedent may hold.
        consequent_in: The only items that a consequent may hold.
        redundant: False drops each rule that one with a smaller antecedent equals in confidence.
    """

    min_confidence: float | None
    min_lift: float | None
    max_consequent: int | None
    antecedent_in: Iterable[object] | None
    consequent_in: Iterable[object] | None
    redundant: bool | None


def as_list(columns: Columns | None) -> list[str]:
    """Column names as a list."""
    return [] if columns is None else [columns] if isinstance(columns, str) else list(columns)


def checked(options: Mapping[str, Any], known: Any) -> dict[str, Any]:
    """``options``, unless one is not in the TypedDict ``known``. Generators become lists, which can be read twice."""
    names = sorted(known.__optional_keys__)
    for name in options.keys() - set(names):
        close = get_close_matches(name, names, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"use any of {', '.join(names)}"
        raise KnnSqlError(f"there is no option {name!r}; {remedy}")
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}


def macro_options(
    source: Source, target: str | None, options: Mapping[str, Any], known: Any = ModelOptions
) -> dict[str, Any]:
    """The ``checked`` options of a fit, with what ``source`` says of its columns."""
    options = checked(options, known)
    # A frame's column labels may be numbers, and weights may come as a pandas Series.
    arguments = {"target": target if target is None else str(target), **options}
    if hasattr(options.get("feature_weights"), "items"):
        arguments["feature_weights"] = dict(options["feature_weights"].items())
    if source.codes:
        arguments["categorical"] = [*as_list(options.get("categorical")), *source.codes]
        if str(target).lower() in map(str.lower, source.codes):
            arguments["task"] = options.get("task") or "classify"
    return arguments
