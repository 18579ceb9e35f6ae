"""Which searches are under way, and which indexes are remembered for the next.

Nothing tells a UDF that a query has ended. But a connection runs one query at a time, so its searches are
over once it begins another query, or is closed.
"""

import itertools
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, Protocol

_MOST_INDEXES = 4
_MOST_BYTES = 256 << 20  # the latest index is remembered whatever its size

Key = tuple[str, str | None]
"""The kind of an index, and the digest of its rows once that is known."""


class Remembered(Protocol):
    @property
    def size(self) -> int: ...


@dataclass
class _Query:
    number: int
    handles: list[int] = field(default_factory=list)


# Reentrant, since the garbage collector may close a connection at any moment.
_lock = threading.RLock()
_handles = itertools.count(1)
_searches: dict[int, Any] = {}
_queries: dict[str, _Query] = {}
_indexes: OrderedDict[Key, tuple[str, Remembered]] = OrderedDict()


def hold(connection: str, query: int, search: object) -> int:
    """Keep ``search`` for as long as the query may need it, and return its handle."""
    with _lock:
        if connection not in _queries or _queries[connection].number != query:
            _end_query(connection)
            _queries[connection] = _Query(query)
        handle = next(_handles)
        _searches[handle] = search
        _queries[connection].handles.append(handle)
        return handle


def held(handle: int) -> Any:
    """The search that has this handle, or None."""
    return _searches.get(handle)


def knows(kind: str) -> bool:
    """Whether any index of this kind is remembered."""
    with _lock:
        return any(known == kind for known, _ in list(_indexes))


def recall(key: Key) -> Any:
    """The index that was remembered under ``key``, or None."""
    with _lock:
        return _indexes[key][1] if key in _indexes else None


def remember(connection: str, key: Key, index: Remembered) -> None:
    with _lock:
        _indexes.pop((key[0], None), None)
        _indexes[key] = connection, index
        _indexes.move_to_end(key)
        while len(_indexes) > _MOST_INDEXES or (
            len(_indexes) > 1 and sum(kept.size for _, kept in list(_indexes.values())) > _MOST_BYTES
        ):
            _indexes.popitem(last=False)


def forget(connection: str | None = None) -> None:
    """Drop the searches of a connection and the indexes that it used last. With no connection, drop them all."""
    with _lock:
        for name in [connection] if connection else list(_queries):
            _end_query(name)
        for key, (user, _) in list(_indexes.items()):
            if connection in (None, user):
                _indexes.pop(key, None)


def _end_query(connection: str) -> None:
    for handle in _queries.pop(connection, _Query(0)).handles:
        del _searches[handle]
