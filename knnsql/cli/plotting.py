"""The ``--plot FILE`` option: a picture of a command's result, beside the result itself."""

import importlib
from pathlib import Path

import click
from duckdb import DuckDBPyRelation

from knnsql import outputs
from knnsql.cli import terminal
from knnsql.cli.job import Job
from knnsql.cli.options import Decorator
from knnsql.session import Session, Source

_FORMATS = (".png", ".svg", ".pdf")


def plot_option(subject: str) -> Decorator:
    """Add ``--plot``. A bad name or a missing matplotlib is refused before any work is done."""

    def check(_context: click.Context, _option: click.Parameter, name: str | None) -> Path | None:
        if name is None:
            return None
        file = Path(name).expanduser()
        if file.suffix.lower() not in _FORMATS:
            raise click.BadParameter(f"{name!r} does not end in one of {', '.join(_FORMATS)}.")
        if not file.parent.is_dir():
            raise click.BadParameter(f"the folder of {name!r} does not exist; create it first.")
        importlib.import_module("knnsql.plots")
        return file

    return click.option(
        "--plot",
        type=click.Path(dir_okay=False),
        metavar="FILE",
        callback=check,
        help=f"Also draw {subject}, as .png, .svg or .pdf.",
    )


def emit_and_plot(
    job: Job,
    result: DuckDBPyRelation,
    file: Path | None,
    plot: str,
    extends: Source | None = None,
    **options: object,
) -> None:
    """As ``job.emit``; then draw in ``file``, if there is one, with the function ``plot`` of knnsql.plots."""
    if file is None:
        job.emit(result, extends)
        return
    from matplotlib import pyplot

    from knnsql import plots

    session = Session(job.db.con)
    with terminal.progress(job.db.con):
        stored = session.call("query_table", session.snapshot("result", result.sql_query()))
    job.emit(stored, extends)
    pyplot.switch_backend("agg")  # No window is wanted, even where there is a display.
    figure = getattr(plots, plot)(stored, **options).figure
    with outputs.replacing(file.resolve()) as draft:
        figure.savefig(draft, format=file.suffix[1:].lower(), dpi=150)
    pyplot.close(figure)
