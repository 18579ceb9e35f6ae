"""Find a table or view by the name that the user typed."""

import difflib

from knnsql.errors import KnnSqlError
from knnsql.quoting import identifier, literal
from knnsql.session import Session, Source

_VISIBLE = """
    SELECT database_name, schema_name, table_name FROM (
        SELECT database_name, schema_name, table_name FROM duckdb_tables()
        UNION ALL
        SELECT database_name, schema_name, view_name FROM duckdb_views() WHERE NOT internal
    )
    WHERE in_search_path(database_name, schema_name)"""

# query_table() would open these as files, and files have a reader of their own.
_FILE_ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".xlsx", ".gz", ".zst")


def find(session: Session, name: str) -> Source | None:
    """The table called exactly ``name``, else the one that it spells in SQL, like ``sales.orders``."""
    if name.isidentifier():
        return Source(name) if _binds(session, name) or _exists(session, name) else None
    if _exists(session, name):
        return Source(identifier(name))
    if "/" in name or name.lower().endswith(_FILE_ENDINGS):
        return None
    return Source(name) if _binds(session, name) else None


def qualified(session: Session, name: str) -> str | None:
    """The full name of the table that ``name`` means now, so that a later USE cannot make it mean another."""
    found = session.rows(f"""
        {_VISIBLE} AND lower(table_name) = lower({literal(name)})
        ORDER BY (database_name = 'temp', database_name = current_database(), schema_name = current_schema()) DESC""")
    return ".".join(map(identifier, found[0])) if found else None


def suggestion(session: Session, name: str) -> str | None:
    """The table whose name is closest to a mistyped one."""
    names = [table for *_, table in session.rows(_VISIBLE)]
    return next(iter(difflib.get_close_matches(name, names, n=1)), None)


def _exists(session: Session, name: str) -> bool:
    return bool(session.rows(f"{_VISIBLE} AND lower(table_name) = lower({literal(name)})"))


def _binds(session: Session, name: str) -> bool:
    # A relation is bound and not run: unlike a failed statement, that leaves an open transaction usable.
    try:
        session.relation(f"FROM query_table({literal(name)})")
    except KnnSqlError:
        return False
    return True
