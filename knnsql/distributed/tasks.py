"""One job's tasks on the cluster: where they go, and how they end together."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from distributed import Client, Future, KilledWorker

from knnsql.distributed.dataset import Piece
from knnsql.distributed.engine import Engine, call, software
from knnsql.errors import KnnSqlError
from knnsql.session import Session

Step: TypeAlias = str | Callable[..., Any]
"""The name of a table macro, or a function that takes its worker's Engine before its arguments."""


class Tasks:
    """Submits the steps of one job."""

    def __init__(self, client: Client, engine: Future[Any]) -> None:
        self.client = client
        self._engine = engine

    def submit(self, step: Step, *arguments: object, worker: str | None = None) -> Future[Any]:
        """Run one step, on ``worker`` unless that dies or falls behind."""
        name, task = (step, partial(call, macro=step)) if isinstance(step, str) else (step.__name__, step)
        return self.client.submit(
            task,
            self._engine,
            *arguments,
            key=f"{name.lstrip('_')}-{uuid.uuid4().hex}",
            workers=worker,
            allow_other_workers=worker is not None,
        )

    def spread(self, step: Step, shares: Iterable[object], *arguments: object) -> list[Future[Any]]:
        """Run a step on each share, as its first argument, taking the workers in turn.

        Left alone, Dask would queue a few long tasks on the one worker that holds the engine.
        """
        turns = zip(shares, itertools.cycle(_slots(self.client)), strict=False)
        return [self.submit(step, share, *arguments, worker=worker) for share, worker in turns]

    def read(self, step: Step, pieces: Sequence[Piece], *arguments: object) -> list[Future[Any]]:
        """As :meth:`spread`, largest piece first, so that no worker happens to get all the large ones."""
        order = sorted(range(len(pieces)), key=lambda number: -len(pieces[number].rows))
        futures = dict(zip(order, self.spread(step, [pieces[n] for n in order], *arguments), strict=True))
        return [futures[number] for number in range(len(pieces))]


@contextmanager
def running(client: Client, session: Session, model: Path | None = None) -> Iterator[Tasks]:
    """Tasks that read times as ``session`` does. Whatever is left of them is cancelled on the way out."""
    [(time_zone,)] = session.rows("SELECT current_setting('TimeZone')")
    engine = client.submit(Engine, software(), time_zone, model, pure=False)
    try:
        yield Tasks(client, engine)
    except KilledWorker as error:
        raise KnnSqlError(
            f"the task {error.task} was running on {error.allowed_failures + 1} workers when they died;"
            " see their logs, and give them more memory or fewer threads"
        ) from error
    finally:
        engine.cancel()  # and with it every task that depends on it


def thread_count(client: Client) -> int:
    """How many tasks the cluster runs at once: 1 while it has no workers. Refuses what is not a client."""
    if not isinstance(client, Client) or client.asynchronous:
        raise KnnSqlError(f"client is {client!r}; pass a synchronous distributed.Client, as Client(ADDRESS) gives")
    return len(_slots(client))


def _slots(client: Client) -> list[str | None]:
    """Each worker's address once for each of its threads, every worker's first thread first."""
    threads = client.nthreads()
    turns = range(max(threads.values(), default=0))
    return [worker for turn in turns for worker in sorted(threads) if turn < threads[worker]] or [None]
