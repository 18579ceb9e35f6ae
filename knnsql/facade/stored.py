"""A model as a table: its header, and saving it."""

import os
import re
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyRelation

from knnsql import outputs, quoting
from knnsql.errors import KnnSqlError
from knnsql.facade.base import Connected
from knnsql.session import Session, Source, select_from, with_sources
from knnsql.sources import Data, ReadOptions, resolve

_LOOKS_LIKE_A_FILE = re.compile(
    r"[/\\]|\.(parquet|parq|pq|csv|tsv|gz|json|db|duckdb|pkl|pickle|joblib)$", re.IGNORECASE
)


class StoredModel(Connected):
    """What every part of a Model shares."""

    def __init__(self, session: Session, table: Source) -> None:
        super().__init__(session)
        self._table = table

    @property
    def name(self) -> str:
        """What to call the model in SQL on this connection, as in ``FROM knn_predict(name, ...)``."""
        return self._table.name

    @property
    def header(self) -> dict[str, Any]:
        """The options and fitted statistics, as ``docs/model-format.md`` describes them."""
        [(header, _)] = self._session.rows(*select_from("_knn_header", self._table))
        return header

    def check(self) -> None:
        """Refuse a table that is not a whole model of a format that this version reads."""
        self._session.rows(*select_from("_knn_check", self._table))

    def save(self, destination: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Store the model as a table or, if ``destination`` is a Path or ends in ``.parquet``, as a file.

        Nothing that exists is replaced unless ``overwrite`` is true, and a save that fails changes nothing.
        """
        select = f"FROM {quoting.call('query_table', self.name)}"
        if isinstance(destination, str) and not _LOOKS_LIKE_A_FILE.search(destination):
            self._save_table(destination, with_sources(select, [self._table]), overwrite)
        elif Path(destination).suffix.lower() == ".parquet":
            outputs.write(self._session.relation(select, [self._table]), destination, overwrite=overwrite)
        else:
            raise KnnSqlError(f"cannot save a model as {os.fspath(destination)!r}; end the file's name in .parquet")

    def _save_table(self, name: str, select: str, overwrite: bool) -> None:
        if not name:
            raise KnnSqlError("destination is ''; name a table or a .parquet file")
        [(table, exists)] = self._session.rows(*select_from("_knn_destination", name))
        if exists and not overwrite:
            raise KnnSqlError(f"the table {name!r} exists; choose another name, or replace it with overwrite=True")
        self._session.execute(f"CREATE {'OR REPLACE ' * overwrite}TABLE {table} AS {select}")

    def text_columns(self) -> list[str]:
        """The columns that were text in training, in which a word such as ``none`` is a value and not a gap."""
        header = self.header
        columns = [*header["features"], {"name": header["target"], "type": header["target_type"]}]
        return [column["name"] for column in columns if str(column["type"]).startswith(("VARCHAR", "ENUM"))]

    def _source(self, data: Data, read: ReadOptions | None = None) -> Source:
        return resolve(self._session, data, read, self.text_columns)

    def _ask(self, macro: str, data: Data | None, read: ReadOptions | None, **options: object) -> DuckDBPyRelation:
        asked = [] if data is None else [self._source(data, read)]
        return self._session.call(macro, self._table, *asked, **options)
