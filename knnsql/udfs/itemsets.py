"""The UDFs behind the compiled ``_apriori_frequent``: find frequent itemsets, and count given ones."""

from typing import TYPE_CHECKING, Any

from knnsql.errors import KnnSqlError
from knnsql.udfs.definition import MOST_THREADS, Udf

if TYPE_CHECKING:
    from knnsql.kernels.mining.arrays import Counted, Lists

# NumPy, Arrow and the kernels are imported on first use, so that `register` stays quick.


def mine(baskets: Any, min_count: Any, max_len: Any, most: Any, threads: Any) -> Any:
    """For each list of baskets, its frequent itemsets, or NULL if there are more than ``most``."""
    from knnsql.kernels.mining.miner import TooManyItemsetsError, frequent_itemsets

    results = []
    for row in range(len(baskets)):
        try:
            counted = frequent_itemsets(
                _lists("baskets", baskets[row]),
                _positive("min_count", min_count[row]),
                _positive("max_len", max_len[row]),
                _positive("most", most[row]),
                min(_positive("threads", threads[row]), MOST_THREADS),
            )
        except TooManyItemsetsError:
            counted = None
        results.append(counted)
    return _to_arrow(results)


def count(baskets: Any, itemsets: Any, threads: Any) -> Any:
    """For each list of baskets, the given itemsets with the number of baskets that hold each."""
    from knnsql.kernels.mining.arrays import Counted
    from knnsql.kernels.mining.counter import count_itemsets
    from knnsql.kernels.mining.search import DEEPEST

    results: list[Counted | None] = []
    for row in range(len(baskets)):
        wanted = _lists("itemsets", itemsets[row])
        lengths = wanted.starts[1:] - wanted.starts[:-1]
        if ((lengths < 1) | (lengths > DEEPEST)).any():
            raise KnnSqlError(f"each of itemsets must have 1 to {DEEPEST} codes")
        rises = wanted.values[1:] > wanted.values[:-1]
        rises[wanted.starts[1:-1] - 1] = True
        if not rises.all():
            raise KnnSqlError("each of itemsets must be ascending, with no code repeated")
        workers = min(_positive("threads", threads[row]), MOST_THREADS)
        results.append(Counted(wanted, count_itemsets(_lists("baskets", baskets[row]), wanted, workers)))
    return _to_arrow(results)


def _positive(argument: str, scalar: Any) -> int:
    value = scalar.as_py()
    if value is None or value < 1:
        raise KnnSqlError(f"{argument} is {'NULL' if value is None else value}; use a whole number from 1")
    return value


def _lists(argument: str, scalar: Any) -> "Lists":
    """Read one value of type INTEGER[][]. NULL, which ``list()`` gives for no rows, is no lists."""
    import numpy as np

    from knnsql.kernels.mining.arrays import Lists
    from knnsql.udfs.arrays import to_numpy

    if not scalar.is_valid or len(scalar) == 0:
        return Lists(np.zeros(1, np.int64), np.zeros(0, np.int32))
    lists = scalar.values
    values = lists.flatten()
    if lists.null_count or values.null_count:
        raise KnnSqlError(f"{argument} holds NULL; give lists of integer codes")
    starts = to_numpy(lists.offsets, 0)
    return Lists(starts - starts[0], to_numpy(values, 0))


def _to_arrow(results: "list[Counted | None]") -> Any:
    import numpy as np
    import pyarrow as pa

    from knnsql.udfs.arrays import from_numpy

    def one_row(counted: "Counted | None") -> Any:
        if counted is None:
            itemset = pa.struct([("codes", pa.list_(pa.int32())), ("count", pa.int64())])
            return pa.nulls(1, pa.list_(itemset))
        (starts, values), counts = counted
        codes = pa.ListArray.from_arrays(from_numpy(starts, np.int32), from_numpy(values, np.int32))
        itemsets = pa.StructArray.from_arrays([codes, from_numpy(counts, np.int64)], ["codes", "count"])
        return pa.ListArray.from_arrays(from_numpy([0, len(itemsets)], np.int32), itemsets)

    rows = [one_row(counted) for counted in results]
    return rows[0] if len(rows) == 1 else pa.concat_arrays(rows)


_COUNTED = "STRUCT(codes INTEGER[], count BIGINT)[]"
UDFS = (
    Udf("_apriori_mine", mine, ("INTEGER[][]", "BIGINT", "BIGINT", "BIGINT", "BIGINT"), _COUNTED),
    Udf("_apriori_count", count, ("INTEGER[][]", "INTEGER[][]", "BIGINT"), _COUNTED),
)
