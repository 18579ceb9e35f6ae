"""Small jobs run the plain SQL search, which takes less time than importing Numba.

They run it on a private connection, since a UDF cannot query the one that called it.
"""

import json
import math
import os
import threading
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa

from knnsql import macros, quoting
from knnsql.kernels.search.space import Space
from knnsql.session import translated_errors

_MOST_CELLS = 400_000
_MOST_SECONDS = 0.3
_MOST_TIES = 500_000  # pairs of a query and a tied row, which take 2 microseconds each

_SPACE = {
    "p": "DOUBLE",
    **dict.fromkeys(("cosine", "partial"), "BOOLEAN"),
    **dict.fromkeys(("rows", "number_count", "category_count"), "BIGINT"),
    **{name: ["BIGINT"] for name in ("slots", "level_slots", "group_slots")},
    **{name: ["DOUBLE"] for name in ("fills", "origins", "radii", "weights", "costs")},
}

_running = threading.Lock()


def _columns(space: Space) -> int:
    return space.number_count + space.category_count + 8


def holds(space: Space) -> bool:
    """Whether the training rows are few enough."""
    return space.rows * _columns(space) <= _MOST_CELLS


def is_quick(training: list[Any], space: Space, k: int, queries: int) -> bool:
    """Whether so many queries are answered sooner here. Each pair is sketched, a few are measured, and ties sorted."""
    sketched, measured = 1 if space.p == 2 else 15, 60
    nanoseconds = _columns(space) * (space.rows * sketched + (3 * k + math.sqrt(space.rows * k / 40)) * measured)
    if queries * nanoseconds * 1e-9 > _MOST_SECONDS:
        return False
    return queries * space.rows <= _MOST_TIES or queries * _likely_ties(training, space, k) <= _MOST_TIES


def _likely_ties(training: list[Any], space: Space, k: int) -> float:
    """How many rows tie for a query's last place: those that share a point, or many more among rare categories."""
    numbers, categories = (quoting.literal(slots + 1) for slots in (space.slots, space.code_slots))
    crowds = f"FROM training GROUP BY list_select(numbers, {numbers}), list_select(categories, {categories})"
    sizes = _run(f"SELECT sum(n * n) / sum(n) AS typical FROM (SELECT count(*) AS n {crowds})", training)
    crowd = sizes["typical"][0].as_py()
    categories_decide = len(space.costs) > 0 and (len(space.slots) == 0 or math.isinf(space.p))
    return space.rows / 4 if categories_decide and crowd < k else crowd


@cache
def _connection(process: int) -> duckdb.DuckDBPyConnection:
    # Keyed by process, because a forked child must not share its parent's database.
    con = duckdb.connect(config={"threads": 1, "temp_directory": ""})
    con.execute("SET enable_progress_bar = false")
    con.execute(macros.script_for("_knn_search_rows"))
    return con


def find(training: list[Any], queries: list[Any], space_fields: dict[str, Any], k: int, mode: str) -> Any:
    """The voters of ``queries`` among ``training``, each a list of the columns named below."""
    space = quoting.call("from_json", json.dumps(space_fields), json.dumps(_SPACE))
    search = f"SELECT {space} AS space, {k} AS k, {quoting.literal(mode)} AS mode, false AS leaves_one_out"
    select = f"WITH search AS ({search}) FROM _knn_search_rows('training', 'training', 'queries', 'search')"
    asked = pa.Table.from_arrays(queries, ["_knn_own", "_knn_numbers", "_knn_categories"])
    return _run(select, training, queries=asked).column("voters").combine_chunks()


def _run(select: str, training: list[Any], **tables: pa.Table) -> pa.Table:
    tables["training"] = pa.Table.from_arrays(training, ["row_id", "label", "numbers", "categories"])
    with _running, translated_errors():
        con = _connection(os.getpid())
        relations = {name: con.from_arrow(table) for name, table in tables.items()}
        steps = ", ".join(f"{name} AS ({relation.sql_query()})" for name, relation in relations.items())
        return con.sql(f"WITH {steps} FROM ({select})").to_arrow_table()
