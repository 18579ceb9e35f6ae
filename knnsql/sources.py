"""Give a name that the macros can read to whatever the user passes as data."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from duckdb import DuckDBPyRelation

from knnsql.session import Session, Source, translated_errors, unique_name

Data: TypeAlias = Any
"""The name of a table, view, file or glob; a Path; a relation; a pandas or Polars frame; or an Arrow table."""

ReadOptions: TypeAlias = Mapping[str, object]
"""Options for DuckDB's reader of a file."""


def resolve(session: Session, data: Data, read: ReadOptions | None = None) -> Source:
    """Return ``data`` as a Source."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        return Source(os.fspath(data))
    with translated_errors():
        if not isinstance(data, DuckDBPyRelation):
            data = session.con.from_df(data) if hasattr(data, "iloc") else session.con.from_arrow(data)
        return Source(unique_name("data"), data.sql_query(), data)
