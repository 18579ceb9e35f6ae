"""Find a CSV file's delimiter and header, from its first rows as DuckDB's reader splits them.

DuckDB's own sniffer is not asked, because it can lose rows in silence: it takes ``#1`` for a comment, skips
the rows above a ragged one, splits ``1,5;2,5`` at the commas and takes ``title;;;`` for the header.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from knnsql.errors import KnnSqlError
from knnsql.session import Session
from knnsql.sources.frames import refuse_repeated
from knnsql.sources.readers import ReadOptions, is_on, remedy, scan

Row: TypeAlias = tuple[str, ...]

# Of two that split the rows equally well the earlier wins: commas are the likeliest to be part of a value.
_DELIMITERS = ("\t", ";", "|", ",")
_DIALECT = {"quote": '"', "escape": '"', "auto_detect": False}
_DIALECT_OPTIONS = (
    "quote",
    "escape",
    "comment",
    "new_line",
    "encoding",
    "compression",
    "max_line_size",
    "skip",
)
_HEAD_ROWS = 50
_MOST_COLUMNS = 10_000
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Layout:
    """Where the table is in a file.

    Attributes:
        names: The column names, trimmed; ``column3`` where the header has none.
        unnamed: Those of ``names`` that were made up for an empty header cell.
        first_row: The first row of data.
    """

    delimiter: str
    skip: int
    header: bool
    new_line: str | None
    names: Row
    unnamed: Row
    first_row: Row = field(compare=False)

    def options(self) -> dict[str, object]:
        """The options with which ``read_csv`` reads the table."""
        found = {"delim": self.delimiter, "skip": self.skip, "header": self.header, "new_line": self.new_line}
        return {**_DIALECT, **found}


def of_files(session: Session, files: Sequence[str], read: ReadOptions) -> dict[str, Layout]:
    """The layout of each file, as far as ``read`` does not give it."""
    dialect = {**_DIALECT, **{name: read[name] for name in _DIALECT_OPTIONS if name in read}}
    first = _find(session, files[0], dialect, read)

    def like_first(file: str) -> bool:
        # Under a blank line, the header would come again as the first row of data.
        options = {**dialect, "delim": first.delimiter}
        top, below = (_head(session, file, {**options, "header": skipped}, 1) for skipped in (False, True))
        return not first.skip and not first.new_line and top == [first.names] != below

    return {
        file: first if file == files[0] or like_first(file) else _find(session, file, dialect, read) for file in files
    }


def _find(session: Session, file: str, dialect: ReadOptions, read: ReadOptions) -> Layout:
    delimiters = [str(read["delim"])] if "delim" in read else _DELIMITERS
    heads = {each: _head(session, file, {**dialect, "delim": each}, _HEAD_ROWS) for each in delimiters}
    delimiter = max(heads, key=lambda each: _rows_that_agree(heads[each]))
    if "delim" not in read and _rows_that_agree(heads[delimiter]) * 2 <= len(heads[delimiter]):
        delimiter = ","
    rows = heads[delimiter]
    if not any(map(any, rows)):
        raise KnnSqlError(f"{file!r} is empty; it needs at least a header")

    has_header = is_on(read, "header", default=True)
    start = 0 if "skip" in read else _first_full_row(rows)
    stated = _count(read.get("skip", start))
    skip = _lines_above(session, file, {**dialect, "delim": delimiter}, stated, rows[start + 1 : start + 3])
    top, body = rows[start], rows[start + has_header :]
    if has_header and "header" not in read:
        _refuse_data_as_header(file, top)
        _refuse_doubtful_title(file, rows[:start], rows[start:], skip)
    cells = _names(top if has_header else ("",) * len(top), body, read)
    names = tuple(cell or f"column{position}" for position, cell in enumerate(cells))
    refuse_repeated(names, repr(file))
    unnamed = tuple(name for name, cell in zip(names, cells, strict=True) if has_header and not cell)
    new_line = None
    if body and "\n" in "".join(rows[0]):
        new_line = _line_end(session, file, {**dialect, "delim": delimiter, "skip": skip}, len(top))
    return Layout(delimiter, skip, has_header, new_line, names, unnamed, next(filter(any, body), ()))


def _lines_above(session: Session, file: str, dialect: ReadOptions, least: int, below: list[Row]) -> int:
    """The ``skip`` that puts the rows ``below`` under the header: unlike rows, it counts blank lines."""
    for skip in range(least, least + _HEAD_ROWS):
        if _head(session, file, {**dialect, "skip": skip, "header": True}, 2) == below:
            return skip
    raise KnnSqlError(f"cannot find the header of {file!r}; count the lines above it: {remedy('skip', 3)}")


def _line_end(session: Session, file: str, dialect: ReadOptions, width: int) -> str:
    """DuckDB takes the first line break for the file's kind, even in a quoted name, and finds no row."""
    columns = {f"c{position}": "VARCHAR" for position in range(width)}
    windows = {**dialect, "header": True, "columns": columns, "new_line": r"\r\n", "ignore_errors": True}
    return r"\r\n" if session.rows(f"{scan('read_csv', [file], windows)} LIMIT 1") else r"\n"


