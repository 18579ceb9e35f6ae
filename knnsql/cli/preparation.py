"""Commands that prepare a table."""

from typing import Any

import click

from knnsql.cli.job import Job, table_command
from knnsql.cli.model_options import given
from knnsql.cli.options import names_option


@click.command()
@click.argument("data")
@names_option("--features", "The columns to compare and fill. [default: all but id]")
@names_option("--exclude", "Columns neither to compare nor to fill, such as a label.")
@click.option("--fit-on", metavar="DATA", help="Take the neighbours from these rows. [default: DATA]")
@click.option("-k", "--k", type=int, metavar="N", help="The number of neighbours. [default: 5]")
@table_command
def impute(job: Job, data: str, fit_on: str | None, **options: Any) -> None:
    """Fill missing values from the nearest rows that have them.

    \b
    Example:
      knnsql impute customers.csv --exclude churned -o filled.csv
    """
    donors = None if fit_on is None else job.input(fit_on)
    job.emit(job.db.impute(job.input(data), fit_on=donors, **given(options)))


COMMANDS = [impute]
