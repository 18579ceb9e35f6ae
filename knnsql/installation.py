"""Store the macros in a database, for clients without Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from duckdb import DuckDBPyConnection

from knnsql import macros
from knnsql.errors import KnnSqlError
from knnsql.quoting import identifier, literal
from knnsql.registration import session_on
from knnsql.session import Session

OLDEST_STORAGE = "v1.4.0"
"""The first storage format that can hold typed macro parameters."""

_INTERNAL = ("_knn_", "_apriori_")
_MANIFEST = "_knn_installed"


def install(con: DuckDBPyConnection) -> DuckDBPyConnection:
    """Store the macros in the current database and schema of ``con``, and return it.

    The macros of an earlier install are replaced or dropped, and the user's own stay. It happens whole or not
    at all: inside the user's transaction if one is open, else in one of its own.
    """
    session = session_on(con)
    schema = _writable_schema(session)
    drops = [f"DROP MACRO {schema}.{identifier(name)};" for name in _earlier_macros(session, schema)]
    # Without the schema, a comment would land on the temporary macro that `register` made.
    creates = re.sub(
        r"^COMMENT ON MACRO (TABLE )?",
        lambda found: f"{found[0]}{schema}.",
        _statements(),
        flags=re.MULTILINE,
    )
    with _transaction(session):
        session.execute("\n".join([*drops, creates]))
    return con


def script() -> str:
    """What :func:`install` creates, as a script for any DuckDB client."""
    return (
        f"-- knnsql's macros. They need DuckDB 2.0, and storage version {OLDEST_STORAGE} or later.\n"
        f"BEGIN;\n\n{_statements()}\nCOMMIT;\n"
    )


def _public_names() -> list[str]:
    names = re.findall(r"^CREATE OR REPLACE MACRO (\w+)", macros.portable_script(), flags=re.MULTILINE)
    return sorted({name for name in names if not name.startswith(_INTERNAL)})


def _statements() -> str:
    return (
        f"{macros.portable_script()}\n"
        "-- The public macros above, so that a later install can tell them from the user's own.\n"
        f"CREATE OR REPLACE MACRO {_MANIFEST}() AS {literal(_public_names())};\n"
    )


def outdated_storage(session: Session) -> str | None:
    """The storage version of the current database, if it is too old to hold the macros."""
    [(storage,)] = session.rows(
        "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = current_database()"
    )
    return storage if storage and _numbers(storage) < _numbers(OLDEST_STORAGE) else None


def _writable_schema(session: Session) -> str:
    [(database, schema, path, read_only)] = session.rows("""
        SELECT database_name, current_schema(), path, readonly
        FROM duckdb_databases() WHERE database_name = current_database()""")
    if read_only:
        raise KnnSqlError(f"{path!r} is open read-only; open it for writing to install, or use register")
    if storage := outdated_storage(session):
        raise KnnSqlError(
            f"{path!r} has storage version {storage}, too old to hold the macros; close it and run"
            f" `knnsql install --upgrade` on it, after which it needs DuckDB {OLDEST_STORAGE} or later"
        )
    return f"{identifier(database)}.{identifier(schema)}"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _earlier_macros(session: Session, schema: str) -> list[str]:
    """The stored macros that are ours: a name comes twice if it has both a scalar and a table macro."""
    stored = [
        name
        for name, _ in session.rows("""
            SELECT DISTINCT lower(function_name), function_type FROM duckdb_functions()
            WHERE database_name = current_database() AND schema_name = current_schema()
                AND function_type IN ('macro', 'table_macro')""")
    ]
    if _MANIFEST in stored:
        [(ours,)] = session.rows(f"SELECT {schema}.{_MANIFEST}()")
    else:
        ours = _public_names() if any(name.startswith(_INTERNAL) for name in stored) else []
    for name in _public_names():
        if name in stored and name not in ours:
            raise KnnSqlError(f"the database has a macro {name} that is not ours; rename or drop it first")
    return [name for name in stored if name in ours or name.startswith(_INTERNAL)]


@contextmanager
def _transaction(session: Session) -> Iterator[None]:
    if session.in_transaction():
        yield
        return
    session.execute("BEGIN")
    try:
        yield
    except BaseException:
        session.execute("ROLLBACK")
        raise
    session.execute("COMMIT")