def _count(skip: object) -> int:
    if not str(skip).isdecimal():
        raise KnnSqlError(f"the reader option skip is {skip!r}; use the number of lines above the header")
    return int(str(skip))


def _head(session: Session, file: str, dialect: ReadOptions, limit: int, width: int = 32) -> list[Row]:
    # With a null string that no cell has, NULL marks the end of a row and an empty cell stays ''.
    lenient = {"null_padding": True, "strict_mode": False, "parallel": False, "nullstr": "\x01"}
    columns = {f"c{position}": "VARCHAR" for position in range(width)}
    options = {"header": False, **dialect, **lenient, "columns": columns, "hive_partitioning": False}
    rows = session.rows(f"{scan('read_csv', [file], options)} LIMIT {limit}")
    if any(row[-1] is not None for row in rows):
        if width > _MOST_COLUMNS:
            raise KnnSqlError(f"{file!r} has more than {_MOST_COLUMNS:,} columns; save it as Parquet")
        return _head(session, file, dialect, limit, min(width * 4, _MOST_COLUMNS + 1))
    return [tuple(cell.strip() for cell in row if cell is not None) for row in rows]


def _rows_that_agree(rows: list[Row]) -> int:
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _first_full_row(rows: list[Row]) -> int:
    """The header: titles and notes above it fill at most half of the columns that the table uses."""
    filled = [sum(map(bool, row)) for row in rows]
    used = max(filled)
    # pandas and R leave the first name empty.
    return next(
        position
        for position, row in enumerate(rows)
        if filled[position] * 2 > used or (len(row) > 1 and all(row[1:]) and filled[position] == used - 1)
    )


def _refuse_data_as_header(file: str, row: Row) -> None:
    numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
    positions = numbers == [str(position) for position in range(len(numbers))]
    if (len(numbers) == len(row) and not positions) or not all(cell.isdigit() for cell in numbers):
        raise KnnSqlError(
            f"the header of {file!r} holds the number {numbers[0]!r}; if the file has no header use"
            f" {remedy('header', False)}, and if these are its names use {remedy('header', True)}"
        )


def _refuse_doubtful_title(file: str, above: list[Row], table: list[Row], skip: int) -> None:
    # Without numbers, nothing tells notes above a header from a header with gaps above a row.
    doubtful = [row for row in above if sum(map(bool, row)) > 1 and len(row) == len(table[0])]
    if doubtful and not any(_NUMBER.search(cell) for row in table for cell in row):
        raise KnnSqlError(
            f"the header of {file!r} may be {list(doubtful[0])} or {list(table[0])};"
            f" count the lines above it, as in {remedy('skip', skip)}"
        )


def _names(header: Row, body: list[Row], read: ReadOptions) -> Row:
    given = read.get("names", ())
    if not isinstance(given, list | tuple):
        raise KnnSqlError(f"the reader option names is {given!r}; use a list, as in {remedy('names', ['a', 'b'])}")
    names = (*map(str, given), *header[len(given) :])
    # A delimiter at the end of each line makes no column.
    while any(header) and not names[-1] and not any(any(row[len(names) - 1 :]) for row in body):
        names = names[:-1]
    return names
