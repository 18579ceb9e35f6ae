"""Baskets as one row of bits per item, so that counting an itemset is an AND.

A basket of weight w has one bit for each binary digit set in w, in words whose ``shift`` is that digit.
"""

import numpy as np

from knnsql.kernels.mining.arrays import Array


def popcount(word: np.uint64) -> int:
    """The number of bits set. ``compiled`` makes this one instruction."""
    return int(word).bit_count()


def to_bitsets(starts: Array, items: Array, weights: Array, row_of: Array, rows: int) -> tuple[Array, Array]:
    """Return a matrix of ``rows`` bitsets with each item's in ``row_of[item]``, and each word's shift."""
    next_bit = np.zeros(32, np.int64)
    for weight in weights:
        digit = 0
        while weight >> digit:
            next_bit[digit] += weight >> digit & 1
            digit += 1
    shift = np.empty(len(weights) // 2 + 32, np.int64)
    words = 0
    for digit in range(32):
        baskets = next_bit[digit]
        next_bit[digit] = 64 * words
        for _ in range(0, baskets, 64):
            shift[words] = digit
            words += 1
    bits = np.empty((rows, words), np.uint64)
    for row in row_of:
        for word in range(words):
            bits[row, word] = 0
    for basket in range(len(weights)):
        digit = 0
        while weights[basket] >> digit:
            if weights[basket] >> digit & 1:
                column, bit = next_bit[digit] >> 6, np.uint64(1) << np.uint64(next_bit[digit] & 63)
                next_bit[digit] += 1
                for item in items[starts[basket] : starts[basket + 1]]:
                    bits[row_of[item], column] |= bit
            digit += 1
    return bits, shift[:words]


def intersect(bits: Array, shift: Array, left: int, right: int, into: int) -> int:
    """Store the AND of two rows in a third, and return the weight of the baskets in it."""
    count = 0
    for word in range(len(shift)):
        both = bits[left, word] & bits[right, word]
        bits[into, word] = both
        count += popcount(both) << shift[word]
    return count
