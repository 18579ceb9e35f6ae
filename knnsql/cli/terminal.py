"""What the command line shows: results on stdout, messages and progress on stderr."""

import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from knnsql import outputs
from knnsql.errors import PREFIX
from knnsql.quoting import identifier
from knnsql.session import Session

_QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.5
_SHOWN_ROWS = 40
_MOST_ROWS = 10_000
_CELL_PADDING = 3
_CLEAR_LINE = "\r\x1b[K"


def say(message: str) -> None:
    """Write one line to stderr."""
    line = PREFIX + " ".join(message.removeprefix(PREFIX).splitlines())
    click.echo(_CLEAR_LINE + line if sys.stderr.isatty() else line, err=True)


def print_table(con: DuckDBPyConnection, relation: DuckDBPyRelation, carried: Sequence[str]) -> int:
    """Show a result to a person, and return the number of rows that were computed for it.

    ``carried`` are the columns that repeat the input: on a narrow screen, all but the first may be hidden.
    """
    with progress(con):
        rows = relation.limit(_MOST_ROWS + 1).materialize()
    count, width = len(rows), shutil.get_terminal_size().columns
    hidden = _hidden_columns(rows, carried[1:], width)
    shown = rows.select(", ".join(identifier(name) for name in rows.columns if name not in hidden))
    (shown if count <= _MOST_ROWS else shown.limit(_SHOWN_ROWS)).show(max_width=width, max_rows=_SHOWN_ROWS)
    if count > _MOST_ROWS:
        say(f"these are the first of over {_MOST_ROWS:,} rows; -o FILE or a pipe gets them all")
    elif hidden:
        say(f"{len(hidden)} input columns do not fit; -o FILE or a pipe gets them all")
    return count


def _hidden_columns(rows: DuckDBPyRelation, spare: Sequence[str], width: int) -> list[str]:
    [lengths] = rows.aggregate("coalesce(max(length(COLUMNS(*)::VARCHAR)), 0)").fetchall()
    needs = {
        name: max(len(name), len(str(kind)), length) + _CELL_PADDING
        for name, kind, length in zip(rows.columns, rows.types, lengths, strict=True)
    }
    hidden = []
    for name in reversed(spare):
        if sum(needs.values()) >= width and needs.pop(name, None):
            hidden.append(name)
    return hidden


def print_csv(con: DuckDBPyConnection, relation: DuckDBPyRelation, formulas: outputs.Formulas) -> int:
    """Write CSV to stdout, and return the row count.

    Nothing is printed until every row is computed, so a pipe never takes half a result for a whole one.
    """
    with tempfile.TemporaryDirectory(prefix="knnsql-") as folder:
        file = Path(folder, "result.csv")
        with progress(con):
            count = outputs.write(relation, file, formulas=formulas)
        with file.open("rb") as text:
            shutil.copyfileobj(text, sys.stdout.buffer)
        sys.stdout.flush()
    return count


@contextmanager
def progress(con: DuckDBPyConnection) -> Iterator[None]:
    """While a long block runs, keep the time taken and DuckDB's estimate on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    # DuckDB's own bar would go to stdout.
    Session(con).execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
    finished = threading.Event()
    reporter = threading.Thread(target=_report, args=(con, finished), daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()


def _report(con: DuckDBPyConnection, finished: threading.Event) -> None:
    started = time.monotonic()
    if finished.wait(_QUIET_SECONDS):
        return
    while not finished.is_set():
        percent = con.query_progress()
        share = f", {percent:.0f}% of this step" if percent > 0 else ""
        click.echo(f"{_CLEAR_LINE}{PREFIX}{time.monotonic() - started:.0f} s{share}\r", nl=False, err=True)
        finished.wait(_REFRESH_SECONDS)
    click.echo(_CLEAR_LINE, nl=False, err=True)
