"""Run the mining loops: interpreted or compiled, on several threads, and so that they can be stopped."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from importlib import import_module
from math import inf
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from knnsql.kernels.interrupts import CtrlC
from knnsql.kernels.mining import matching, projection, search, tree
from knnsql.kernels.mining.arrays import Array
from knnsql.kernels.threads import map_threads

Task = TypeVar("Task")
Result = TypeVar("Result")

_COMPILED = "knnsql.kernels.mining.compiled"
_INTERPRETED = SimpleNamespace(
    transpose=projection.transpose,
    search=search.search,
    spell_out=tree.spell_out,
    count_matches=matching.count_matches,
)
# Up to this many lines, the interpreter is tried for about as long as loading Numba would take.
SMALL_LINES = 20_000
INTERPRETER_SECONDS = 0.6
POLL_SECONDS = 0.05


@cache
def _overseers(process: int) -> ThreadPoolExecutor:
    # Reused, since each new thread gets a malloc arena that keeps what it frees. Keyed by process for forks.
    return ThreadPoolExecutor(thread_name_prefix="knnsql-mining")


def run(job: Callable[["Runner"], Result], lines: int, threads: int) -> Result:
    """Return ``job(runner)``, without Numba if the job proves small."""
    with CtrlC().watched() as check:
        if lines <= SMALL_LINES and _COMPILED not in sys.modules:
            with suppress(TimeoutError):
                return job(Runner(_INTERPRETED, 1, check, INTERPRETER_SECONDS))
        return job(Runner(import_module(_COMPILED), threads, check, inf))


class Runner:
    """One attempt at a job.

    Attributes:
        loops: The interpreted or the compiled loops.
        stop: Set ``stop[0]`` and the loops that were given it return early.
    """

    def __init__(self, loops: Any, threads: int, check_ctrl_c: Callable[[], None], seconds: float) -> None:
        self.loops = loops
        self.threads = threads
        self.stop: Array = np.zeros(1, np.int8)
        self._check_ctrl_c = check_ctrl_c
        self._seconds = seconds

    def call(self, loop: Callable[..., Result], *arguments: object) -> Result:
        """Return ``loop(*arguments)``, as :meth:`map` would."""
        return self.map(lambda _: loop(*arguments), [None])[0]

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return ``work(task)`` for each task. This thread only waits, so it is free to see Ctrl-C.

        Raises:
            TimeoutError: If that takes longer than this attempt allows.
        """

        def unless_stopped(task: Task) -> Any:
            return None if self.stop[0] else work(task)

        deadline = time.monotonic() + self._seconds
        try:
            self._check_ctrl_c()
            results = _overseers(os.getpid()).submit(map_threads, unless_stopped, tasks, self.threads)
            while not wait([results], POLL_SECONDS).done:
                self._check_ctrl_c()
                if time.monotonic() > deadline:
                    raise TimeoutError
            return results.result()
        except BaseException:
            self.stop[0] = 1
            raise
