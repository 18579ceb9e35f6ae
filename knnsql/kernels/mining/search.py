"""Depth-first search for frequent itemsets: on projected baskets while they are sparse, then on bitsets."""

from typing import Any

import numpy as np

from knnsql.kernels.mining.arrays import Array
from knnsql.kernels.mining.bitsets import intersect, to_bitsets
from knnsql.kernels.mining.projection import ABSENT, project, shell_sort, tally_before, transpose
from knnsql.kernels.mining.tree import ITEM, LENGTH, PARENT, add, close_below, enlarged

# The subsets of an itemset this long outnumber any limit, so no search goes deeper.
DEEPEST = 32
# How many words of a bitset are intersected in the time that one line of a projection is read.
WORDS_PER_LINE = 12
# In place of a bitset's count, once its itemset is in the tree.
FINISHED = 0


def search(
    starts: Array,
    items: Array,
    holder_starts: Array,
    holders: Array,
    weights: Array,
    labels: Array,
    counts: Array,
    roots: Array,
    min_count: int,
    max_len: int,
    limit: int,
    stop: Array,
) -> tuple[Array, int]:
    """Find the frequent itemsets whose rarest item is among ``roots``.

    Returns a tree of item ``labels`` and its number of nodes. The tree is incomplete if that number is over
    ``limit``, or if another thread has set ``stop[0]``.
    """
    tree = np.zeros((1024, 4), np.int32)
    perfect = np.empty((len(labels), 2), np.int32)
    # Typed as int64 from the start, or Numba compiles each callee a second time for the literal.
    used: Any = np.int64(1)
    waiting: Any = np.int64(0)
    tally = np.zeros(len(labels), np.int32)
    seen = np.empty(len(labels) + 1, np.uint32)
    extensions = np.empty(len(labels), np.int64)
    renumbered = np.full(len(labels), ABSENT, np.int32)
    # For each projection on the stack: the node that it extends, and how many of its items are left.
    stack = [(starts, items, holder_starts, holders, weights, labels, counts)]
    owner = np.zeros(DEEPEST, np.int64)
    left = np.zeros(DEEPEST, np.int64)
    left[0] = len(roots)

    while len(stack) and not stop[0]:
        depth = len(stack) - 1
        tree, used, waiting = close_below(tree, used, perfect, waiting, owner[depth], limit)
        if used > limit:
            break
        if left[depth] == 0:
            stack.pop()
            continue
        left[depth] -= 1
        item = left[depth] if depth else roots[left[depth]]
        starts, items, holder_starts, holders, weights, labels, counts = stack[depth]
        baskets = holders[holder_starts[item] : holder_starts[item + 1]]

        support = counts[item]
        distinct, lines = tally_before(item, baskets, starts, items, weights, tally, seen)
        if used + distinct >= len(tree):
            tree = enlarged(tree, used, used + distinct)
        node = used
        used = add(tree, used, owner[depth], labels[item], support)
        room = max_len - depth - 1
        frequent = 0
        for other in seen[:distinct]:
            frequent += int(tally[other] >= min_count)
        width = 0
        for other in seen[:distinct]:
            if tally[other] == support and frequent <= room:
                perfect[waiting, PARENT], perfect[waiting, ITEM] = node, labels[other]
                waiting += 1
            elif tally[other] >= min_count:
                extensions[width] = other
                width += 1
        if too_long(depth + 1 + waiting, limit):
            return tree, limit + 1

        if room == 1 or (room > 1 and width == 1):
            for other in extensions[:width]:
                used = add(tree, used, node, labels[other], tally[other])
        elif room and width:
            shell_sort(extensions[:width])
            new_labels = np.empty(width, np.int32)
            counts = np.empty(width, np.int64)
            for number in range(width):
                renumbered[extensions[number]] = number
                new_labels[number], counts[number] = labels[extensions[number]], tally[extensions[number]]
            starts, items, weights = project(item, baskets, starts, items, weights, renumbered, lines)
            for other in extensions[:width]:
                renumbered[other] = ABSENT
            if bitsets_are_faster(width, len(weights), len(items)):
                tree, used, waiting = search_bitsets(
                    starts, items, weights, new_labels, counts, tree, used, perfect, waiting,
                    min_count, max_len, limit, stop,
                )  # fmt: skip
            else:
                holder_starts, holders = transpose(starts, items, width)
                stack.append((starts, items, holder_starts, holders, weights, new_labels, counts))
                owner[depth + 1], left[depth + 1] = node, width
        for other in seen[:distinct]:
            tally[other] = 0
    return tree, used


def too_long(length: int, limit: int) -> bool:
    """Whether the subsets of a frequent itemset of this length are alone more than ``limit`` nodes."""
    return length >= DEEPEST or 1 << length > limit


def bitsets_are_faster(width: int, baskets: int, lines: int) -> bool:
    """Whether to mine a projection of ``width`` items on bitsets, by the cost of counting its pairs."""
    on_bitsets = width * width * (baskets / 64 + 16) / (2 * WORDS_PER_LINE)
    on_lists = lines * lines / (baskets + 1) + 4 * lines + 32 * width
    return on_bitsets <= on_lists


def search_bitsets(
    starts: Array,
    items: Array,
    weights: Array,
    labels: Array,
    counts: Array,
    tree: Array,
    used: int,
    perfect: Array,
    waiting: int,
    min_count: int,
    max_len: int,
    limit: int,
    stop: Array,
) -> tuple[Array, int, int]:
    """Add the descendants of the tree's last node, given its projection and each item's count (Eclat).

    The bitsets form a stack. A row is extended by its siblings, which lie below it, and the frequent
    results go on top of it, over rows that are finished with.
    """
    width = len(labels)
    rows = width * min(width, DEEPEST) + 1
    row_label, row_count = np.empty(rows, np.int32), np.empty(rows, np.int64)
    row_parent, first_sibling = np.empty(rows, np.int64), np.empty(rows, np.int64)
    row_of = np.empty(width, np.int64)
    # The rarest item on top: it has the most siblings to try, and the fewest of them succeed.
    for item in range(width):
        row_count[item] = -counts[item] * width + item
    shell_sort(row_count[:width])
    for row in range(width):
        item = row_count[row] % width
        row_of[item] = row
        row_label[row], row_count[row] = labels[item], counts[item]
        row_parent[row], first_sibling[row] = used - 1, 0
    bits, shift = to_bitsets(starts, items, weights, row_of, rows)

    height = width
    while height and not stop[0]:
        row = height - 1
        if row_count[row] == FINISHED:
            height = row
            continue
        if waiting and perfect[waiting - 1, PARENT] > row_parent[row]:
            tree, used, waiting = close_below(tree, used, perfect, waiting, row_parent[row], limit)
        if used > limit:
            break
        if used == len(tree):
            tree = enlarged(tree, used, used)
        node = used
        used = add(tree, used, row_parent[row], row_label[row], row_count[row])
        room = max_len - tree[node, LENGTH]
        siblings = row - first_sibling[row]
        for sibling in range(first_sibling[row], row if room else 0):
            count = intersect(bits, shift, row, sibling, height)
            if count == row_count[row] and siblings <= room:
                perfect[waiting, PARENT], perfect[waiting, ITEM] = node, row_label[sibling]
                waiting += 1
            elif count >= min_count:
                row_label[height], row_count[height] = row_label[sibling], count
                row_parent[height], first_sibling[height] = node, row + 1
                height += 1
        row_count[row] = FINISHED
        if too_long(tree[node, LENGTH] + waiting, limit):
            return tree, limit + 1, waiting
    return tree, used, waiting
