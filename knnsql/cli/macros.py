"""Commands that take the macros to clients without Python."""

import click
import duckdb

from knnsql import installation
from knnsql.quoting import literal
from knnsql.session import Session


@click.command()
@click.argument("database", type=click.Path(dir_okay=False))
@click.option(
    "--upgrade",
    is_flag=True,
    help=f"Raise an old file's format to {installation.OLDEST_STORAGE}, which older DuckDBs refuse.",
)
def install(database: str, upgrade: bool) -> None:
    """Store the macros in a DuckDB file, for any client.

    DATABASE is created if it does not exist. Run this again after upgrading knnsql.
    """
    with duckdb.connect() as con:
        session, attach = Session(con), f"ATTACH {literal(database)} AS target"
        session.execute(f"{attach} (TYPE duckdb); USE target")
        if upgrade and installation.outdated_storage(session):
            version = literal(installation.OLDEST_STORAGE)
            session.execute(f"USE memory; DETACH target; {attach} (STORAGE_VERSION {version}); USE target")
        installation.install(con)


@click.command()
def sql() -> None:
    """Print the SQL script that creates the macros.

    \b
    Example:
      knnsql sql | duckdb shop.duckdb
    """
    click.echo(installation.script().encode(), nl=False)


COMMANDS = [install, sql]
