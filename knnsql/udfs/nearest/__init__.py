"""The UDFs behind the compiled ``_knn_search_rows``: begin a search, identify and load its rows, find voters."""

from typing import Any

from knnsql.udfs.definition import Udf

# NumPy and Arrow are imported on first use, so that `register` stays quick.


def begin_search(requests: Any) -> Any:
    from knnsql.udfs.nearest import searches

    return searches.begin(requests)


def identify_rows(handles: Any, digests: Any) -> Any:
    from knnsql.udfs.nearest import searches

    return searches.identify(handles, digests)


def load_rows(rows: Any) -> Any:
    from knnsql.udfs.nearest import searches

    return searches.load(rows)


def find_voters(handles: Any, own_ids: Any, numbers: Any, categories: Any) -> Any:
    from knnsql.udfs.nearest import searches

    return searches.find(handles, own_ids, numbers, categories)


# One struct, since each argument adds to the fixed cost of a call.
_ROWS = "STRUCT(handle BIGINT, row_id BIGINT, label DOUBLE, numbers DOUBLE[], categories VARCHAR[])"
_VOTERS = "STRUCT(distances DOUBLE[], labels DOUBLE[], shares DOUBLE[], variances DOUBLE[], row_ids BIGINT[])"

UDFS = [
    Udf("_knn_begin_search", begin_search, ("VARCHAR",), "STRUCT(handle BIGINT, is_familiar BIGINT)"),
    Udf("_knn_identify_rows", identify_rows, ("BIGINT", "VARCHAR"), "BIGINT"),
    Udf("_knn_load_rows", load_rows, (_ROWS,), "BIGINT"),
    Udf("_knn_find_voters", find_voters, ("BIGINT", "BIGINT", "DOUBLE[]", "VARCHAR[]"), _VOTERS),
]
