"""A search's training rows, on their way from Arrow batches into an index."""

import sys
import threading
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from knnsql.kernels.search.space import MisfitRow, Space
from knnsql.udfs import arrays
from knnsql.udfs.nearest import small
from knnsql.udfs.nearest.batches import to_batch

if TYPE_CHECKING:
    from knnsql.kernels.search.index import Index

# Batches are indexed several at a time, because DuckDB's threads would otherwise queue for the GIL at each one.
_WAITING_BYTES = 4 << 20


def kernels_are_imported() -> bool:
    return "knnsql.kernels.search.index" in sys.modules


class Training:
    """Takes structs of (handle, row id, label, numbers, categories). A few rows wait until an index is needed."""

    def __init__(self, space: Space, budget: int, folder: str | None) -> None:
        self.space, self._budget, self._folder = space, budget, folder
        self.is_small = small.holds(space) and not kernels_are_imported()
        self._batch_rows = _WAITING_BYTES // (16 * (space.number_count + space.category_count + 2))
        self._batches: list[Any] = []
        self._index: Index | None = None
        self._received = self._waiting = 0
        self._lock = threading.RLock()

    @property
    def size(self) -> int:
        return self.space.rows * self.space.bytes_per_row

    @property
    def is_loaded(self) -> bool:
        return self._received == self.space.rows and (self._index is None or self._index.is_full)

    def add(self, batch: Any) -> None:
        with self._lock:
            self._received += len(batch)
            if self._received > self.space.rows:
                return  # SQL counts the rows too, and refuses with both numbers
            self._batches.append(batch)
            self._waiting += len(batch)
            if self.is_small or (self._waiting < self._batch_rows and self._received < self.space.rows):
                return
            index, batches, self._batches, self._waiting = self.index(), self._batches, [], 0
        self._fill(index, batches)

    def columns(self) -> list[Any]:
        """All the rows of a small table."""
        return _joined(self._batches)

    def index(self) -> "Index":
        from knnsql.kernels.search.index import Index

        with self._lock:
            if self._index is None:
                index = Index(self.space, self._budget, self._folder)
                if self.is_small:
                    self._fill(index, self._batches)
                self._index, self.is_small = index, False
            return self._index

    def _fill(self, index: "Index", batches: list[Any]) -> None:
        row_ids, labels, numbers, categories = _joined(batches)
        amounts = arrays.to_numpy(labels, np.nan)
        if not np.isfinite(amounts).all():
            raise MisfitRow
        index.add(to_batch(numbers, categories, self.space), amounts, arrays.to_numpy(row_ids, 0))


def _joined(batches: list[Any]) -> list[Any]:
    return (batches[0] if len(batches) == 1 else pa.concat_arrays(batches)).flatten()[1:]
