"""The facade's entry point: a connection with the macros as methods."""

import os
from types import TracebackType
from typing import Self

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from knnsql.facade.baskets import BasketMethods
from knnsql.facade.fitting import FittingMethods
from knnsql.facade.imputing import ImputingMethods
from knnsql.facade.preprocessing import PreprocessingMethods
from knnsql.facade.validation import ValidationMethods
from knnsql.facade.weights import WeightMethods
from knnsql.registration import register, release
from knnsql.session import Session, translated_errors


class Database(FittingMethods, ImputingMethods, ValidationMethods, WeightMethods, PreprocessingMethods, BasketMethods):
    """A DuckDB connection on which knnsql is registered. Make one with :func:`connect`."""

    def sql(self, query: str) -> DuckDBPyRelation:
        """Run any SQL, macros included, as ``con.sql`` does."""
        return self._session.relation(query)

    def close(self) -> None:
        """Close the connection."""
        self.con.close()
        release(self.con)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


def connect(database: str | os.PathLike[str] | DuckDBPyConnection = ":memory:", *, read_only: bool = False) -> Database:
    """Open a DuckDB file, an in-memory database or an existing connection, and register knnsql on it."""
    if not isinstance(database, DuckDBPyConnection):
        with translated_errors():
            database = duckdb.connect(os.fspath(database), read_only=read_only)
    return Database(Session(register(database)))
