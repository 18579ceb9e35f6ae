"""Write a relation to a CSV or Parquet file, whole or not at all."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias, cast, get_args

from duckdb import DuckDBPyRelation

from knnsql.errors import PREFIX, KnnSqlError
from knnsql.quoting import identifier, literal
from knnsql.session import translated_errors, unique_name

Formulas: TypeAlias = Literal["refuse", "keep", "escape"]
"""What to do with text that a spreadsheet would run when it opens a CSV file."""

_FORMATS = {
    ".parquet": "FORMAT parquet",
    ".csv": "FORMAT csv, COMPRESSION none",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".tsv": "FORMAT csv, COMPRESSION none, DELIMITER '\t'",
}

# After +, - or @, only a call or a link to another program counts, so phone numbers and handles pass.
_FORMULA = r"(?s)^\s*(=.|[-+@].*([A-Za-z][\w.]*\s*\(|\|.*!))"
_FORMULA_REMEDY = (
    ", which a spreadsheet would run as a formula; write Parquet, or choose --formulas keep"
    " (as it is) or --formulas escape (with ' in front)"
)
_TEXT_TYPES = {"varchar", "enum", "blob", "union", "variant"}


def write(
    relation: DuckDBPyRelation,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    formulas: Formulas = "refuse",
) -> int:
    """Write ``relation`` in the format that the extension of ``path`` names, and return the row count.

    The rows go to a hidden file that takes the place of ``path`` once it is complete. So a write that fails
    or is killed leaves the old file whole, and ``relation`` may read the file that it replaces.
    """
    options = check_destination(path, overwrite=overwrite)
    columns = _parquet_columns(relation) if options == _FORMATS[".parquet"] else _csv_columns(relation, formulas)
    rows = unique_name("rows")
    with replacing(Path(path).expanduser().resolve()) as draft, translated_errors():
        copy = f"COPY (SELECT {', '.join(columns)} FROM {rows}) TO {literal(draft)} ({options})"
        [(count,)] = cast(DuckDBPyRelation, relation.query(rows, copy)).fetchall()
    return count


def check_destination(path: str | os.PathLike[str], *, overwrite: bool) -> str:
    """Refuse a path that cannot be written, before any work is done. Return COPY's options for it."""
    file = Path(path).expanduser()
    shown = repr(os.fspath(path))
    extension = next((known for known in _FORMATS if file.name.lower().endswith(known)), None)
    if extension is None:
        raise KnnSqlError(f"cannot tell the format of output {shown}; end it in one of {', '.join(_FORMATS)}")
    if not file.parent.is_dir():
        raise KnnSqlError(f"the folder of output {shown} does not exist; create it first")
    if file.exists() and not file.is_file():
        raise KnnSqlError(f"output {shown} is not an ordinary file; choose another name")
    if file.exists() and not overwrite:
        raise KnnSqlError(f"{shown} exists; choose another name, or replace it with overwrite=True (--overwrite)")
    return _FORMATS[extension]


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    # Beside the file, so that the rename is atomic, under a name that no glob of data files matches.
    draft = file.with_name(f".knnsql-{uuid.uuid4().hex[:12]}.tmp")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    except OSError as error:
        raise KnnSqlError(f"cannot write {str(file)!r}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def _parquet_columns(relation: DuckDBPyRelation) -> list[str]:
    # Parquet has no 128-bit integer, and DuckDB would round one to a DOUBLE.
    return [
        f"#{position}{'::DECIMAL(38, 0)' if kind.id in ('hugeint', 'uhugeint') else ''} AS {identifier(name)}"
        for position, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
    ]


def _csv_columns(relation: DuckDBPyRelation, formulas: Formulas) -> list[str]:
    if formulas not in get_args(Formulas):
        raise KnnSqlError(f"formulas is {formulas!r}; use one of {', '.join(get_args(Formulas))}")
    return [
        f"{_csv_cell(f'#{position}', name, formulas) if kind.id in _TEXT_TYPES else f'#{position}'}"
        f" AS {identifier(_csv_heading(name, formulas))}"
        for position, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
    ]


def _csv_heading(name: str, formulas: Formulas) -> str:
    if formulas == "keep" or not re.match(_FORMULA, name):
        return name
    if formulas == "escape":
        return "'" + name
    raise KnnSqlError(f"a column is named {name!r}{_FORMULA_REMEDY}")


def _csv_cell(column: str, name: str, formulas: Formulas) -> str:
    if formulas == "keep":
        return column
    text = f"{column}::VARCHAR"
    problem = literal(f"{PREFIX}column {identifier(name)} holds '")
    instead = {
        "escape": f"'''' || {text}",
        "refuse": f"error({problem} || left({text}, 60) || '''' || {literal(_FORMULA_REMEDY)})",
    }
    # The comparison spares the regular expression all text that starts with a letter.
    risky = f"{text} < 'A' AND regexp_matches({text}, {literal(_FORMULA)})"
    return f"CASE WHEN {risky} THEN {instead[formulas]} ELSE {text} END"
