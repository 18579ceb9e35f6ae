"""What every benchmark shares: a fair race, peak memory, and the printed report."""

import argparse
import gc
import multiprocessing
import os
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb
import psutil
from threadpoolctl import threadpool_limits

import knnsql

OURS = "knnsql"


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments that every benchmark takes. Add your own, then call ``parse_args``."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, metavar="DIR", help="the folder of public data sets")
    arguments.add_argument("--threads", type=int, default=os.cpu_count(), help="for every contender")
    arguments.add_argument("--repeats", type=int, default=3, help="timed runs of each contender")
    arguments.add_argument("--only", nargs="+", metavar="WORD", help="run the cases whose names hold a WORD")
    return arguments


def wanted(case: str, only: Sequence[str] | None) -> bool:
    """Whether ``--only`` selects a case."""
    return not only or any(word.lower() in case.lower() for word in only)


def connect(threads: int) -> knnsql.Database:
    """An in-memory database that uses ``threads`` threads and never reaches for the network."""
    return knnsql.connect(duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False}))


@dataclass(frozen=True)
class Race:
    """Each contender's median time, and the result of its last run."""

    seconds: dict[str, float]
    results: dict[str, Any]

    @property
    def fastest_peer(self) -> str:
        return min((name for name in self.seconds if not name.startswith(OURS)), key=self.seconds.__getitem__)

    def ratio(self, peer: str | None = None, ours: str = OURS) -> float:
        """How many times faster we are than ``peer``, by default the fastest."""
        return self.seconds[peer or self.fastest_peer] / self.seconds[ours]


def race(
    contenders: Mapping[str, Callable[[], Any]],
    *,
    threads: int,
    repeats: int = 3,
    reset: Callable[[], None] | None = None,
    patience: float = 3.0,
) -> Race:
    """Time the contenders in turns, so that a noisy moment falls on all of them.

    Each first runs once untimed, to import and compile. A peer whose first run takes ``patience`` times as
    long as the fastest peer's, and over a second, is not repeated: that run is its time. ``reset`` is called
    before every run, to drop any cached index. BLAS and OpenMP are held to ``threads``, so import the peers
    beforehand; pass ``threads`` yourself to those that take ``n_jobs`` or ``workers``.
    """
    results: dict[str, Any] = {}

    def run(name: str) -> float:
        results.pop(name, None)
        if reset:
            reset()
        gc.collect()
        started = time.perf_counter()
        results[name] = contenders[name]()
        return time.perf_counter() - started

    with threadpool_limits(threads):
        first = {name: run(name) for name in contenders}
        peers = {name: seconds for name, seconds in first.items() if not name.startswith(OURS)}
        limit = max(1.0, patience * min(peers.values(), default=0.0))
        repeated = [name for name in contenders if peers.get(name, 0.0) <= limit]
        rounds = [{name: run(name) for name in repeated} for _ in range(repeats)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in repeated}
    return Race(first | medians, results)


def peak_megabytes(work: Callable[..., Any], *arguments: Any) -> float:
    """The peak resident memory of a fresh process that runs ``work``, a module-level function."""
    # A child that is forked or spawned from here would inherit this process's own peak.
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_peak_after, work, arguments).result()


def _peak_after(work: Callable[..., Any], arguments: Sequence[Any]) -> float:
    work(*arguments)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def markdown_table(rows: Iterable[Mapping[str, object]]) -> str:
    """Rows as a Markdown table. Floats get three significant digits; format them yourself for more."""
    rows = list(rows)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [
        headings,
        ["---"] * len(headings),
        *([_cell(row.get(name)) for name in headings] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


def hardware(threads: int, packages: Sequence[str] = ()) -> str:
    """One line that names the machine, and the versions of DuckDB and ``packages``."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    versions = ", ".join(f"{package} {version(package)}" for package in ("duckdb", *packages))
    gigabytes = psutil.virtual_memory().total / 2**30
    return (
        f"{next(names, platform.machine())}, {threads} threads, {gigabytes:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}, {versions}"
    )
