"""Where an index keeps its arrays: in memory or, when it would not fit, in temporary files."""

import math
import mmap
import tempfile
import threading
import weakref

import numpy as np
from numpy.typing import DTypeLike

from knnsql.kernels.search.space import Array

_CACHE_LINE = 64

_scratch: "weakref.WeakKeyDictionary[threading.Thread, dict[str, mmap.mmap]]" = weakref.WeakKeyDictionary()


def scratch(purpose: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Working space that is this thread's until it next asks for the same ``purpose``.

    It is sized for the worst case and mostly untouched, so it costs addresses rather than memory.
    Mapping it anew for every batch of queries took a tenth of a narrow search.
    """
    held = _scratch.setdefault(threading.current_thread(), {})
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if purpose not in held or len(held[purpose]) < size:
        held[purpose] = mmap.mmap(-1, size + 1, access=mmap.ACCESS_COPY)
    return np.ndarray(shape, dtype, held[purpose])


class Memory:
    """Allocates arrays that start on a cache line, so that no vector load straddles two."""

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        return self._bytes(size).view(dtype).reshape(shape)

    def keep(self, array: Array) -> Array:
        """``array``, moved to wherever this storage keeps things."""
        return array

    def release(self) -> None:
        """Give back whatever memory can be given back without losing anything."""

    def _bytes(self, size: int) -> Array:
        raw = np.empty(size + _CACHE_LINE, np.uint8)
        start = -raw.ctypes.data % _CACHE_LINE
        return raw[start : start + size]


class Disk(Memory):
    """Allocates arrays in mapped files that have no name, so that nothing is left behind."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()

    def keep(self, array: Array) -> Array:
        kept = self.empty(array.shape, array.dtype)
        kept[...] = array
        return kept

    def release(self) -> None:
        if hasattr(mmap, "MADV_DONTNEED"):  # Windows trims mapped pages by itself
            for mapping in list(self._mappings):
                mapping.madvise(mmap.MADV_DONTNEED)

    def _bytes(self, size: int) -> Array:
        if size < 1 << 16:
            return super()._bytes(size)
        with tempfile.TemporaryFile(dir=self._folder) as file:
            # Writing claims the space now: a full disk under a sparse mapping would kill the process.
            block = bytes(1 << 20)
            for _ in range(0, size, len(block)):
                file.write(block)
            file.flush()
            mapping = mmap.mmap(file.fileno(), size)
        self._mappings.add(mapping)
        return np.frombuffer(mapping, np.uint8)
