"""Commands that judge a model, its features and its k."""

from pathlib import Path
from typing import Any

import click
from duckdb import DuckDBPyRelation

from knnsql.cli import terminal
from knnsql.cli.job import Job, table_command
from knnsql.cli.model_options import (
    WEIGHT_METHODS,
    column_options,
    given,
    is_model,
    knnba_options,
    model_and_data,
    model_options,
    require_target,
    target_option,
    train_and_new,
)
from knnsql.cli.models import TRAIN_AND_NEW
from knnsql.cli.plotting import emit_and_plot, plot_option
from knnsql.errors import KnnSqlError

_LEARNED_WEIGHTS = [method for method in WEIGHT_METHODS if method != "uniform"]


@click.command(epilog=TRAIN_AND_NEW)
@train_and_new
@click.option("--folds", type=int, metavar="N", help="Cross-validate on this many folds. [default: 5]")
@click.option("--group", metavar="COLUMN", help="Cross-validate, keeping equal values in one fold.")
@click.option("--seed", type=int, metavar="N", help="Cross-validate, with another split into folds.")
@click.option("--confusion", is_flag=True, help="Count each pair of actual and predicted class instead.")
@plot_option("the matrix of --confusion")
@table_command
def evaluate(
    job: Job,
    folds: int | None,
    group: str | None,
    seed: int | None,
    confusion: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    """Measure how well a model predicts.

    The model is scored on NEW, which holds the target too. Without NEW, a model that learns from the target
    (--tune, or a method of --feature-weights) is cross-validated, so that no row scores itself.

    \b
    Examples:
      knnsql evaluate customers.csv --target churned --tune
      knnsql evaluate churn.parquet holdout.csv --confusion
    """
    if plot and not confusion:
        raise KnnSqlError("--plot draws the confusion matrix; add --confusion")
    splitting = given({"folds": folds, "group": group, "seed": seed})
    learns = options["tune"] or options["feature_weights"] in _LEARNED_WEIGHTS
    if splitting or (learns and options["new"] is None):
        if confusion:
            raise KnnSqlError("--confusion cannot be cross-validated; name labelled rows to score as NEW")
        job.emit(_cross_validated(job, **splitting, **options))
    else:
        model, data = model_and_data(job, labelled=True, **options)
        emit_and_plot(job, model.confusion(data) if confusion else model.evaluate(data), plot, "confusion")


def _cross_validated(job: Job, train: str, new: str | None, read_new: object, **options: Any) -> DuckDBPyRelation:
    if new is not None:
        raise KnnSqlError(f"NEW is {new!r}, but cross-validation uses TRAIN alone; leave out one or the other")
    source = job.input(train)
    if is_model(job, source):
        raise KnnSqlError(f"{train!r} is a saved model, but cross-validation refits; name the training rows")
    require_target(options)
    with terminal.progress(job.db.con):
        return job.db.cross_validate(source, **given(options))


@click.command("choose-k", epilog=TRAIN_AND_NEW)
@train_and_new
@click.option("--max-k", type=int, metavar="N", help="The largest k to try. [default: 25]")
@plot_option("error against k")
@table_command
def choose_k(job: Job, max_k: int | None, scoring: str | None, plot: Path | None, **options: Any) -> None:
    """Score every k from one search, and mark the best.

    \b
    Example:
      knnsql choose-k customers.csv --target churned --max-k 50
    """
    model, data = model_and_data(job, labelled=True, scoring=scoring if options["tune"] else None, **options)
    emit_and_plot(job, model.choose_k(data, **given({"max_k": max_k, "scoring": scoring})), plot, "choose_k")


@click.command()
@click.argument("data")
@target_option
@click.option("--method", type=click.Choice(_LEARNED_WEIGHTS), help="[default: knnba]")
@column_options
@knnba_options
@plot_option("the weights")
@table_command
def weights(job: Job, data: str, plot: Path | None, **options: Any) -> None:
    """Weigh each feature by what it says about the target.

    \b
    Example:
      knnsql weights customers.csv --target churned --method mutual_info
    """
    require_target(options)
    emit_and_plot(job, job.db.feature_weights(job.input(data), **given(options)), plot, "feature_weights")


@click.command()
@click.argument("train")
@model_options
@plot_option("the weights")
@table_command
def describe(job: Job, plot: Path | None, **options: Any) -> None:
    """Show a model's features, weights and options.

    TRAIN is a saved model, or rows to fit one on.

    \b
    Example:
      knnsql describe churn.parquet
    """
    model, _ = model_and_data(job, new=None, read_new={}, labelled=False, **options)
    emit_and_plot(job, model.describe(), plot, "feature_weights")


COMMANDS = [evaluate, choose_k, weights, describe]
