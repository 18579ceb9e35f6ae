"""A search from its beginning to its answers, in SQL if it is small and in the kernels otherwise."""

import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from knnsql.errors import KnnSqlError
from knnsql.kernels.interrupts import CtrlC
from knnsql.kernels.search.space import MisfitRow, Mode, Overflow, Space, TooManyCategories, TooManyVoters
from knnsql.udfs import arrays
from knnsql.udfs.definition import MOST_THREADS
from knnsql.udfs.nearest import memo, small
from knnsql.udfs.nearest.batches import to_batch
from knnsql.udfs.nearest.training import Training

_FULL_BATCH = 2048  # DuckDB's vector size: more batches are likely to follow one this long
_RETURN_SECONDS = 0.005
_MOST_CELLS = 1 << 40
_LEAST_BUDGET = 1 << 16


@dataclass
class Search:
    """``kind`` stands for all that shapes an index but its rows. ``training`` may give way to a remembered one."""

    connection: str
    kind: str
    is_familiar: bool
    training: Training
    space_fields: dict[str, Any]
    k: int
    mode: Mode
    threads: int
    answered: int = 0
    ctrl_c: CtrlC = field(default_factory=CtrlC)
    _busy_until: dict[int, float] = field(default_factory=dict)

    @contextmanager
    def idle_threads(self) -> Iterator[int]:
        """The calling thread's share of the threads. DuckDB may call from several, each soon back with more."""
        self._busy_until[threading.get_ident()] = math.inf
        now = time.monotonic()
        try:
            yield max(self.threads // sum(until > now for until in list(self._busy_until.values())), 1)
        finally:
            self._busy_until[threading.get_ident()] = time.monotonic() + _RETURN_SECONDS


def begin(requests: Any) -> Any:
    """For each request, in JSON, a handle and whether an index of its kind is remembered."""
    begun = np.array([_begin(request) for request in requests.to_pylist()], np.int64)
    return pa.StructArray.from_arrays([arrays.from_numpy(column) for column in begun.T], ["handle", "is_familiar"])


def _begin(text: str) -> tuple[int, bool]:
    try:
        request = json.loads(text)
        space = Space.from_fields(request["space"])
        connection, query, k = str(request["connection"]), int(request["query"]), int(request["k"])
        if not 1 <= k <= space.rows or space.rows * space.bytes_per_row > _MOST_CELLS:
            raise ValueError("k or the row count is out of range")
        mode, threads = Mode[request["mode"].upper()], min(max(int(request["threads"]), 1), MOST_THREADS)
        # DuckDB keeps using its own share of the limit while the index is built.
        budget, folder = max(int(request["memory"]) // 2, _LEAST_BUDGET), _spill_folder(request["folder"])
        kind = json.dumps([request["derivation"], request["space"]])
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise _damaged("its axes cannot be searched") from error
    training, is_familiar = Training(space, budget, folder), memo.knows(kind)
    if not is_familiar:
        # This frees the indexes that it displaces before its rows arrive.
        memo.remember(connection, (kind, None), training)
    search = Search(connection, kind, is_familiar, training, request["space"], k, mode, threads)
    return memo.hold(connection, query, search), is_familiar


def _spill_folder(temp_directory: str) -> str | None:
    """DuckDB makes its own folder only when it needs it, so ours may have to go beside it."""
    folder = Path(temp_directory).absolute()
    return str(folder if folder.is_dir() else folder.parent) if temp_directory else None


def identify(handles: Any, digests: Any) -> Any:
    """Tell a search the digest of its rows. Returns whether they are loaded, as a remembered index's are."""
    search = _search(handles)
    key = search.kind, digests[0].as_py()
    if search.is_familiar and (known := memo.recall(key)) is not None and known.is_loaded:
        search.training = known
    memo.remember(search.connection, key, search.training)
    return arrays.from_numpy(np.full(len(handles), search.training.is_loaded, np.int64))


def load(rows: Any) -> Any:
    """Add training rows to a search."""
    rows = arrays.whole(rows)
    handles = rows.field(0)
    with _refusals():
        _search(handles).training.add(rows)
    return handles


def find(handles: Any, *columns: Any) -> Any:
    """The voters of each query. One whose own id is NULL has none."""
    search, queries = _search(handles), [arrays.whole(column) for column in columns]
    training, count = search.training, len(handles)
    search.answered += count
    with _refusals():
        if not training.is_loaded:
            raise MisfitRow
        if training.is_small and count < _FULL_BATCH:
            rows = training.columns()
            if small.is_quick(rows, training.space, search.k, search.answered):
                return small.find(rows, queries, search.space_fields, search.k, search.mode.name.lower())
        return _find_compiled(search, *queries)


def _find_compiled(search: Search, own_ids: Any, numbers: Any, categories: Any) -> Any:
    from knnsql.kernels.search import entries as fields
    from knnsql.kernels.search.shard import Workers

    wanted = arrays.present(own_ids)
    if own_ids.null_count:
        own_ids, numbers, categories = (column.filter(own_ids.is_valid()) for column in (own_ids, numbers, categories))
    sizes, entries = np.zeros(len(wanted), np.int64), np.empty((0, fields.FIELDS))
    if len(own_ids):
        batch = to_batch(numbers, categories, search.training.space)
        with search.ctrl_c.watched() as check_interrupt, search.idle_threads() as idle:
            workers = Workers(search.threads, idle, check_interrupt)
            ends, entries = search.training.index().search(
                batch, arrays.to_numpy(own_ids, 0), search.k, search.mode, workers
            )
            check_interrupt()
        sizes[wanted] = np.diff(ends, prepend=0)
    return arrays.struct_of_lists(
        sizes,
        {
            "distances": entries[:, fields.DISTANCE],
            "labels": entries[:, fields.LABEL],
            "shares": entries[:, fields.SHARE],
            "variances": entries[:, fields.VARIANCE],
            "row_ids": entries[:, fields.ROW_ID].astype(np.int64),
        },
    )


def _search(handles: Any) -> Search:
    handle = handles[0].as_py()
    search = memo.held(handle)
    if search is None:
        raise KnnSqlError(f"no search has the handle {handle}; call knn_predict or another public macro")
    return search


def _damaged(detail: str) -> KnnSqlError:
    return KnnSqlError(f"the model is damaged: {detail}; fit it again or restore a copy")


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except MisfitRow as error:
        raise _damaged("a training row does not fit its header") from error
    except Overflow as error:
        raise KnnSqlError("a distance is too large for DOUBLE; scale the features") from error
    except TooManyCategories as error:
        raise KnnSqlError(f"the features have more than {error} distinct categories in all; exclude some") from error
    except TooManyVoters as error:
        raise KnnSqlError(
            f"{_FULL_BATCH:,} rows have more than {error.args[0]:,} voters between them; use a smaller k or, if they"
            " are tied on rare categories, exclude those or add a feature that tells rows apart"
        ) from error
    except OSError as error:
        raise KnnSqlError(
            f"cannot spill the index ({error.strerror}); raise memory_limit or set temp_directory"
        ) from error
