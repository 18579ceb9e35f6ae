"""Parquet files as one table that tasks can read in pieces."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

from knnsql.distributed.engine import require_shared
from knnsql.errors import PREFIX, KnnSqlError
from knnsql.quoting import identifier
from knnsql.session import Session, Source, unique_name
from knnsql.sources import ReadOptions, files
from knnsql.sources.readers import is_on, scan

_MOST_FILES = 32  # in one piece, since each is a branch of its query


@dataclass(frozen=True)
class Span:
    """A file, or the run of its row groups that holds ``rows``."""

    file: str
    rows: range | None = None


@dataclass(frozen=True)
class Layout:
    """The columns and types that all files have when read together, and the reader's options."""

    columns: dict[str, str]
    read: ReadOptions

    def empty(self) -> Source:
        """The columns without a row, on which a call can be checked before any work is done."""
        nulls = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind in self.columns.items())
        return Source(unique_name("empty"), f"SELECT {nulls} WHERE false")

    def select(self, paths: Sequence[str], rows: range | None = None) -> str:
        """A query for some of the files, in the order and types of the whole."""
        stored = scan("read_parquet", paths, self.read)
        if rows is not None:
            stored += f" WHERE file_row_number BETWEEN {rows.start} AND {rows.stop - 1}"
        names = list(map(identifier, self.columns))
        typed = (f"{name}::{kind} AS {name}" for name, kind in zip(names, self.columns.values(), strict=True))
        absent = ", ".join(f"NULL AS {name}" for name in names)
        return f"SELECT {', '.join(typed)} FROM ({stored} UNION ALL BY NAME SELECT {absent} WHERE false)"


@dataclass(frozen=True)
class Piece:
    """What one task reads.

    Attributes:
        query: The SELECT that gives its rows.
        spans: Where they are stored.
        rows: Their positions among all rows, from 0.
    """

    query: str
    spans: tuple[Span, ...]
    rows: range
    layout: Layout = field(repr=False)

    @contextmanager
    def opened(self, session: Session) -> Iterator[Source]:
        """The rows as a Source. If the work on them fails because a file is damaged, the error names it."""
        try:
            yield Source(unique_name("piece"), self.query)
        except KnnSqlError:
            for span in self.spans:
                require_shared(span.file)
                with _naming(span.file):
                    session.rows(f"SELECT max(hash(COLUMNS(*))) FROM ({self.layout.select([span.file], span.rows)})")
            raise


class Dataset:
    """The files that ``data`` names, and what their footers say.

    Attributes:
        row_groups: The rows in each row group of each file. Paths are absolute: workers start elsewhere.
        values: The values in the longest column, where each element of a list counts.
    """

    def __init__(self, session: Session, data: str | os.PathLike[str], read: ReadOptions | None) -> None:
        if not isinstance(data, str | os.PathLike):
            raise _not_parquet(f"data is of type {type(data).__name__}")
        with session.con.cursor() as cursor:  # A damaged file must not abort the user's transaction.
            self._survey(Session(cursor), os.fspath(data), read or {})
        self.rows = sum(map(sum, self.row_groups.values()))

    def _survey(self, session: Session, data: str, read: ReadOptions) -> None:
        named = files.matching(session, data)
        if not named:
            raise _not_parquet(f"data is {data!r}, which matches no file")
        if other := next((file for file in named if files.reader_of(file) != "read_parquet"), None):
            raise _not_parquet(f"data holds {other!r}")
        paths = [file if "://" in file else str(Path(file).absolute()) for file in named]
        self._stamps = {path: _stamp(path) for path in paths}
        self.row_groups: dict[str, list[int]] = {}
        self.values = 0
        for path in paths:
            with _naming(path):
                groups = session.rows(f"""
                    SELECT max(row_group_num_rows), max(num_values) {scan("parquet_metadata", [path], {})}
                    GROUP BY row_group_id ORDER BY row_group_id ASC""")
            self.row_groups[path] = [rows for rows, _ in groups]
            self.values += sum(values for _, values in groups)
        whole = session.call("query_table", files.as_source(session, data, read, tuple))
        columns = dict(zip(whole.columns, map(str, whole.types), strict=True))
        options = {**files.without_csv_options(session, read), "union_by_name": "schema" not in read}
        self.layout = Layout(columns, options | _hive_options(named, columns, read))

    def by_rows(self, size: int) -> list[Piece]:
        """Pieces of about ``size`` rows, in order. Large files are split and small ones gathered."""
        pieces: list[Piece] = []
        spans: list[Span] = []
        start = stop = 0
        for span, rows in self._spans(size):
            if spans and (stop - start + rows > size or len(spans) == _MOST_FILES):
                pieces.append(self._piece(spans, range(start, stop)))
                spans, start = [], stop
            spans.append(span)
            stop += rows
        return [*pieces, self._piece(spans, range(start, stop))]

    def by_columns(self, count: int) -> list[Piece]:
        """Up to ``count`` pieces, each with every row of some of the columns."""
        columns, paths = list(self.layout.columns.items()), list(self.row_groups)
        layouts = [Layout(dict(columns[first::count]), self.layout.read) for first in range(min(count, len(columns)))]
        return [Piece(layout.select(paths), tuple(map(Span, paths)), range(self.rows), layout) for layout in layouts]

    def require_unchanged(self) -> None:
        """Refuse a result that may mix two versions of a file."""
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise KnnSqlError(f"{path!r} changed while it was being read; run the job again")

    def _spans(self, size: int) -> Iterator[tuple[Span, int]]:
        # A column of this name hides DuckDB's own, which picks the row groups.
        can_split = "file_row_number" not in map(str.lower, self.layout.columns)
        for file, groups in self.row_groups.items():
            total = sum(groups)
            parts = -(-total // max(size, 1)) if can_split else 1
            # Each row group joins the part in which its middle lies, which makes the parts about equal.
            ends = {
                (2 * end - rows) * parts // (2 * total): end
                for rows, end in zip(groups, accumulate(groups), strict=True)
                if rows
            }
            if len(ends) <= 1:
                yield Span(file), total
                continue
            for start, stop in pairwise([0, *ends.values()]):
                yield Span(file, range(start, stop)), stop - start

    def _piece(self, spans: Sequence[Span], rows: range) -> Piece:
        query = "\nUNION ALL\n".join(self.layout.select([span.file], span.rows) for span in spans)
        return Piece(query, tuple(spans), rows, self.layout)


def _hive_options(paths: Sequence[str], columns: dict[str, str], read: ReadOptions) -> dict[str, object]:
    """Whether ``key=value`` folders are columns, and of which types. One file alone cannot tell either."""
    keys, *others = {
        frozenset(part.split("=")[0].lower() for part in Path(path).parent.parts if "=" in part) for path in paths
    }
    types = {name: kind for name, kind in columns.items() if name.lower() in keys}
    if types and is_on(read, "hive_partitioning", default=not others):
        return {"hive_partitioning": True, "hive_types": types}
    return {"hive_partitioning": False}


def _stamp(path: str) -> tuple[int, int] | None:
    if "://" in path or not Path(path).exists():
        return None
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except KnnSqlError as error:
        reason = str(error).removeprefix(PREFIX)
        raise KnnSqlError(f"cannot read {file!r}: {reason}; replace the file or leave it out") from error


def _not_parquet(problem: str) -> KnnSqlError:
    return KnnSqlError(f"{problem}; a cluster reads Parquet, so name a .parquet file, a glob or a folder of them")
