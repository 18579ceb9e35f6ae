"""Collapse identical points, so that a thousand equal rows cost the search as much as one."""

from typing import NamedTuple

import numpy as np

from knnsql.kernels.search.compiling import inlined, kernel
from knnsql.kernels.search.lanes import prefetch
from knnsql.kernels.search.points import Points
from knnsql.kernels.search.space import Array
from knnsql.kernels.threads import map_threads, spans

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 16


class Crowds(NamedTuple):
    """The groups of two or more rows that share a point. Every array is empty if there is none.

    Attributes:
        of_row: The crowd of each row, or -1.
        starts: Where each crowd begins in ``members``.
        members: Rows, by crowd and label.
        label_ends: For each member, where the members of its crowd with its label end.
        means: The mean label of each crowd.
        scatters: The sum of each crowd's squared deviations from that mean.
    """

    of_row: Array
    starts: Array
    members: Array
    label_ends: Array
    means: Array
    scatters: Array


def collapse(points: Points, labels: Array, threads: int) -> tuple[Array, Crowds]:
    """Return one row for each distinct point, and the crowds."""
    count = len(labels)
    bits, hashes = points.numbers.view(np.uint64), np.empty(count, np.uint64)
    map_threads(lambda span: _hash(bits, points.codes, hashes, *span), spans(count, 1 + count // threads), threads)
    first = np.empty(count, np.int32)
    if _find_first(bits, points.codes, hashes, np.zeros(2 << count.bit_length(), np.int32), first) == 0:
        nothing = np.empty(0, np.int32)
        return first, Crowds(nothing, nothing, nothing, nothing, np.empty(0), np.empty(0))
    sizes = np.bincount(first, minlength=count)
    of_row = np.where(sizes > 1, np.cumsum(sizes > 1, dtype=np.int32) - 1, -1)[first]
    return np.flatnonzero(sizes).astype(np.int32), _crowds(of_row, sizes[sizes > 1], labels)


def _crowds(of_row: Array, sizes: Array, labels: Array) -> Crowds:
    members = np.flatnonzero(of_row >= 0)
    members = members[np.lexsort((_narrowed(labels[members]), _narrowed(of_row[members])))]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    values = labels[members]
    run_ends = np.append(
        np.flatnonzero((values[1:] != values[:-1]) | (np.diff(of_row[members]) != 0)) + 1, len(members)
    )
    ends = np.repeat(run_ends, np.diff(run_ends, prepend=0))
    # Sums run in order of label, so row order leaves no trace, and from the least, so equal labels stay exact.
    least = values[starts[:-1]]
    with np.errstate(over="ignore"):
        means = 2 * (
            least / 2
            + np.add.reduceat((values / 2 - np.repeat(least / 2, sizes)) / np.repeat(sizes, sizes), starts[:-1])
        )
        scatters = np.add.reduceat((values - np.repeat(means, sizes)) ** 2, starts[:-1])
    return Crowds(of_row, starts.astype(np.int32), members.astype(np.int32), ends.astype(np.int32), means, scatters)


def _narrowed(keys: Array) -> Array:
    """The same keys in 16 bits if they fit, as classes and crowds mostly do: NumPy sorts those in linear time."""
    narrow = keys.clip(0, 65535).astype(np.uint16)
    return narrow if (narrow == keys).all() else keys


@inlined
def _mixed(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * _MIXER
    return value ^ (value >> np.uint64(29))


@kernel
def _hash(bits: Array, codes: Array, hashes: Array, start: int, stop: int) -> None:
    for row in range(start, stop):
        # A sum of independent terms, rather than a chain, so that wide rows use vector instructions.
        total = np.uint64(0)
        for axis in range(bits.shape[1]):
            total += _mixed(bits[np.uint64(row), axis] + np.uint64(axis) * _MIXER)
        for column in range(codes.shape[1]):
            total += _mixed(np.uint64(codes[np.uint64(row), column]) - np.uint64(column + 1) * _MIXER)
        hashes[row] = _mixed(total)


@kernel
def _find_first(bits: Array, codes: Array, hashes: Array, table: Array, first: Array) -> int:
    """Set ``first`` to the first row with each row's point, and count the rows that repeat one."""
    repeats, mask = 0, np.uint64(len(table) - 1)
    for row in range(len(hashes)):
        prefetch(table, np.int64(hashes[min(row + _AHEAD, len(hashes) - 1)] & mask))
        place = hashes[row] & mask
        while True:
            other = table[place] - 1
            if other < 0:
                table[place], first[row] = row + 1, row
                break
            if hashes[other] == hashes[row]:
                same = True
                for axis in range(bits.shape[1]):
                    same &= bits[other, axis] == bits[row, axis]
                for column in range(codes.shape[1]):
                    same &= codes[other, column] == codes[row, column]
                if same:
                    first[row] = other
                    repeats += 1
                    break
            place = (place + np.uint64(1)) & mask
    return repeats
