"""Read CSV files as people save them: the clean file's table, or a refusal that names the cause.

DuckDB's reader splits the text. Every row is checked once, here, and the query that is returned converts each
column to the type that all of its cells, and not a sample of them, have.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence, Set

from knnsql.errors import KnnSqlError
from knnsql.quoting import identifier
from knnsql.session import Session
from knnsql.sources import csv_cells, csv_dates, csv_layout, csv_types
from knnsql.sources.csv_layout import Layout
from knnsql.sources.readers import ReadOptions, is_on, remedy, scan

_SYNONYMS = {
    "sep": "delim",
    "separator": "delim",
    "delimiter": "delim",
    "null": "nullstr",
    "date_format": "dateformat",
    "timestamp_format": "timestampformat",
    "column_names": "names",
    "column_types": "types",
    "dtypes": "types",
    "maximum_line_size": "max_line_size",
}
# With any of these the user has taken charge of the names and types, and DuckDB reads the file unaided.
_UNAIDED = {"all_varchar", "auto_detect", "auto_type_candidates", "columns", "normalize_names"}
_APPLIED_HERE = {"delim", "skip", "header", "names", "types", "union_by_name"}
_MOST_REJECTS = 1000
_REMEDIES = {
    "MISSING COLUMNS": f"has too few cells; mend it, or pad it with {remedy('null_padding', True)}",
    "TOO MANY COLUMNS": (
        "has more cells than the header; quote any cell that holds the delimiter or, if the table starts"
        f" lower down, count the lines above its header, as in {remedy('skip', 2)}"
    ),
    "UNQUOTED VALUE": (
        f"has a quote that is not closed or doubled; mend it, or set quote or escape: {remedy('quote', '')}"
    ),
    "INVALID ENCODING": (
        f"is not UTF-8; save the file as UTF-8, or name its encoding, as in {remedy('encoding', 'latin-1')}"
    ),
}
_MIXED_LINE_ENDS = (
    "is not well-formed CSV: it may mix Windows and Unix line ends; save it again, or read it leniently with"
    f" {remedy('strict_mode', False)}"
)


def select(session: Session, files: Sequence[str], read: ReadOptions, labels: Set[str]) -> str:
    """The query that reads ``files`` as one table, with their columns matched by name."""
    read = {_SYNONYMS.get(str(name).lower(), str(name).lower()): value for name, value in read.items()}
    if _UNAIDED & read.keys():
        return scan("read_csv", files, read)
    # On a cursor, an error cannot abort the user's transaction and the table of rejected lines vanishes.
    with session.con.cursor() as cursor:
        try:
            return _select(Session(cursor), files, read, labels)
        except KnnSqlError as error:
            if error.sql is None:
                raise
            raise _reader_failure(error, files) from error


def _select(session: Session, files: Sequence[str], read: ReadOptions, labels: Set[str]) -> str:
    layouts = csv_layout.of_files(session, files, read)
    first = layouts[files[0]]
    names = _common_names(layouts, read)
    types = _stated_types(read, names)

    checked = _rows(layouts, types, {**read, "store_rejects": True, "rejects_limit": _MOST_REJECTS})
    profiles = csv_cells.profile(session, checked, names)
    if not is_on(read, "ignore_errors") and _check_rejects(session):
        read = {**read, "ignore_errors": True}
    if first.first_row and not read.keys() & {"ignore_errors", "nullstr"}:
        _refuse_if_unread(files[0], profiles.values())

    untyped = [profiles[name] for name in names if name.lower() not in types]
    context = csv_types.Context(files[0], first.delimiter, first.first_row, untyped, read, labels)
    _refuse_totals(context)
    dates = csv_dates.convert(session, _rows(layouts, types, read), context)
    dropped = [identifier(name) for name in first.unnamed if not profiles[name].forms]
    changes = []
    for column in untyped:
        found = dates.get(column.name) or csv_types.number(column, context) or csv_types.other(column, context)
        if found.cells == column.quoted:  # The reader converts clean cells faster than a cast does.
            types[column.name.lower()] = found.type or "VARCHAR"
        elif column.quoted not in dropped:
            changes.append(f"{found.sql} AS {column.quoted}")
    columns = "*" + _clause("EXCLUDE", dropped) + _clause("REPLACE", changes)
    return f"SELECT {columns} FROM ({_rows(layouts, types, read)}){_without_empty_rows([*profiles.values()])}"


def _common_names(layouts: Mapping[str, Layout], read: ReadOptions) -> list[str]:
    names: dict[str, str] = {}
    for layout in layouts.values():
        for name in layout.names:
            names.setdefault(name.lower(), name)
    for file, layout in layouts.items():
        lacking = names.keys() - {name.lower() for name in layout.names}
        if lacking and not is_on(read, "union_by_name"):
            raise KnnSqlError(
                f"{file!r} has no column {identifier(names[min(lacking)])}, which other files have;"
                f" to take it as missing there, use {remedy('union_by_name', True)}"
            )
    return list(names.values())


def _stated_types(read: ReadOptions, names: Sequence[str]) -> dict[str, object]:
    types = read.get("types", {})
    if isinstance(types, list | tuple):
        types = dict(zip(names, types, strict=False))
    if not isinstance(types, Mapping):
        raise KnnSqlError(f"the reader option types is {types!r}; write it as in {remedy('types', {'zip': 'VARCHAR'})}")
    for name in types:
        if str(name).lower() not in map(str.lower, names):
            raise KnnSqlError(f"the reader option types names {name!r}, but the file has no such column")
    return {str(name).lower(): kind for name, kind in types.items()}


def _rows(layouts: Mapping[str, Layout], types: Mapping[str, object], read: ReadOptions) -> str:
    """Every row as text, but for the columns that ``types`` names."""
    passed = {name: value for name, value in read.items() if name not in _APPLIED_HERE}
    if is_on(read, "null_padding"):
        passed.setdefault("parallel", False)  # DuckDB's condition for padding rows that may span lines
    scans = []
    for layout, files in itertools.groupby(layouts, key=layouts.__getitem__):
        columns = {name: types.get(name.lower(), "VARCHAR") for name in layout.names}
        scans.append(scan("read_csv", list(files), {**layout.options(), **passed, "columns": columns}))
    return " UNION ALL BY NAME ".join(scans)


def _check_rejects(session: Session) -> bool:
    """Refuse the first rejected line that is not blank. Return whether there were blank ones."""
    rejects = session.rows("""
        SELECT file_path, line, csv_line, error_type::VARCHAR, error_message
        FROM reject_errors JOIN reject_scans USING (scan_id, file_id) ORDER BY file_path ASC, line ASC""")
    for position, (file, line, text, kind, message) in enumerate(rejects, 1):
        if re.search(r'[^\s,;|"]', text) or position == _MOST_REJECTS:
            problem = _REMEDIES.get(kind, f"cannot be read: {message}")
            raise KnnSqlError(f"line {line} of {file!r}, {text.strip()[:60]!r}, {problem}")
    return bool(rejects)


def _refuse_if_unread(file: str, profiles: Iterable[csv_cells.Profile]) -> None:
    # When the header ends in one way and the rows in another, the reader may find no row and say nothing.
    if not any(column.forms for column in profiles):
        raise KnnSqlError(f"{file!r} {_MIXED_LINE_ENDS}")


def _refuse_totals(context: csv_types.Context) -> None:
    for column in context.profiles[:2]:
        if (total := column.forms.get("total")) and total.count == 1:
            raise KnnSqlError(
                f"{context.about(column)} holds {total.least!r}, which looks like a row of totals;"
                f" delete that row, or keep it with {remedy('types', {column.name: 'VARCHAR'})}"
            )


def _without_empty_rows(profiles: Sequence[csv_cells.Profile]) -> str:
    if len(profiles) == 1 or any(column.complete for column in profiles):
        return ""
    return f" WHERE coalesce({', '.join(f'{column.text}::VARCHAR' for column in profiles)}) IS NOT NULL"


def _clause(keyword: str, items: Sequence[str]) -> str:
    return f" {keyword} ({', '.join(items)})" if items else ""


def _reader_failure(error: KnnSqlError, files: Sequence[str]) -> KnnSqlError:
    """DuckDB's report, which goes on to list every option, cut down to its cause."""
    report = str(error.__cause__)
    file = next((file for file in files if f"file = {file}" in report), files[0])
    if "Invalid unicode" in report:
        return KnnSqlError(f"{file!r} {_REMEDIES['INVALID ENCODING']}")
    if "reached an invalid state" in report:
        return KnnSqlError(f"{file!r} {_MIXED_LINE_ENDS}")
    cause = re.sub("Original Line: .*", "", re.split(r"\n\n|\nPossible|\nCandidates", report)[0])
    return KnnSqlError(f"cannot read {file!r}: {' '.join(cause.split())}", error.sql)
