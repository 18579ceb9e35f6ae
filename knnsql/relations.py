"""Make Ctrl-C arrive as KeyboardInterrupt.

DuckDB reports it as a RuntimeError or, if a UDF was running, as invalid input. A program that retries on errors
would swallow both.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
from duckdb import DuckDBPyRelation


@contextmanager
def plain_interrupts() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, RuntimeError) as error:
        if str(error) == "Query interrupted" or "executing the UDF: KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        with plain_interrupts():
            result = method(*arguments, **options)
        return interruptible(result) if type(result) is DuckDBPyRelation else result

    return call


_METHODS = {
    name: _guarded(method)
    for name, method in inspect.getmembers(DuckDBPyRelation, inspect.isfunction)
    if not name.startswith("_")
}
_Interruptible = type("DuckDBPyRelation", (DuckDBPyRelation,), {"__slots__": (), **_METHODS})


def interruptible(relation: DuckDBPyRelation) -> DuckDBPyRelation:
    """``relation`` itself, now raising KeyboardInterrupt on Ctrl-C, as will the relations derived from it."""
    relation.__class__ = _Interruptible
    return relation
