"""Give a name that the macros can read to whatever the user passes as data."""

import os
from typing import Any, TypeAlias

from knnsql.session import Session, Source
from knnsql.sources import files, frames, tables
from knnsql.sources.readers import Labels, ReadOptions

__all__ = ["Data", "ReadOptions", "resolve"]

Data: TypeAlias = Any
"""A table, view, file or glob by name; a Path; a relation; a pandas or Polars frame; or an Arrow table."""


def resolve(session: Session, data: Data, read: ReadOptions | None = None, labels: Labels = tuple) -> Source:
    """Return ``data`` as a Source. A name that is both a table and a file means the table, as in SQL.

    ``read`` applies to the files that it suits, so that one set of options serves a call with several inputs.
    ``labels`` lists the columns known to be text, where ``none`` among numbers is a value and not a gap.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, str) and (table := tables.find(session, data)):
        return table
    if isinstance(data, str | os.PathLike):
        return files.as_source(session, os.fspath(data), read or {}, labels)
    return frames.as_source(session, data)
