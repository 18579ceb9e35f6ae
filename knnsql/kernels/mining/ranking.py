"""Put baskets in the form that the loops read, and sort rows of integers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knnsql.kernels.mining.arrays import Array, Lists
from knnsql.kernels.mining.running import Runner
from knnsql.kernels.threads import spans


class Ranked(NamedTuple):
    """Baskets whose items are numbered from the commonest, both by basket and by item."""

    starts: Array
    items: Array
    holder_starts: Array
    holders: Array
    weights: Array


def compact(codes: Array) -> tuple[Array | None, Array]:
    """Make codes fit to index an array no longer than the data, keeping their order.

    Returns the original of each new code, or None if they were fit already, and the new codes.
    """
    if len(codes) == 0 or (codes.min() >= 0 and codes.max() <= len(codes) + 2**16):
        return None, codes
    originals, compacted = np.unique(codes, return_inverse=True)
    return originals, compacted.astype(np.int32)


def count_lines(codes: Array, width: int) -> Array:
    """How often each code below ``width`` occurs. In pieces, since ``bincount`` copies to int64."""
    lines_of = np.zeros(width, np.int64)
    for start, stop in spans(len(codes), max(width, 2**18)):
        lines_of += np.bincount(codes[start:stop], minlength=width)
    return lines_of


def rank_items(baskets: Lists, wanted: Array, lines_of: Array, runner: Runner) -> tuple[Ranked, Array]:
    """Keep the ``wanted`` codes, each once to a basket. Also returns the code of each rank."""
    labels = wanted[np.argsort(-lines_of[wanted], kind="stable")].astype(np.int32)
    rank_of = np.full(len(lines_of), len(labels), np.uint32)
    rank_of[labels] = np.arange(len(labels))
    size = len(baskets.starts) - 1
    # Transposing twice sorts every basket, in linear time.
    by_item = runner.call(
        runner.loops.transpose, baskets.starts.astype(np.uint32), rank_of[baskets.values], len(labels)
    )
    by_basket = runner.call(runner.loops.transpose, *by_item, size)
    return Ranked._make([*by_basket, *by_item, np.ones(size, np.int32)]), labels


def lexical_order(columns: Sequence[Array], widths: Sequence[int]) -> Array:
    """The order of rows, given as columns of non-negative integers of so many bits each.

    As many columns as fit are packed in one word above the row's position, since NumPy sorts plain
    words many times faster than it sorts indirectly. The last columns are sorted first.
    """
    size = len(columns[0])
    position_bits = size.bit_length()
    order = np.zeros(0, np.int64)
    unsorted = len(columns)
    while unsorted:
        keys = np.zeros(size, np.int64)
        used = position_bits
        while unsorted and used + widths[unsorted - 1] < 64:
            unsorted -= 1
            keys |= np.left_shift(columns[unsorted], used, dtype=np.int64)
            used += widths[unsorted]
        if len(order):
            keys = keys.take(order)
        keys |= np.arange(size)
        keys.sort()
        keys &= (1 << position_bits) - 1
        order = order.take(keys) if len(order) else keys
    return order
