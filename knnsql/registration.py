"""Put the macros and UDFs on a connection, or the macros alone into a database file."""

import threading

import duckdb
from duckdb import DuckDBPyConnection
from duckdb.func import ARROW, SPECIAL

from knnsql import macros
from knnsql.errors import KnnSqlError
from knnsql.session import Session
from knnsql.udfs.definition import Udf
from knnsql.udfs.registry import all_udfs

# UDFs belong to the whole database, so two threads registering at once would conflict.
_registering = threading.Lock()


def register(con: DuckDBPyConnection) -> DuckDBPyConnection:
    """Add the macros and UDFs to ``con`` and return it.

    Nothing is written to the database file, so read-only files work. Macros are private to a
    connection: register each cursor that uses them. Calling this twice does no harm.
    """
    session = Session(con)
    with _registering:
        known = {name for (name,) in session.rows("SELECT DISTINCT function_name FROM duckdb_functions()")}
        missing = [udf for udf in all_udfs() if udf.name not in known]
        if session.in_transaction():
            # An open transaction cannot see what another connection creates.
            _create_udfs(con, missing)
        else:
            # A connection remembers the names it has created, even rolled back, and refuses them again.
            with con.cursor() as cursor:
                _create_udfs(cursor, missing)
    session.execute(macros.session_script())
    return con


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
        raise KnnSqlError(
            f"cannot register inside this transaction ({error}); end it and call register again"
        ) from error


def install(con: DuckDBPyConnection) -> DuckDBPyConnection:
    """Store the macros in the current database of ``con``, for clients without Python, and return it."""
    Session(con).execute(macros.portable_script())
    return con
