"""Count given itemsets: the second pass when baskets are mined in parts."""

from itertools import pairwise

import numpy as np

from knnsql.kernels.mining.arrays import Array, Lists
from knnsql.kernels.mining.projection import ABSENT
from knnsql.kernels.mining.ranking import compact, count_lines, lexical_order, rank_items
from knnsql.kernels.mining.running import Runner, run

TASKS_PER_THREAD = 16


def count_itemsets(baskets: Lists, itemsets: Lists, threads: int) -> Array:
    """Return the number of baskets that hold each itemset. No itemset may be empty or repeat a code."""
    if len(itemsets.starts) == 1:
        return np.zeros(0, np.int64)
    _, codes = compact(np.concatenate([itemsets.values, baskets.values]))
    wanted, held = np.split(codes, [len(itemsets.values)])

    def count(runner: Runner) -> Array:
        lines_of = count_lines(held, codes.max() + 1)
        ranked, labels = rank_items(Lists(baskets.starts, held), np.flatnonzero(np.bincount(wanted)), lines_of, runner)
        rank_of = np.empty(len(lines_of), np.int32)
        rank_of[labels] = np.arange(len(labels))
        candidates = _rarest_first(Lists(itemsets.starts, rank_of[wanted]))
        order = lexical_order(list(candidates.T + 1), [len(labels).bit_length()] * candidates.shape[1])
        candidates = candidates.take(order, axis=0)
        group_starts = np.flatnonzero(np.diff(candidates[:, 0], prepend=ABSENT, append=ABSENT))
        cuts = np.linspace(0, len(group_starts) - 1, TASKS_PER_THREAD * runner.threads + 1).astype(int)
        in_order = np.empty(len(candidates), np.int64)
        runner.map(
            lambda groups: runner.loops.count_matches(*ranked, candidates, groups, in_order, runner.stop),
            [group_starts[first : last + 1] for first, last in pairwise(np.unique(cuts))],
        )
        counts = np.empty_like(in_order)
        counts[order] = in_order
        return counts

    return run(count, len(codes), threads)


def _rarest_first(itemsets: Lists) -> Array:
    """One row per itemset: its ranks, descending, padded with ABSENT."""
    lengths = np.diff(itemsets.starts)
    rows = np.full((len(lengths), lengths.max()), ABSENT, np.int32)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = itemsets.values
    rows.sort(axis=1)
    return rows[:, ::-1]
