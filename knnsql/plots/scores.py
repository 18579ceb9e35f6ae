"""Plots that judge a model: its k, its weights and its mistakes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from knnsql.plots.canvas import BLUE, ORANGE, Result, axes, label, read

_SCORES = {"error": "error rate", "brier": "Brier score", "rmse": "RMSE", "mae": "MAE"}
_MOST_CLASSES_WITH_COUNTS = 15


def choose_k(result: Result, *, ax: Axes | None = None) -> Axes:
    """Error against k, from ``model.choose_k()``, with the best k marked."""
    scores = read(result, "model.choose_k()", ["k", "best"]).sort_values("k")
    ax = axes(ax, 6.4, 3.8)
    for name, colour in zip([name for name in _SCORES if name in scores], (BLUE, ORANGE), strict=False):
        ax.plot(scores.k, scores[name], color=colour, marker="." if len(scores) <= 50 else "", label=_SCORES[name])
    for best in scores.k[scores.best]:
        ax.axvline(best, color="dimgrey", linestyle=":", label=f"best k = {best}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="k", ylabel="lower is better", title="Error against k")
    ax.grid(axis="y", alpha=0.3)
    ax.legend()
    return ax


def feature_weights(result: Result, *, top: int = 25, ax: Axes | None = None) -> Axes:
    """The ``top`` heaviest features, from ``db.feature_weights()`` or ``model.describe()``."""
    weights = read(result, "db.feature_weights() or model.describe()", ["feature", "weight"]).dropna(subset="weight")
    shown = weights.sort_values(["weight", "feature"], ascending=[False, True]).head(top)
    ax = axes(ax, 6.4, 1.1 + 0.26 * len(shown))
    bars = ax.barh(range(len(shown)), shown.weight, color=BLUE, tick_label=[label(name) for name in shown.feature])
    ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small")
    ax.margins(x=0.12)
    cut = f": the heaviest {len(shown)} of {len(weights):,}" if len(shown) < len(weights) else ""
    ax.set(xlabel="weight", xlim=(0, None), ylim=(len(shown) - 0.4, -0.6), title=f"Feature weights{cut}")
    return ax


def confusion(result: Result, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """The confusion matrix, from ``model.confusion()``. All but the ``top`` commonest classes are pooled.

    Each cell is shaded by its share of the actual class, so that rare classes show clearly too.
    """
    pairs = read(result, "model.confusion()", ["actual", "predicted", "count"])
    counts, names = _matrix(pairs, top)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(2.2 + 0.3 * len(names), 7.5) + 0.07 * max(map(len, names))
    ax = axes(ax, side + 1.2, side)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, format=PercentFormatter(1), label="share of the actual class")
    if len(names) <= _MOST_CLASSES_WITH_COUNTS:
        for row, column in zip(*np.nonzero(counts), strict=True):
            colour = "white" if shares[row, column] > 0.55 else "black"
            size = "medium" if len(names) <= 5 else "x-small"
            ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, fontsize=size)
    ax.set_yticks(range(len(names)), names)
    ax.set_xticks(range(len(names)), names)
    if max(map(len, names)) * len(names) > 30:
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    ax.spines[:].set_visible(True)
    ax.set(xlabel="predicted", ylabel="actual", title="Confusion matrix")
    return ax


def _matrix(pairs: pd.DataFrame, top: int) -> tuple[np.ndarray, list[str]]:
    """The counts, actual by predicted, and the label of each row and column."""
    both = pd.concat([pairs.actual.astype(object), pairs.predicted.astype(object)])
    codes, classes = pd.factorize(both, sort=True, use_na_sentinel=False)
    actual, predicted = np.split(codes, 2)
    sizes = np.bincount(actual, pairs["count"], len(classes))
    kept = np.sort(np.argsort(-sizes, kind="stable")[:top])
    names = [label(name) for name in classes[kept]]
    if len(kept) < len(classes):
        names.append(f"({len(classes) - len(kept):,} others)")
    places = np.full(len(classes), len(kept))
    places[kept] = np.arange(len(kept))
    counts = np.zeros((len(names), len(names)), dtype=np.int64)
    np.add.at(counts, (places[actual], places[predicted]), pairs["count"])
    return counts, names
