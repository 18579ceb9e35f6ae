"""What DuckDB needs to know about one of our UDFs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MOST_THREADS = 1024
"""The most threads that a search, a mine or a tuning starts, whatever it is asked for."""


@dataclass(frozen=True)
class Udf:
    """A vectorised UDF. It receives NULLs, and DuckDB never folds or repeats its calls.

    Attributes:
        name: Its name in SQL.
        function: A module-level function of Arrow arrays, so that it outlives every cursor.
        parameters: The SQL type of each argument.
        returns: The SQL type of the result.
    """

    name: str
    function: Callable[..., Any]
    parameters: tuple[str, ...]
    returns: str
