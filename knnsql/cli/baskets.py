"""Commands that mine baskets."""

from pathlib import Path
from typing import Any

import click
from duckdb import DuckDBPyRelation

from knnsql.cli import cluster, terminal
from knnsql.cli.job import Job, table_command
from knnsql.cli.options import names_option, together
from knnsql.cli.plotting import emit_and_plot, plot_option

basket_options = together(
    click.argument("data"),
    click.option("--basket", metavar="COLUMN", help="The column that names each line's basket."),
    click.option("--item", metavar="COLUMN", help="The column of items, or of lists of them. [default: a wide table]"),
    click.option("--min-support", type=float, help="The least share of baskets. [default: 0.01]"),
    click.option("--min-count", type=int, help="The least number of baskets, in place of --min-support."),
    click.option("--max-len", type=int, help="The most items in an itemset or rule."),
    click.option("--max-results", type=int, help="Refuse past this many. [default: 10000000]"),
    cluster.scheduler_option,
)


@click.command()
@basket_options
@click.option("--kind", type=click.Choice(["frequent", "closed", "maximal"]), help="[default: frequent]")
@table_command
def itemsets(job: Job, data: str, **options: Any) -> None:
    """Find the sets of items that often occur together.

    \b
    Example:
      knnsql itemsets orders.csv --basket order_id --item product --min-support 0.02
    """
    result = _mine(job, "itemsets", data, **options)
    job.emit(result)


@click.command()
@basket_options
@click.option("--min-confidence", type=float, help="The least confidence. [default: 0.5]")
@click.option("--min-lift", type=float, help="The least lift.")
@click.option("--max-consequent", type=int, help="The most items in a consequent.")
@names_option("--antecedent-in", "The only items that an antecedent may hold.", metavar="ITEMS")
@names_option("--consequent-in", "The only items that a consequent may hold.", metavar="ITEMS")
@click.option(
    "--redundant/--no-redundant",
    default=None,
    help="Keep or drop each rule that one with a smaller antecedent equals in confidence. [default: keep]",
)
@plot_option("the rules by support, confidence and lift")
@table_command
def rules(job: Job, data: str, plot: Path | None, **options: Any) -> None:
    """Find association rules, highest lift first.

    \b
    Example:
      knnsql rules orders.csv --basket order_id --item product --min-confidence 0.4 -o rules.parquet
    """
    result = _mine(job, "rules", data, **options)
    emit_and_plot(job, result, plot, "rules")


def _mine(job: Job, what: str, data: str, scheduler: str | None, **options: Any) -> DuckDBPyRelation:
    if scheduler is not None:
        return cluster.mine(scheduler, what, job, data, **options)
    source = job.input(data)
    with terminal.progress(job.db.con):
        return getattr(job.db, what)(source, **options)


COMMANDS = [itemsets, rules]
