"""Write calls to DuckDB's file readers, and tell users how to pass options to them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from knnsql import quoting
from knnsql.errors import KnnSqlError

ReadOptions: TypeAlias = Mapping[str, object]
"""Options for DuckDB's reader of a file, such as ``{"dateformat": "%d/%m/%Y"}``."""

Labels: TypeAlias = Callable[[], Iterable[str]]
"""Names the columns that a model knows as text. It is a function because only CSV files need the answer."""


def scan(reader: str, files: Sequence[str], options: ReadOptions) -> str:
    """Write ``FROM reader(files, options)``. Each file is named exactly: none is taken for a pattern."""
    for name in options:
        if not (isinstance(name, str) and name.isidentifier()):
            raise KnnSqlError(f"read has the option {name!r}; use the names of {reader}'s options")
    named = {quoting.identifier(name): value for name, value in options.items()}
    return f"FROM {quoting.call(reader, [exactly(file) for file in files], **named)}"


def exactly(file: str) -> str:
    """The pattern that matches only ``file``, even if it is called ``sales[1].csv``."""
    return file if "://" in file else "".join(f"[{letter}]" if letter in "*?[" else letter for letter in file)


def remedy(option: str, value: object) -> str:
    """How to set a reader option, from Python and from the command line."""
    typed = str(value).lower() if isinstance(value, bool) else str(value).replace("'", '"')
    return f"read={ {option: value}!r} (--read '{option}={typed}')"


def is_on(options: ReadOptions, name: str, default: bool = False) -> bool:
    """The value of a boolean option, which the command line gives as text."""
    return str(options.get(name, default)).lower() in ("true", "t", "yes", "1")
