"""The options of a fit, and opening TRAIN as a model."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_type_hints

import click

from knnsql.cli import terminal
from knnsql.cli.job import Job
from knnsql.cli.options import names_option, reader_option, together
from knnsql.errors import KnnSqlError
from knnsql.facade.model import Model
from knnsql.facade.options import ModelOptions
from knnsql.session import Source


def _choices(option: str) -> list[str]:
    """The words that the facade's type hints allow for an option."""
    kinds = get_args(get_type_hints(ModelOptions)[option])
    return [word for kind in kinds for word in get_args(kind) if isinstance(word, str)]


def _weights(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    if text is None or "=" not in text:
        return text
    try:
        pairs = (pair.rpartition("=") for pair in text.split(","))
        return {column.strip(): float(weight) for column, _, weight in pairs}
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a method nor a list such as age=2,plan=0.5.") from None


WEIGHT_METHODS = _choices("feature_weights")

target_option = click.option("-t", "--target", metavar="COLUMN", help="The column to predict.")

scoring_option = click.option(
    "--scoring",
    type=click.Choice(["brier", "error", "rmse", "mae"]),
    help="What to minimise. [default: brier for classes, rmse for amounts]",
)

column_options = together(
    click.option("--key", metavar="COLUMN", help="Names the training rows. [default: id, else the position]"),
    names_option("--features", "The columns to compare. [default: all but the target and identifiers]"),
    names_option("--exclude", "Columns to leave out."),
    names_option("--categorical", "Numeric columns to treat as codes."),
    click.option("--task", type=click.Choice(_choices("task")), help="[default: by the target's type]"),
)

knnba_options = together(
    click.option("--min-support", type=float, help="KNNBA: an item's least share of rows. [default: 0.05]"),
    click.option("--min-confidence", type=float, help="KNNBA: an item's least share of rows in one class."),
)

model_options = together(
    target_option,
    click.option("--tune", is_flag=True, help="Choose by validation each of the next five that is left out."),
    click.option("-k", "--k", type=int, metavar="N", help="The number of neighbours. [default: 5]"),
    click.option("--metric", type=click.Choice(_choices("metric")), help="[default: euclidean]"),
    click.option("--scale", type=click.Choice(_choices("scale")), help="[default: minmax]"),
    click.option(
        "--feature-weights",
        metavar="METHOD|COLUMN=WEIGHT,...",
        callback=_weights,
        help=f"Weights such as age=2,plan=0.5 (others get 1), or one of {', '.join(WEIGHT_METHODS)}.",
    ),
    click.option(
        "--vote",
        type=click.Choice(_choices("vote")),
        help="[default: uniform for classes, distance for amounts]",
    ),
    click.option("-p", "--p", type=float, help="The power of the Minkowski metric."),
    scoring_option,
    click.option("--balanced", is_flag=True, default=None, help="Divide each vote by its class's frequency."),
    names_option("--match-on", "Columns on which a neighbour must equal the query."),
    column_options,
    knnba_options,
)

train_and_new = together(
    click.argument("train"),
    click.argument("new", required=False),
    model_options,
    reader_option("--read-new", "As --read, for NEW alone."),
)


def fitted(job: Job, train: Source, *, tune: bool, **options: Any) -> Model:
    """Fit or tune a model on the training rows."""
    options = given(options)
    if "scoring" in options and not tune:
        raise KnnSqlError(f"--scoring is {options['scoring']!r}, but only tuning uses it; add --tune")
    if tune:
        require_target(options)
    with terminal.progress(job.db.con):
        return job.db.tune(train, **options) if tune else job.db.fit(train, **options)


def model_and_data(
    job: Job,
    train: str,
    new: str | None,
    read_new: Mapping[str, object],
    *,
    labelled: bool,
    adjustable: Sequence[str] = (),
    **options: Any,
) -> tuple[Model, Source | None]:
    """Open TRAIN as a saved model, or fit one on it, after opening NEW so that its faults show at once.

    ``labelled`` says that the command needs a target, and ``adjustable`` names the options that it can apply
    to a saved model.
    """
    source = job.input(train)
    if is_model(job, source):
        model = _saved(job, train, {name: options[name] for name in options if name not in adjustable})
        features = model.header["features"]
        return model, _asked(job, new, read_new, {feature["name"]: feature["type"] for feature in features})
    if labelled:
        require_target(options)
    data = _asked(job, new, read_new, job.columns(source))
    return fitted(job, source, **options), data


def _asked(job: Job, new: str | None, read: Mapping[str, object], trained: Mapping[str, str]) -> Source | None:
    text = [name for name, kind in trained.items() if kind.startswith(("VARCHAR", "ENUM"))]
    return None if new is None else job.input(new, read, lambda: text)


def is_model(job: Job, source: Source) -> bool:
    """Whether a table is a saved model rather than training rows."""
    return {"format_version", "header"} <= set(job.columns(source))


def _saved(job: Job, name: str, options: Mapping[str, Any]) -> Model:
    """Open a saved model, refusing options that only a new fit could honour."""
    model = job.db.load(name)
    for option, value in given(options).items():
        if option != "target" or value.lower() != str(model.header["target"]).lower():
            raise KnnSqlError(
                f"{name!r} is a saved model, which --{option.replace('_', '-')} cannot change;"
                " leave the option out, or name the training rows instead"
            )
    return model


def require_target(options: Mapping[str, Any]) -> None:
    """Refuse a command that needs labels and was told of none."""
    if options.get("target") is None:
        raise click.UsageError("Missing option '--target', the column to predict.", click.get_current_context())


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user typed. The macros own the defaults of the rest."""
    return {name: value for name, value in options.items() if value is not None and value is not False}
