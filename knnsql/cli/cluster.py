"""The ``--scheduler`` option: run a command on a Dask cluster. Dask is imported only then."""

import functools
from typing import TYPE_CHECKING, Any

import click
from duckdb import DuckDBPyRelation

from knnsql.cli import terminal
from knnsql.cli.job import Job
from knnsql.cli.model_options import model_and_data
from knnsql.cli.options import Command
from knnsql.errors import KnnSqlError
from knnsql.extras import needs_extra
from knnsql.session import Session
from knnsql.sources.files import matching

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 10

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Read Parquet files on the Dask cluster at ADDRESS."
)


def scores_on_cluster(command: Command) -> Command:
    """Add ``--scheduler`` to ``predict``. With it ``-o`` names a folder, so this goes above table_command."""

    @scheduler_option
    @click.option("--overwrite", is_flag=True, help="With --scheduler, replace an earlier output folder.")
    @functools.wraps(command)
    def run(scheduler: str | None, overwrite: bool, output: str | None, **rest: Any) -> None:
        context = click.get_current_context()
        if scheduler is None and overwrite:
            raise click.UsageError("--overwrite goes with --scheduler; a file is replaced without it.", context)
        if scheduler is None:
            return command(output=output, on_cluster=None, **rest)
        if output is None or rest["new"] is None:
            raise click.UsageError("--scheduler needs NEW, and -o to name the output folder.", context)
        return command(output=None, on_cluster=functools.partial(_predict, scheduler, output, overwrite), **rest)

    return run


def mine(scheduler: str, what: str, job: Job, data: str, **options: Any) -> DuckDBPyRelation:
    """The result of ``knnsql.distributed.itemsets`` or ``.rules``, in the job's database."""
    from knnsql import distributed

    job.protect(data)
    client = _connect(job, scheduler)
    with terminal.progress(job.db.con):
        return getattr(distributed, what)(client, data, read=job.read, db=job.db, **options)


def _predict(
    scheduler: str, output: str, overwrite: bool, job: Job, prefix: str | None, new: str, **options: Any
) -> None:
    from knnsql import distributed
    from knnsql.distributed.folder import OutputFolder

    # Fitting may take long, so the folder and the address are checked first.
    OutputFolder(output, overwrite, matching(Session(job.db.con), options["train"]))
    client = _connect(job, scheduler)
    model, _ = model_and_data(job, new=None, labelled=True, **options)
    read = {**job.read, **options["read_new"]}
    with terminal.progress(job.db.con):
        distributed.predict(client, model, new, output, prefix=prefix, overwrite=overwrite, read=read)


def _connect(job: Job, address: str) -> "Client":
    with needs_extra("dask"):
        from distributed import Client

    remedy = "give the address that `dask scheduler` prints, as in tcp://HOST:8786"
    if not address.strip():
        raise KnnSqlError(f"--scheduler is empty; {remedy}")
    try:
        client = job.cleanup.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        raise KnnSqlError(f"cannot reach the scheduler {address!r} ({error}); {remedy}") from error
    if not client.nthreads():
        terminal.say(f"waiting for a worker to join {address}")
    return client
