"""One run of a command: its connection, its inputs and where its result goes."""

import functools
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
from duckdb import DuckDBPyRelation

from knnsql import outputs, sources
from knnsql.cli import terminal
from knnsql.cli.options import Command, input_options, output_options
from knnsql.errors import KnnSqlError
from knnsql.facade.database import Database, connect
from knnsql.quoting import literal
from knnsql.session import Session, Source
from knnsql.sources.files import matching
from knnsql.sources.readers import Labels


@dataclass
class Job:
    """The options that every command takes, and the work that follows from them."""

    database: str | None = None
    read: sources.ReadOptions = field(default_factory=dict)
    threads: int | None = None
    memory_limit: str | None = None
    output: str | None = None
    formulas: outputs.Formulas = "refuse"
    writes_database: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)

    @functools.cached_property
    def db(self) -> Database:
        """The facade, opened on first use. A database file is read-only unless ``writes_database``."""
        db = connect(self.database, read_only=not self.writes_database) if self.database else connect()
        self.cleanup.enter_context(db)
        for setting, value in (("threads", self.threads), ("memory_limit", self.memory_limit)):
            if value is not None:
                Session(db.con).execute(f"SET {setting} = {literal(value)}")
        return db

    def input(self, name: str, read: sources.ReadOptions | None = None, labels: Labels = tuple) -> Source:
        """Open a table, file or glob, or standard input as ``-``. ``read`` adds to ``--read``."""
        if name == "-" or Path(name).is_fifo():
            name = self._spooled(name)
        self.protect(name)
        with terminal.progress(self.db.con):
            return sources.resolve(Session(self.db.con), name, {**self.read, **(read or {})}, labels)

    def _spooled(self, name: str) -> str:
        # A pipe can be read only once, and a file is read several times.
        file = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="knnsql-")), "piped.csv")
        with click.open_file(name, "rb") as pipe, file.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return str(file)

    def protect(self, name: str) -> None:
        """Refuse an input that ``-o`` would replace."""
        if self.output is None or not (output := Path(self.output).expanduser()).exists():
            return
        if any(Path(file).exists() and output.samefile(file) for file in matching(Session(self.db.con), name)):
            raise KnnSqlError(f"output {self.output!r} would replace input {name!r}; choose another name")

    def columns(self, source: Source) -> dict[str, str]:
        """The name and type of each of an input's columns."""
        table = Session(self.db.con).call("query_table", source)
        return dict(zip(table.columns, map(str, table.types), strict=True))

    def emit(self, relation: DuckDBPyRelation, extends: Source | None = None) -> int:
        """Write the result to ``-o`` or print it, and return its row count. It may extend an input's rows."""
        if self.output is None and sys.stdout.isatty():
            return terminal.print_table(self.db.con, relation, [*self.columns(extends)] if extends else [])
        if self.output is None:
            return terminal.print_csv(self.db.con, relation, self.formulas)
        with terminal.progress(self.db.con):
            return outputs.write(relation, self.output, overwrite=True, formulas=self.formulas)


def reads_tables(command: Callable[..., None]) -> Command:
    """Give a command the input options, gathered in a Job as its first argument."""

    @input_options
    @functools.wraps(command)
    def run(database: str | None, read: Any, threads: int | None, memory_limit: str | None, **rest: Any) -> None:
        job = Job(database, read, threads, memory_limit)
        with job.cleanup:
            command(job, **rest)

    return run


def table_command(command: Callable[..., None]) -> Command:
    """As :func:`reads_tables`, with the output options too, for a command that ends in ``job.emit``."""

    @output_options
    @functools.wraps(command)
    def run(job: Job, output: str | None, formulas: outputs.Formulas, **rest: Any) -> None:
        if output is not None:
            outputs.check_destination(output, overwrite=True)
        job.output, job.formulas = output, formulas
        command(job, **rest)

    return reads_tables(run)
