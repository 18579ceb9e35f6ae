"""Files, folders and globs as Sources."""

import re
from pathlib import Path

from knnsql.errors import KnnSqlError
from knnsql.quoting import identifier, literal
from knnsql.session import Session, Source, unique_name
from knnsql.sources import csv_files, tables
from knnsql.sources.readers import Labels, ReadOptions, exactly, remedy, scan

_READERS = {
    "parquet": "read_parquet",
    "parq": "read_parquet",
    "pq": "read_parquet",
    "json": "read_json",
    "jsonl": "read_json",
    "ndjson": "read_json",
    "xlsx": "read_xlsx",
}
_PLAIN_PARQUET = r'[^"*?\[]+\.parquet'
_NOT_TABLES = {"arrow", "db", "duckdb", "feather", "ods", "pdf", "pickle", "pkl", "sqlite", "xls", "zip"}


def as_source(session: Session, name: str, read: ReadOptions, labels: Labels) -> Source:
    """Read a file, the files that a glob matches, or the Parquet files under a folder."""
    files = matching(session, name)
    if not files:
        close = tables.suggestion(session, name)
        advice = f"did you mean the table {close!r}?" if close else "check the name and the current folder"
        raise KnnSqlError(f"there is no table, view or file called {name!r}; {advice}")
    reader, *others = dict.fromkeys(map(reader_of, files))
    if others:
        raise KnnSqlError(f"{name!r} matches files for both {reader} and {others[0]}; narrow the pattern")
    if "=" in name and Path(name).is_file() and reader != "read_xlsx":
        # A folder such as target=churn would overwrite the file's own column of that name.
        read = {"hive_partitioning": False, **read}
    if reader == "read_csv":
        query = csv_files.select(session, files, read, {label.lower() for label in labels()})
    elif reader == "read_parquet":
        query = _select_parquet(session, files, without_csv_options(session, read))
    else:
        query = scan(reader, files, read)
    _bind(session, query, name)
    # Where SQL can name the file as it is, messages and `model.name` show that name.
    plain = not read and len(files) == 1 and re.fullmatch(_PLAIN_PARQUET, files[0])
    if plain and not tables.find(session, files[0]):
        return Source(identifier(files[0]))
    return Source(unique_name("file"), query)


def matching(session: Session, name: str) -> list[str]:
    """The files that ``name`` stands for. A file of exactly that name comes before any pattern."""
    if "://" in name or not name:
        return _glob(session, name) if name else []
    path = Path(name).expanduser()
    if path.is_file():
        return [str(path)]
    if path.is_dir():
        return _glob(session, f"{exactly(str(path))}/**/*.parquet")
    if path.exists():
        raise KnnSqlError(f"{name!r} is a pipe or a device, which can be read only once; save it to a file")
    return _glob(session, str(path))


def reader_of(file: str) -> str:
    """The DuckDB reader for a file, by its extension. Anything unknown is taken to be delimited text."""
    extension = re.sub(r"\.(gz|zst)$", "", file.lower().partition("?")[0] if "://" in file else file.lower())
    extension = extension.rpartition(".")[2]
    if extension in _NOT_TABLES:
        raise KnnSqlError(f"cannot read the .{extension} file {file!r} as data; save it as CSV or Parquet")
    return _READERS.get(extension, "read_csv")


def _glob(session: Session, pattern: str) -> list[str]:
    return sorted(file for (file,) in session.rows(f"FROM glob({literal(pattern)})"))


def _bind(session: Session, query: str, name: str) -> None:
    try:
        session.relation(query)
    except KnnSqlError as error:
        raise KnnSqlError(f"cannot read {name!r}: {error.args[0].removeprefix('knnsql: ')}", query) from error


def without_csv_options(session: Session, read: ReadOptions) -> ReadOptions:
    if not read:
        return read
    names = "SELECT unnest(parameters) FROM duckdb_functions() WHERE function_name = "
    csv_only = {name for (name,) in session.rows(f"{names} 'read_csv' EXCEPT {names} 'read_parquet'")}
    return {name: value for name, value in read.items() if name not in csv_only}


def _select_parquet(session: Session, files: list[str], read: ReadOptions) -> str:
    # DuckDB matches columns by name, but takes their types from the first file: 1.5 would be rounded.
    if len(files) == 1 or "union_by_name" in read or "schema" in read or "encryption_config" in read:
        return scan("read_parquet", files, read)
    with session.con.cursor() as cursor:  # A damaged file must not abort the user's transaction.
        schemas = Session(cursor).rows(f"""
            SELECT min(file_name), names FROM (
                SELECT file_name,
                    list_sort(list(DISTINCT lower(name)) FILTER (column_id > 0)) AS names,
                    list_sort(list((lower(name), duckdb_type)) FILTER (column_id > 0)) AS types
                {scan("parquet_schema", files, {})} GROUP BY file_name
            ) GROUP BY names, types ORDER BY 1 ASC""")
    every_name = {name for _, names in schemas for name in names}
    for file, names in schemas:
        if lacking := every_name.difference(names):
            raise KnnSqlError(
                f"{file!r} has no column {identifier(min(lacking))}, which other files have;"
                f" to take it as missing there, use {remedy('union_by_name', True)}"
            )
    return scan("read_parquet", files, {**read, "union_by_name": True} if len(schemas) > 1 else read)
