"""The one place that executes SQL."""

import uuid
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from knnsql import quoting
from knnsql.errors import KnnSqlError
from knnsql.relations import interruptible, plain_interrupts


@dataclass(frozen=True, eq=False)
class Source:
    """A table as the macros take it: by name.

    Attributes:
        name: What the macro is given.
        query: The SELECT that defines ``name`` as a CTE, unless DuckDB already knows the name.
        owner: Whatever must stay alive while a query reads it.
        codes: Columns of numbers that the user's frame marks as categories, which DuckDB cannot see.
    """

    name: str
    query: str | None = None
    owner: object = None
    codes: tuple[str, ...] = ()


def unique_name(purpose: str) -> str:
    """A table or CTE name that cannot hide one of the user's."""
    return f"knnsql_{purpose}_{uuid.uuid4().hex[:12]}"


def with_sources(select: str, sources: Sequence[Source]) -> str:
    """Put the CTEs that ``sources`` need in front of ``select``."""
    steps = [
        f"{quoting.identifier(source.name)} AS NOT MATERIALIZED (\n{source.query}\n)"
        for source in dict.fromkeys(sources)
        if source.query
    ]
    return f"WITH {', '.join(steps)}\n{select}" if steps else select


@contextmanager
def translated_errors(sql: str | None = None) -> Iterator[None]:
    """Raise DuckDB's errors as KnnSqlError, and its reports of Ctrl-C as KeyboardInterrupt."""
    try:
        with plain_interrupts():
            yield
    except duckdb.Error as error:
        raise KnnSqlError.from_duckdb(error, sql) from error


# Temporary tables that nothing refers to any more. They are dropped at the connection's next statement,
# since the garbage collector may run in the middle of another query.
_abandoned: "weakref.WeakKeyDictionary[DuckDBPyConnection, list[str]]" = weakref.WeakKeyDictionary()


class Session:
    """Runs statements on one connection and owns the temporary tables made through it."""

    def __init__(self, con: DuckDBPyConnection) -> None:
        self.con = con
        self._abandoned = _abandoned.setdefault(con, [])

    def execute(self, sql: str) -> None:
        """Run statements for their effect."""
        self.rows(sql)

    def rows(self, sql: str, sources: Sequence[Source] = ()) -> list[tuple[Any, ...]]:
        """Run a query now and return all of its rows."""
        sql = with_sources(sql, sources)
        with translated_errors(sql):
            self._drop_abandoned()
            return self.con.execute(sql).fetchall()

    def relation(self, select: str, sources: Sequence[Source] = ()) -> DuckDBPyRelation:
        """Return a query as a lazy relation, which keeps its sources alive."""
        select = with_sources(select, sources)
        with translated_errors(select):
            self._drop_abandoned()
            relation = self.con.sql(select)
        weakref.finalize(relation, list(sources).clear)
        return interruptible(relation)

    def call(self, macro: str, *arguments: object, **options: object) -> DuckDBPyRelation:
        """Return ``FROM macro(...)`` as a lazy relation. Any argument may be a Source."""
        return self.relation(*select_from(macro, *arguments, **options))

    def snapshot(self, purpose: str, select: str, sources: Sequence[Source] = ()) -> Source:
        """Store a query's rows in a temporary table that lasts as long as the returned Source."""
        table = Source(unique_name(purpose))
        self.execute(f"CREATE TEMP TABLE {table.name} AS {with_sources(select, sources)}")
        weakref.finalize(table, self._abandoned.append, table.name)
        return table

    def in_transaction(self) -> bool:
        """Whether the user has a transaction open."""
        return self.rows("SELECT txid_current()") == self.rows("SELECT txid_current()")

    def _drop_abandoned(self) -> None:
        while self._abandoned:
            self.con.execute(f"DROP TABLE IF EXISTS temp.main.{self._abandoned.pop()}")


def select_from(macro: str, *arguments: object, **options: object) -> tuple[str, list[Source]]:
    """Write ``FROM macro(...)``, and list the Sources among its arguments."""

    def named(value: object) -> object:
        return value.name if isinstance(value, Source) else value

    sources = [value for value in (*arguments, *options.values()) if isinstance(value, Source)]
    text = quoting.call(macro, *map(named, arguments), **{key: named(value) for key, value in options.items()})
    return f"FROM {text}", sources
