"""What the plots share: reading a result, making axes and writing labels."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import pandas as pd
from duckdb import DuckDBPyRelation
from matplotlib.axes import Axes

from knnsql.errors import KnnSqlError
from knnsql.session import translated_errors

Result: TypeAlias = DuckDBPyRelation | pd.DataFrame

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#b8b8b8"


def read(result: Result, source: str, columns: Sequence[str], limit: int | None = None) -> pd.DataFrame:
    """The first ``limit`` rows of a result of ``source``, which must have ``columns`` and some rows."""
    if not isinstance(result, DuckDBPyRelation | pd.DataFrame):
        raise KnnSqlError(f"cannot plot a {type(result).__name__}; pass the result of {source}")
    for name in columns:
        if name not in result.columns:
            raise KnnSqlError(f'the table to plot has no column "{name}"; pass the result of {source}')
    if isinstance(result, DuckDBPyRelation):
        with translated_errors():
            result = (result if limit is None else result.limit(limit)).df()
    if result.empty:
        raise KnnSqlError(f"there is nothing to plot: {source} gave no rows")
    return result.iloc[:limit].reset_index(drop=True)


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """``ax``, or the axes of a new figure of this size in inches."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def label(value: Any, width: int = 28) -> str:
    """A name or value on one line. A long one loses its middle, since similar names differ at either end."""
    text = "NULL" if pd.isna(value) else " ".join(str(value).split())
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[1 - (width + 1) // 2 :]}"
    return text.replace("$", r"\$")  # matplotlib would read $...$ as mathematics
