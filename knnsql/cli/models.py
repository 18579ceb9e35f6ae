"""Commands that fit a model and ask it about rows."""

from pathlib import Path
from typing import Any

import click

from knnsql import outputs
from knnsql.cli import terminal
from knnsql.cli.cluster import scores_on_cluster
from knnsql.cli.job import Job, reads_tables, table_command
from knnsql.cli.model_options import fitted, is_model, model_and_data, model_options, train_and_new
from knnsql.cli.options import Command
from knnsql.cli.plotting import emit_and_plot, plot_option
from knnsql.errors import KnnSqlError
from knnsql.session import Session
from knnsql.sources import tables

TRAIN_AND_NEW = (
    "TRAIN is a file, a glob, a table of --database or a saved model. Without NEW, the command works on the"
    " training rows, each leaving itself out. Either may be - for CSV on standard input."
)

prefix_option = click.option("--prefix", metavar="TEXT", help="Put before the names of the added columns.")


@click.command()
@click.argument("train")
@model_options
@click.option("-o", "--output", required=True, metavar="FILE|TABLE", help="A .parquet file, or a table of --database.")
@click.option("--overwrite", is_flag=True, help="Replace the file, or a table that holds a model.")
@reads_tables
def fit(job: Job, train: str, output: str, overwrite: bool, **options: Any) -> None:
    """Fit a model and save it.

    \b
    Examples:
      knnsql fit customers.csv --target churned --tune -o churn.parquet
      knnsql fit customers --database shop.duckdb --target churned -o churn
    """
    if output.lower().endswith(".parquet"):
        job.output = output
        outputs.check_destination(output, overwrite=overwrite)
    elif job.database is None:
        raise KnnSqlError(f"-o is {output!r}; end it in .parquet, or name the --database to hold that table")
    else:
        job.writes_database = True
        existing = tables.find(Session(job.db.con), output)
        if existing and not is_model(job, existing):
            raise KnnSqlError(f"the table {output!r} exists and is not a model; choose another name for -o")
        if existing and not overwrite:
            raise KnnSqlError(f"the model {output!r} exists; choose another name, or add --overwrite")
    model = fitted(job, job.input(train), **options)
    with terminal.progress(job.db.con):
        model.save(output, overwrite=overwrite)


@click.command(epilog=TRAIN_AND_NEW)
@train_and_new
@prefix_option
@scores_on_cluster
@table_command
def predict(job: Job, prefix: str | None, on_cluster: Command | None, **options: Any) -> None:
    """Predict a class or an amount for each row.

    \b
    Examples:
      knnsql predict customers.csv new.csv --target churned --tune -o scored.csv
      knnsql predict churn.parquet 'new/*.parquet' -o scored.parquet
    """
    if on_cluster:
        return on_cluster(job, prefix, **options)
    model, data = model_and_data(job, labelled=True, **options)
    job.emit(model.predict(data, prefix=prefix), data)


@click.command(epilog=TRAIN_AND_NEW)
@train_and_new
@click.option("--max-distance", type=float, help="Leave out neighbours farther than this.")
@prefix_option
@table_command
def neighbors(job: Job, max_distance: float | None, prefix: str | None, **options: Any) -> None:
    """List the nearest training rows of each row.

    \b
    Example:
      knnsql neighbors houses.csv new_houses.csv --target price --match-on district -k 3
    """
    model, data = model_and_data(job, labelled=False, adjustable=["k"], **options)
    job.emit(model.neighbors(data, k=options["k"], max_distance=max_distance, prefix=prefix), data)


@click.command(epilog=TRAIN_AND_NEW)
@train_and_new
@prefix_option
@plot_option("the voters of the first row")
@table_command
def explain(job: Job, prefix: str | None, plot: Path | None, **options: Any) -> None:
    """Show each prediction's voters and why they are near.

    \b
    Example:
      knnsql explain churn.parquet new.csv -o reasons.parquet
    """
    model, data = model_and_data(job, labelled=True, **options)
    emit_and_plot(job, model.explain(data, prefix=prefix), plot, "explain", data, prefix=prefix or "")


@click.command(epilog=TRAIN_AND_NEW)
@train_and_new
@prefix_option
@table_command
def outliers(job: Job, prefix: str | None, **options: Any) -> None:
    """Score how unusual each row is.

    Adds kth_distance and lof, the local outlier factor, which is near 1 for an ordinary row.

    \b
    Example:
      knnsql outliers houses.csv -k 20
    """
    model, data = model_and_data(job, labelled=False, **options)
    job.emit(model.outliers(data, prefix=prefix), data)


COMMANDS = [fit, predict, neighbors, explain, outliers]
