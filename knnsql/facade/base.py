"""What every part of the facade shares."""

from duckdb import DuckDBPyConnection

from knnsql.session import Session, Source
from knnsql.sources import Data, ReadOptions, resolve


class Connected:
    """Something that runs macros on a registered connection."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def con(self) -> DuckDBPyConnection:
        """The DuckDB connection."""
        return self._session.con

    def _source(self, data: Data, read: ReadOptions | None = None) -> Source:
        return resolve(self._session, data, read)

    def _optional_source(self, data: Data | None, read: ReadOptions | None = None) -> Source | None:
        return None if data is None else self._source(data, read)
