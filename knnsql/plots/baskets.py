"""The plot of association rules."""

from collections.abc import Iterable

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from knnsql.plots.canvas import Result, axes, label, read

_MOST_RULES = 20_000


def rules(result: Result, *, top: int = 5, ax: Axes | None = None) -> Axes:
    """Rules by support and confidence, coloured by lift, from ``db.rules()``. The ``top`` by lift are named.

    Only the first 20,000 are drawn, which in that result are those of the highest lift.
    """
    columns = ["antecedent", "consequent", "support", "confidence", "lift"]
    found = read(result, "db.rules()", columns, limit=_MOST_RULES + 1)
    title = f"The first {_MOST_RULES:,} rules" if len(found) > _MOST_RULES else f"Rules ({len(found):,})"
    found = found.head(_MOST_RULES).sort_values("lift", ascending=False, kind="stable")
    named = found.head(top)
    ax = axes(ax, 7.5, 4.2 + 0.17 * len(named))
    drawn = found.iloc[::-1]  # the highest lift on top
    size = 28 if len(found) < 1000 else 8
    dots = ax.scatter(drawn.support, drawn.confidence, size, drawn.lift, cmap="viridis_r", alpha=0.85, linewidths=0)
    ax.figure.colorbar(dots, ax=ax, label="lift")
    ax.margins(0.1)
    # Most rules lie just above the least support, which a linear axis would squeeze into a stripe.
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="support", ylabel="confidence", title=title)
    ax.grid(alpha=0.3)
    lines = []
    for place, (_, rule) in enumerate(named.iterrows(), 1):
        # Strong rules crowd together, so their numbers fan out.
        ax.annotate(
            str(place),
            (rule.support, rule.confidence),
            (4 + 9 * place, 14 if place % 2 else -16),
            textcoords="offset points",
            fontsize="small",
            bbox={"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.5},
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "color": "black"},
        )
        lines.append(f"{place}  {_items(rule.antecedent)} → {_items(rule.consequent)}  (lift {rule.lift:.3g})")
    ax.annotate(
        "\n".join(lines),
        (0, 0),
        (0, -40),
        xycoords="axes fraction",
        textcoords="offset points",
        va="top",
        fontsize="small",
    )
    return ax


def _items(items: Iterable[object]) -> str:
    return label(", ".join(map(str, items)), 44)
