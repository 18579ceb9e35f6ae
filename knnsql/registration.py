"""Put the macros and UDFs on a connection."""

import threading
import uuid
import weakref

import duckdb
from duckdb import DuckDBPyConnection
from duckdb.func import ARROW, SPECIAL

from knnsql import macros
from knnsql.errors import KnnSqlError
from knnsql.session import Session
from knnsql.udfs.definition import Udf
from knnsql.udfs.nearest import memo
from knnsql.udfs.registry import UDFS

# UDFs belong to the whole database, so two threads registering at once would conflict.
_registering = threading.Lock()
_tokens: weakref.WeakKeyDictionary[DuckDBPyConnection, str] = weakref.WeakKeyDictionary()


def register(con: DuckDBPyConnection) -> DuckDBPyConnection:
    """Add the macros and UDFs to ``con`` and return it.

    Nothing is written to the database file, so read-only files work. Macros are private to a
    connection: register each cursor that uses them. Calling this twice does no harm.
    """
    session = session_on(con)
    with _registering:
        missing = [udf for udf in UDFS if not _exists(session, udf)]
        if missing and session.in_transaction():
            # An open transaction cannot see what another connection creates.
            _create_udfs(con, missing)
        elif missing:
            # What a cursor creates outlives it, and `con` keeps no record that a rollback could outdate.
            with con.cursor() as cursor:
                _create_udfs(cursor, missing)
    session.execute(f"{macros.session_script()}\nCREATE OR REPLACE TEMP MACRO _knn_connection() AS '{_token(con)}'")
    return con


def release(con: DuckDBPyConnection) -> None:
    """Free the indexes that are remembered for ``con``, without waiting for it to be collected."""
    memo.forget(_token(con))


def _token(con: DuckDBPyConnection) -> str:
    """What the search's memo calls this connection. What it holds for it is dropped with the connection."""
    if con not in _tokens:
        _tokens[con] = uuid.uuid4().hex
        weakref.finalize(con, memo.forget, _tokens[con])
    return _tokens[con]


def session_on(con: object) -> Session:
    """A Session on what should be a DuckDB connection."""
    if not isinstance(con, DuckDBPyConnection):
        raise KnnSqlError(f"con is {con!r}; pass a DuckDB connection, such as duckdb.connect('shop.duckdb')")
    return Session(con)


def _exists(session: Session, udf: Udf) -> bool:
    # Binding a call is far quicker than listing duckdb_functions(), and a failure spares the transaction.
    arguments = ", ".join(f"NULL::{parameter}" for parameter in udf.parameters)
    try:
        session.relation(f"SELECT system.main.{udf.name}({arguments})")
    except KnnSqlError:
        return False
    return True


def _create_udfs(con: DuckDBPyConnection, udfs: list[Udf]) -> None:
    try:
        for udf in udfs:
            con.create_function(
                udf.name,
                udf.function,
                [duckdb.sqltype(parameter) for parameter in udf.parameters],
                duckdb.sqltype(udf.returns),
                type=ARROW,
                null_handling=SPECIAL,
                side_effects=True,
            )
    except duckdb.Error as error:
        # A connection refuses a name that it has created before, even if that was rolled back.
        raise KnnSqlError(
            f"cannot register during this transaction ({error}); call register before it begins"
        ) from error
