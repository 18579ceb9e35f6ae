"""Turn a great many entries at one distance into the few that their mode needs, without sorting them.

Such ties arise among rare categories, and under Chebyshev or Hamming. Each pooling leaves its result at the front of
``tied`` and returns its length.
"""

import numpy as np

from knnsql.kernels.search.compiling import helper, inlined
from knnsql.kernels.search.entries import LABEL, SHARE, VARIANCE, copy, count_rows, enter, kth_value, to_front
from knnsql.kernels.search.space import Array
from knnsql.kernels.search.storage import scratch

_PLACES = 1 << 14  # more than a model has classes


def label_places() -> Array:
    """Working space for ``by_label``."""
    return scratch("labels", (_PLACES,), np.int32)


@helper
def by_label(tied: Array, places: Array) -> int:
    """One entry for each label, or now and then several. ``places`` remembers where a label was last put."""
    count = 0
    for place in range(len(tied)):
        label = tied[place, LABEL]
        slot = int(min(abs(label), 2.0**52)) % _PLACES
        if places[slot] < count and tied[places[slot], LABEL] == label:
            tied[places[slot], SHARE] += tied[place, SHARE]
        else:
            copy(tied, place, tied, count)
            places[slot] = count
            count += 1
    return count


@helper
def least_labels(tied: Array, k: int) -> int:
    """The entries with the k least labels, and then one that counts the rows of all the others."""
    count = to_front(tied, LABEL, kth_value(tied, LABEL, k))
    if count == len(tied):
        return count
    tied[count, SHARE] = count_rows(tied[count:])
    return count + 1


@helper
def averaged(tied: Array) -> int:
    """One entry, with the mean and variance of the labels."""
    rows, least = count_rows(tied), tied[0, LABEL]
    for place in range(len(tied)):
        least = min(least, tied[place, LABEL])
    # Counted from the least, so that equal labels stay exact, and in halves, so that no difference overflows.
    total = (0.0, 0.0)
    for place in range(len(tied)):
        total = _plus(total, (tied[place, LABEL] / 2 - least / 2) * (tied[place, SHARE] / rows))
    mean = 2 * (least / 2 + (total[0] + total[1]))
    total = (0.0, 0.0)
    for place in range(len(tied)):
        deviation = tied[place, LABEL] - mean
        total = _plus(total, (tied[place, VARIANCE] + deviation * deviation) * (tied[place, SHARE] / rows))
    return enter(tied, 0, 0.0, mean, total[0] + total[1] if total[0] < np.inf else np.inf, 0.0, rows)


@inlined
def _plus(total: tuple[float, float], term: float) -> tuple[float, float]:
    """A sum and what rounding has taken from it. Keeping both leaves no trace of the order of the terms."""
    rounded = total[0] + term
    return rounded, total[1] + (min(total[0], term) - (rounded - max(total[0], term)))
