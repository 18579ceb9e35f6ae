"""The two-pass partition method (Savasere, Omiecinski and Navathe), as a graph of Dask tasks.

The steps are the macros of ``sql/compiled/80_cluster.sql``, and they pass Arrow tables to each other.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from distributed import Future, get_worker

from knnsql.distributed.dataset import Dataset, Piece
from knnsql.distributed.engine import Engine
from knnsql.distributed.tasks import Tasks, thread_count
from knnsql.session import translated_errors

_MOST_VALUES = 8_000_000  # that one task deals
# Under a lower threshold, chance makes so many itemsets frequent in some block that more blocks are slower.
_LEAST_LOCAL_COUNT = 16


@dataclass(frozen=True)
class Request:
    """What to mine, with the defaults filled in. ``most`` is how many itemsets may be examined."""

    basket: str | None
    item: str | None
    min_support: float
    min_count: int | None
    max_len: int
    most: int


def frequent(tasks: Tasks, dataset: Dataset, request: Request) -> tuple[pa.Table, pa.Table]:
    """The census, and the frequent itemsets as ``codes`` and ``count`` in no order."""
    census, blocks = _blocks(tasks, _lines(tasks, dataset, request), request)
    totals = census.result()
    reports = _first_pass(tasks, blocks, totals, request)
    candidates = tasks.submit("_apriori_candidates", reports, len(reports), request.most)
    doubtful = tasks.submit("_apriori_doubtful_candidates", candidates)
    counts = tasks.spread("_apriori_block_counts", blocks, doubtful)
    return totals, tasks.submit("_apriori_settled_candidates", counts, candidates, census).result()


def _lines(tasks: Tasks, dataset: Dataset, request: Request) -> list[list[Future[Any]]]:
    """For each block, its lines from each piece."""
    is_wide = request.item is None
    values = dataset.rows * len(dataset.layout.columns) if is_wide else dataset.values
    needed = _blocks_needed(tasks, values, dataset.rows)  # This also waits for a first worker.
    threads = thread_count(tasks.client)
    blocks, shares = _whole_rounds(needed, threads), _whole_rounds(1 + values // _MOST_VALUES, threads)
    # A column's bins depend on all of its values, so a wide table is cut the other way.
    pieces = dataset.by_columns(shares) if is_wide else dataset.by_rows(-(-dataset.rows // shares))
    dealt = tasks.read(deal, pieces, request.basket, request.item, blocks)
    return [tasks.client.map(operator.getitem, dealt, [block] * len(dealt)) for block in range(blocks)]


def _blocks(tasks: Tasks, lines: list[list[Future[Any]]], request: Request) -> tuple[Future[Any], list[Future[Any]]]:
    """The census, and each block's baskets as lists of codes. Dask frees the lines once these exist."""
    limits = request.min_support, request.min_count
    censuses = tasks.spread("_apriori_block_census", lines, *limits, len(lines))
    census = tasks.submit("_apriori_merged_census", censuses, *limits)
    return census, tasks.spread("_apriori_block_baskets", lines, census)


def _first_pass(tasks: Tasks, blocks: list[Future[Any]], census: pa.Table, request: Request) -> list[Future[Any]]:
    """The itemsets that are frequent in each group of blocks.

    A group may have too many although the whole has not, so then the groups are made fewer and larger, for as
    long as they fit in memory.
    """
    baskets, min_count, lines = (census[name][0].as_py() for name in ("baskets", "min_count", "lines"))
    fewest = min(len(blocks), _blocks_needed(tasks, lines, baskets))
    count = max(fewest, min(len(blocks), min_count // _LEAST_LOCAL_COUNT))
    while True:
        groups = [blocks[first::count] for first in range(count)]
        reports = tasks.spread("_apriori_block_itemsets", groups, min_count, count, request.max_len, request.most)
        if count == fewest or not any(tasks.client.gather(tasks.spread(overflowed, reports))):
            return reports
        count = max(fewest, count // 2)


def _blocks_needed(tasks: Tasks, lines: int, baskets: int) -> int:
    """How many blocks the worker with the least memory asks for."""
    return max(tasks.client.gather(tasks.spread(block_count, [lines] * thread_count(tasks.client), baskets)))


def _whole_rounds(count: int, threads: int) -> int:
    """``count`` tasks or a few more, so that no thread idles in the last round."""
    return -(-count // threads) * threads


def deal(engine: Engine, piece: Piece, basket: str | None, item: str | None, blocks: int) -> list[pa.Table]:
    """A piece's lines for each block. Every line of a basket goes to one block, whichever piece holds it."""
    session = engine.session
    with piece.opened(session) as rows, translated_errors():
        dealt = session.call("_apriori_dealt", rows, basket, item, piece.rows.start, blocks).to_arrow_table()
    block = dealt["block"].to_numpy()
    lines = dealt.drop_columns("block").combine_chunks()
    # Copies rather than slices, each of which would take the whole piece with it to another worker.
    ends = np.cumsum(np.bincount(block, minlength=blocks))
    return [lines.take(positions) for positions in np.split(np.argsort(block, kind="stable"), ends[:-1])]


def block_count(engine: Engine, lines: int, baskets: int) -> int:
    """How many blocks it takes for each of a worker's threads to hold one."""
    threads = get_worker().state.nthreads
    [(count,)] = engine.session.rows(f"SELECT _apriori_block_count({lines * threads}, {baskets * threads})")
    return count


def overflowed(_engine: Engine, report: pa.Table) -> bool:
    """Whether a block had more itemsets than may be examined."""
    return report["codes"].null_count > 0
