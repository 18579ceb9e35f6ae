"""Commands that take the macros to clients without Python."""

import click
import duckdb

from knnsql import macros, registration


@click.command()
@click.argument("database", type=click.Path(dir_okay=False))
def install(database: str) -> None:
    """Store the macros in a DuckDB file, for any client.

    DATABASE is created if it does not exist. Run this again after upgrading knnsql.
    """
    with duckdb.connect(database) as con:
        registration.install(con)


@click.command()
def sql() -> None:
    """Print the SQL script that creates the macros.

    \b
    Example:
      knnsql sql | duckdb shop.duckdb
    """
    click.echo(macros.portable_script().encode())


COMMANDS = [install, sql]
