"""Find every frequent itemset."""

import numpy as np

from knnsql.errors import KnnSqlError
from knnsql.kernels.mining.arrays import Array, Counted, Lists
from knnsql.kernels.mining.ranking import compact, count_lines, lexical_order, rank_items
from knnsql.kernels.mining.running import Runner, run
from knnsql.kernels.mining.search import DEEPEST
from knnsql.kernels.mining.tree import LENGTH

# Tree nodes and Arrow's list offsets are int32.
INT32_MAX = 2**31 - 1
TASKS_PER_THREAD = 16


class TooManyItemsetsError(Exception):
    """There are more frequent itemsets than the limit."""


def frequent_itemsets(baskets: Lists, min_count: int, max_len: int, limit: int, threads: int) -> Counted:
    """Return the itemsets of at most ``max_len`` int32 codes that are in at least ``min_count`` baskets.

    Each is ascending. They come shortest first, then commonest first, then in the order of their codes.

    Raises:
        TooManyItemsetsError: If there are more than ``limit``.
    """
    originals, codes = compact(baskets.values)
    baskets = Lists(baskets.starts, codes)
    # One more than the limit, for the node of the empty itemset.
    nodes = min(limit + 1, INT32_MAX // 2)

    def mine(runner: Runner) -> Counted:
        return _in_order(_grow_trees(baskets, min_count, max_len, nodes, runner), runner)

    (starts, values), counts = run(mine, len(codes), threads)
    return Counted(Lists(starts, values if originals is None else originals[values]), counts)


def _grow_trees(baskets: Lists, min_count: int, max_len: int, nodes: int, runner: Runner) -> list[Array]:
    lines_of = count_lines(baskets.values, baskets.values.max(initial=0) + 1)
    ranked, labels = rank_items(baskets, np.flatnonzero(lines_of >= min_count), lines_of, runner)
    counts = np.diff(ranked.holder_starts).astype(np.int64)
    roots = np.flatnonzero(counts >= min_count)
    tasks = min(len(roots), TASKS_PER_THREAD * runner.threads)
    found: list[int] = []

    def grow(task: int) -> Array:
        share = roots[::-1][task::tasks].copy()
        tree, used = runner.loops.search(*ranked, labels, counts, share, min_count, max_len, nodes, runner.stop)
        found.append(used - 1)
        if sum(found) >= nodes:
            runner.stop[0] = 1
            raise TooManyItemsetsError
        return tree[:used]

    return runner.map(grow, range(tasks))


def _in_order(trees: list[Array], runner: Runner) -> Counted:
    """Spell the trees out as one matrix per length, and sort each. Empties ``trees`` to save memory."""
    lengths = np.arange(DEEPEST)
    per_tree = np.zeros((len(trees), DEEPEST), np.int64)
    for number, tree in enumerate(trees):
        per_tree[number] = np.bincount(tree[1:, LENGTH], minlength=DEEPEST)
    sizes = per_tree.sum(axis=0)
    if sizes @ lengths > INT32_MAX:
        raise KnnSqlError(
            f"the {sizes.sum():,} frequent itemsets hold more than {INT32_MAX:,} items in all; "
            "raise min_support or set a lower max_len"
        )
    first_itemset, first_value = _starts(sizes), _starts(sizes * lengths)
    first_cell = first_itemset + first_value
    rows = np.empty(first_cell[-1], np.int32)
    cursors = first_cell[:-1] + (per_tree.cumsum(axis=0) - per_tree) * (lengths + 1)
    runner.map(lambda number: runner.loops.spell_out(trees[number], cursors[number], rows), range(len(trees)))
    trees.clear()

    values = np.empty(first_value[-1], np.int32)
    counts = np.empty(first_itemset[-1], np.int64)

    def sort(length: int) -> None:
        matrix = rows[first_cell[length] : first_cell[length + 1]].reshape(-1, length + 1)
        rarity = matrix[:, 0].max() - matrix[:, 0]
        widths = [int(rarity.max()).bit_length()] + [int(matrix[:, -1].max()).bit_length()] * length
        matrix = matrix.take(lexical_order([rarity, *matrix.T[1:]], widths), axis=0)
        counts[first_itemset[length] : first_itemset[length + 1]] = matrix[:, 0]
        values[first_value[length] : first_value[length + 1]].reshape(-1, length)[:] = matrix[:, 1:]

    runner.map(sort, sorted(np.flatnonzero(sizes).tolist(), key=lambda length: -sizes[length]))
    return Counted(Lists(_starts(np.repeat(lengths, sizes)), values), counts)


def _starts(sizes: Array) -> Array:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts
