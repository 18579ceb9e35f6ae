"""The shapes of array that mining passes around."""

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Lists(NamedTuple):
    """Lists of integers laid end to end: list ``i`` is ``values[starts[i]:starts[i + 1]]``."""

    starts: Array
    values: Array


class Counted(NamedTuple):
    """Itemsets, and the number of baskets that hold each."""

    itemsets: Lists
    counts: Array
