"""The itemsets found, as a tree: each node is its parent's itemset and one more item.

Nodes are rows of an int32 matrix, in depth-first order, so a node's descendants directly follow it.
Node 0 is the empty itemset. A node costs 16 bytes however long its itemset is.

An item is a *perfect extension* of an itemset when it is in all of that itemset's baskets. It changes
no count below that node, so the search leaves it out, and ``close_below`` copies the subtree with it.
"""

import numpy as np

from knnsql.kernels.mining.arrays import Array

PARENT, ITEM, COUNT, LENGTH = range(4)


def add(tree: Array, used: int, parent: int, item: int, count: int) -> int:
    """Append a node, for which there must be room, and return the new number of nodes."""
    tree[used, PARENT] = parent
    tree[used, ITEM] = item
    tree[used, COUNT] = count
    tree[used, LENGTH] = tree[parent, LENGTH] + 1
    return used + 1


def enlarged(tree: Array, used: int, needed: int) -> Array:
    """A copy of the tree with room for ``needed`` nodes and as many again."""
    larger = np.empty((2 * needed, 4), np.int32)
    for node in range(used):
        for field in range(4):
            larger[node, field] = tree[node, field]
    return larger


def close_below(tree: Array, used: int, perfect: Array, waiting: int, node: int, limit: int) -> tuple[Array, int, int]:
    """Apply the perfect extensions of the nodes after ``node``, whose subtrees are complete.

    ``perfect`` is a stack of ``waiting`` (node, item) rows. Returns the tree, its number of nodes and the
    stack's height. Past ``limit`` nodes, the number is still returned but the nodes are not written.
    """
    while waiting and perfect[waiting - 1, PARENT] > node:
        waiting -= 1
        top = int(perfect[waiting, PARENT])
        needed = 2 * used - top
        if needed > limit:
            return tree, needed, waiting
        if needed > len(tree):
            tree = enlarged(tree, used, needed)
        for original in range(top, used):
            used = add(tree, used, original, perfect[waiting, ITEM], tree[original, COUNT])
    return tree, used, waiting


def spell_out(tree: Array, cursors: Array, rows: Array) -> None:
    """Write each node's count and then its items, ascending, into ``rows`` at ``cursors[its length]``."""
    written_at = np.zeros(len(tree), np.int64)
    for node in range(1, len(tree)):
        item, length = tree[node, ITEM], tree[node, LENGTH]
        source, target = written_at[tree[node, PARENT]], cursors[length]
        written_at[node] = target
        cursors[length] += length + 1
        rows[target] = tree[node, COUNT]
        # Insertion without a branch: keep the smaller item and carry the larger one on.
        for position in range(1, length):
            inherited = rows[source + position]
            rows[target + position] = min(item, inherited)
            item = max(item, inherited)
        rows[target + length] = item
