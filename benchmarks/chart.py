"""Draw the README's chart from the first table, of searches in docs/performance.md."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"


def ratios() -> dict[str, float]:
    paragraphs = (DOCS / "performance.md").read_text(encoding="utf-8").split("\n\n")
    table = next(paragraph for paragraph in paragraphs if paragraph.startswith("|"))
    heading, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    return {row[heading.index("Work")]: float(row[heading.index("Ratio")]) for row in rows}


def main() -> None:
    measured = dict(sorted(ratios().items(), key=lambda item: item[1]))
    figure, axes = plt.subplots(figsize=(8, 0.22 * len(measured) + 0.9), layout="constrained")
    colours = ["#1f77b4" if ratio >= 1 else "#b0b0b0" for ratio in measured.values()]
    axes.barh(list(measured), [ratio - 1 for ratio in measured.values()], left=1, color=colours)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="times as fast as the fastest peer, table in to table out", ymargin=0.01)
    axes.set_xticks(ticks := [0.1, 0.2, 0.5, 1, 2, 5, 10, 20], [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
