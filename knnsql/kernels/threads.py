"""Run a kernel that releases the GIL on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="knnsql")


def map_threads(work: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    """Return ``work(task)`` for each task, in order, using at most ``threads`` threads.

    The calling thread takes tasks too, so nested calls cannot deadlock. After an error or Ctrl-C no
    further task starts: keep each one well under a second.
    """
    results: dict[int, Result] = {}
    pending = iter(range(len(tasks)))

    def drain() -> None:
        try:
            for position in pending:
                results[position] = work(tasks[position])
        finally:
            for _ in pending:
                pass

    helpers = [_pool(threads, os.getpid()).submit(drain) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
    for helper in started:
        helper.result()
    return [results[position] for position in range(len(tasks))]


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Cut ``range(count)`` into (start, stop) pairs of at most ``size``."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]
