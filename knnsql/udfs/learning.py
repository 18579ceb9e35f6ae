"""The UDF behind ``knn_tune`` and the weights 'learned' and 'waknn'."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from knnsql.errors import KnnSqlError
from knnsql.udfs.definition import MOST_THREADS, Udf

if TYPE_CHECKING:
    from knnsql.kernels.learning.problem import Rows

# NumPy, Arrow and the kernels are imported on first use, so that `register` stays quick.


def choose(requests: Any, numbers: Any, categories: Any, labels: Any, threads: Any) -> Any:
    """For each request and its sample of rows, the chosen model's header as JSON."""
    import numpy as np
    import pyarrow as pa

    from knnsql.kernels.learning.problem import Request, chosen_header

    headers = []
    for row in range(len(requests)):
        rows = _rows(numbers[row], categories[row], labels[row])
        workers = min(max(threads[row].as_py() or 1, 1), MOST_THREADS)
        try:
            request = Request(**json.loads(requests[row].as_py()))
            with _progress() as advance:
                header = chosen_header(request, rows, workers, advance)
            headers.append(json.dumps(header, allow_nan=False).encode())
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise KnnSqlError(f"the request does not describe the sample ({error!r}); use knn_tune") from error
    # From buffers, since ``pa.array`` imports pandas, which takes longer than a small job.
    offsets = np.cumsum([0, *map(len, headers)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(headers))]
    return pa.Array.from_buffers(pa.string(), len(headers), buffers)


def _rows(numbers: Any, categories: Any, labels: Any) -> "Rows":
    """Read the sample: its labels, and its rows' numbers and categories each run into one list."""
    import numpy as np

    from knnsql.kernels.learning.problem import Rows
    from knnsql.udfs.arrays import to_numpy

    if not (numbers.is_valid and categories.is_valid and labels.is_valid and len(labels)):
        raise KnnSqlError("the sample is NULL or empty; give lists of numbers, categories and labels")
    count = len(labels)
    if len(numbers) % count or len(categories) % count or numbers.values.null_count or labels.values.null_count:
        raise KnnSqlError(f"the sample has {count} labels; give as many whole rows, with NaN for a missing number")
    encoded = categories.values.dictionary_encode(null_encoding="encode")
    rows = Rows(
        to_numpy(numbers.values, np.nan).reshape(count, len(numbers) // count),
        to_numpy(encoded.indices, 0).reshape(count, len(categories) // count),
        encoded.dictionary.to_pylist(),
        to_numpy(labels.values, np.nan),
    )
    if not np.isfinite(rows.labels).all():
        raise KnnSqlError("a label of the sample is NaN or infinite; give finite ones")
    return rows


@contextmanager
def _progress() -> Iterator[Callable[[float], None]]:
    """Give a function that adds to the share of work done, shows it in a terminal and heeds Ctrl-C."""
    from knnsql.kernels.interrupts import CtrlC

    shown = sys.stderr is not None and sys.stderr.isatty()
    lock, done = threading.Lock(), 0.0

    def advance(share: float) -> None:
        nonlocal done
        check_ctrl_c()
        with lock:
            before, done = done, min(done + share, 0.99)
            if shown and int(100 * done) > int(100 * before):
                print(f"\rknnsql: tuning {int(100 * done):2}%", end="", file=sys.stderr, flush=True)

    try:
        with CtrlC().watched() as check_ctrl_c:
            yield advance
    finally:
        if shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


UDFS = (Udf("_knn_choose", choose, ("VARCHAR", "DOUBLE[]", "VARCHAR[]", "DOUBLE[]", "BIGINT"), "VARCHAR"),)
