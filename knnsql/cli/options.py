"""Options that several commands share, and the forms that their values take."""

import json
from collections.abc import Callable
from typing import Any, TypeAlias, get_args

import click

from knnsql.outputs import Formulas

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]


def together(*decorators: Decorator) -> Decorator:
    """One decorator that applies several, keeping their order in ``--help``."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def names_option(flag: str, description: str, metavar: str = "COLUMNS") -> Decorator:
    """An option that gives a list, or None: ``a,b``, a JSON list, or the option repeated."""

    def parse(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[Any] | None:
        return [
            name
            for value in values
            for name in (_json(value) if value.startswith('["') else map(str.strip, value.split(",")))
        ] or None

    return click.option(flag, multiple=True, metavar=metavar, callback=parse, help=description)


def reader_option(flag: str, description: str) -> Decorator:
    """A repeatable NAME=VALUE option that gives a dict. DuckDB converts the text; lists and maps are JSON."""

    def parse(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, object]:
        options: dict[str, object] = {}
        for pair in pairs:
            name, equals, value = pair.partition("=")
            if not equals:
                raise click.BadParameter(f"{pair!r} is not NAME=VALUE, as in decimal_separator=,")
            options[name] = _json(value) if len(value) > 1 and value[0] in "[{" else value
        return options

    return click.option(flag, multiple=True, metavar="NAME=VALUE", callback=parse, help=description)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is not JSON ({error}).") from error


input_options = together(
    click.option(
        "-d",
        "--database",
        type=click.Path(exists=True, dir_okay=False),
        help="A DuckDB file whose tables, views and models may be named as inputs.",
    ),
    reader_option("--read", "An option for DuckDB's file reader, such as dateformat=%d/%m/%Y. Repeatable."),
    click.option("--threads", type=click.IntRange(min=1), metavar="N", help="[default: every core]"),
    click.option("--memory-limit", metavar="SIZE", help="DuckDB's memory limit, such as 2GB."),
)

output_options = together(
    click.option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write a .csv, .csv.gz, .tsv or .parquet file. [default: a table in a terminal, CSV in a pipe]",
    ),
    click.option(
        "--formulas",
        type=click.Choice(get_args(Formulas)),
        default="refuse",
        show_default=True,
        help="What CSV output does with text that a spreadsheet would run, such as =1+1.",
    ),
)
