"""The plot of one prediction's neighbours."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from knnsql.errors import KnnSqlError
from knnsql.plots.canvas import GREY, Result, axes, label, read

_COLUMNS = [
    "neighbor_rank",
    "neighbor_key",
    "neighbor_distance",
    "neighbor_target",
    "vote_share",
    "contributions",
]
# Pale enough to write on.
_COLOURS = ["#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff"]
_CHARACTERS_ACROSS = 62


def explain(result: Result, *, top: int = 15, prefix: str = "", ax: Axes | None = None) -> Axes:
    """The ``top`` nearest voters of the first row of ``model.explain()``. Filter it to pick another row.

    Each bar is a voter's distance, divided among the features that make it up and marked with the voter's
    values. The legend has the row's own values. ``prefix`` is the one given to ``explain``.
    """
    columns = [prefix + name for name in _COLUMNS]
    rows = read(result, "model.explain()", columns, limit=top + 1)[columns].set_axis(_COLUMNS, axis="columns")
    if pd.isna(rows.neighbor_rank[0]):
        raise KnnSqlError("there is nothing to plot: the first row has no voters; filter for another row")
    voters = rows[(rows.neighbor_rank.fillna(1) == 1).cumsum() <= 1]
    title = f"The nearest {top} voters" if len(voters) > top else "Who voted"
    voters = voters.head(top)
    ax = axes(ax, 8, 1.9 + 0.3 * len(voters))
    _draw_distances(ax, voters)
    ax.set_yticks(range(len(voters)), [_caption(voter) for _, voter in voters.iterrows()])
    ax.set(xlabel="distance", xlim=(0, None), ylim=(len(voters) - 0.4, -0.6), ylabel="key: target (vote)")
    ax.set_title(f"{title}, and where they differ")
    return ax


def _caption(voter: "pd.Series[Any]") -> str:
    key, target = label(voter["neighbor_key"], 16), _brief(voter["neighbor_target"], 20)
    return f"{key}: {target} ({voter['vote_share']:.0%})"


def _brief(value: object, width: int) -> str:
    """A value as a label, without the last digits of a long fraction."""
    if re.fullmatch(r"-?\d+\.\d+(e[-+]?\d+)?", str(value)):
        number = float(str(value))
        value = f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"
    return label(value, width)


def _draw_distances(ax: Axes, voters: pd.DataFrame) -> None:
    distances = voters.neighbor_distance.to_numpy()
    parts = pd.DataFrame([{"voter": nth, **part} for nth, row in enumerate(voters.contributions) for part in row])
    parts["length"] = parts.share.astype(float).fillna(0) * distances[parts.voter]
    totals = parts.groupby("feature").length.sum()
    named = totals[totals > 0].nlargest(len(_COLOURS)).index
    # The whole distance lies underneath, and shows where no named feature covers it.
    ax.barh(range(len(voters)), distances, color=GREY)
    starts, legend = np.zeros(len(voters)), []
    for feature, colour in zip(named, _COLOURS, strict=False):
        own = parts[parts.feature == feature]
        bars = ax.barh(own.voter, own.length, left=starts, color=colour)
        room = own.length / distances.max() * _CHARACTERS_ACROSS
        values = [_brief(value, 20) for value in own.neighbor_value]
        fitting = [text if len(text) <= width else "" for text, width in zip(values, room, strict=True)]
        ax.bar_label(bars, fitting, label_type="center", fontsize="x-small")
        legend.append(Patch(color=colour, label=f"{label(feature, 22)} = {_brief(own.value.iloc[0], 14)}"))
        starts = starts + own.length.to_numpy()
    if len(named) < (totals > 0).sum():
        legend.append(Patch(color=GREY, label="other features"))
    if legend:
        labels = [str(patch.get_label()) for patch in legend]
        ax.legend(
            legend,
            labels,
            title="this row",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize="small",
        )
