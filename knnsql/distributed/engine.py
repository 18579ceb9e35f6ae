"""The DuckDB that a worker keeps for one job."""

import os
import threading
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from distributed import get_worker
from duckdb import DuckDBPyConnection

from knnsql import macros
from knnsql.errors import KnnSqlError
from knnsql.quoting import literal
from knnsql.registration import register
from knnsql.session import Session, translated_errors, unique_name
from knnsql.sources import resolve
from knnsql.sources.readers import scan

MODEL = "knnsql_model"
"""The table that holds the job's model."""

# The rest is for the search's index, the miner's arrays and the results that Dask holds.
_MEMORY_SHARE = 0.4


class Engine:
    """Opens a database on first use, and gives each of the worker's threads a connection to it.

    Only the arguments travel between workers. Dask holds the engine as a result that every task depends on,
    so the database lasts as long as the job, and goes even if the client dies.
    """

    def __init__(self, software: str, time_zone: str, model: Path | None) -> None:
        self._software, self._time_zone, self._model = software, time_zone, model
        self._opening = threading.Lock()
        self._database: DuckDBPyConnection | None = None
        self._sessions: dict[int, Session] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self._software, self._time_zone, self._model)

    @property
    def session(self) -> Session:
        """The calling thread's connection. It outlives the task, and with it the search's index."""
        thread = threading.get_ident()
        with self._opening:
            if self._database is None:
                self._database = self._open()
            if thread not in self._sessions:
                self._sessions[thread] = Session(register(self._database.cursor()))
            return self._sessions[thread]

    def _open(self) -> DuckDBPyConnection:
        worker = get_worker()
        # Workers that hashed baskets differently would split them, and miscount without a sign.
        if software() != self._software:
            raise KnnSqlError(
                f"the worker at {worker.address} has {software()} and the client has {self._software};"
                " install the same versions everywhere"
            )
        # With one thread, a query runs on the thread that asks it: Dask decides how many run at once.
        config: dict[str, Any] = {
            "threads": 1,
            "temp_directory": str(Path(worker.local_directory, unique_name("spill"))),
            "autoinstall_known_extensions": False,
        }
        if memory := worker.memory_manager.memory_limit:
            config["memory_limit"] = f"{int(memory * _MEMORY_SHARE)}B"
        session = Session(duckdb.connect(config=config))
        session.execute(f"SET GLOBAL TimeZone = {literal(self._time_zone)}")
        if self._model:
            require_shared(self._model)
            stored = scan("read_parquet", [str(self._model)], {"hive_partitioning": False})
            session.execute(f"CREATE TABLE {MODEL} AS {stored}")
            worker.log_event("knnsql", {"action": "load-model"})
        return session.con


def call(engine: Engine, *arguments: Any, macro: str) -> pa.Table:
    """``FROM macro(*arguments)``. An argument may be an Arrow table, or a list of them to concatenate."""
    session = engine.session
    merged = (pa.concat_tables(value) if isinstance(value, list) else value for value in arguments)
    named = (resolve(session, value) if isinstance(value, pa.Table) else value for value in merged)
    with translated_errors():
        return session.call(macro, *named).to_arrow_table()


@cache
def software() -> str:
    """The versions that the client and the workers must share."""
    return f"DuckDB {duckdb.__version__} with knnsql's macros {zlib.crc32(macros.session_script().encode()):08x}"


def require_shared(path: str | os.PathLike[str]) -> None:
    """Refuse a path that the client could see and this worker cannot."""
    if "://" not in os.fspath(path) and not Path(path).exists():
        raise KnnSqlError(
            f"the worker at {get_worker().address} cannot see {os.fspath(path)!r};"
            " keep the input and the output on storage that every machine mounts at the same path"
        )
