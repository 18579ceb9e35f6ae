"""Run the mining loops: interpreted or compiled, on several threads, and so that they can be stopped."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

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


def run(job: Callable[["Runner"], Result], lines: int, threads: int) -> Result:
    """Return ``job(runner)``, without Numba if the job proves small."""
    if lines <= SMALL_LINES and _COMPILED not in sys.modules:
        try:
            return job(Runner(_INTERPRETED, 1, INTERPRETER_SECONDS))
        except TimeoutError:
            pass
    return job(Runner(import_module(_COMPILED), threads if lines > SMALL_LINES // 10 else 1, None))


class Runner:
    """One attempt at a job.

    Attributes:
        loops: The interpreted or the compiled loops.
        stop: Set ``stop[0]`` and the loops that were given it return early.
    """

    def __init__(self, loops: Any, threads: int, seconds: float | None) -> None:
        self.loops = loops
        self.threads = threads
        self.stop: Array = np.zeros(1, np.int8)
        self._seconds = seconds

    def map(self, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return ``work(task)`` for each task. This thread only waits, so it is free to see Ctrl-C."""
        with ThreadPoolExecutor(1) as overseer:
            try:
                return overseer.submit(map_threads, work, tasks, self.threads).result(self._seconds)
            except BaseException:
                self.stop[0] = 1
                raise
