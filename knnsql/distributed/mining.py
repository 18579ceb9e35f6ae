"""Mine baskets in Parquet files on a cluster, with the results of one machine."""

import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from distributed import Client
from duckdb import DuckDBPyRelation

from knnsql.distributed.dataset import Dataset
from knnsql.distributed.partition import Request, frequent
from knnsql.distributed.tasks import running, thread_count
from knnsql.errors import PREFIX
from knnsql.facade.database import Database, connect
from knnsql.facade.steps import step
from knnsql.session import Session, Source, select_from
from knnsql.sources import ReadOptions, resolve


def itemsets(
    client: Client,
    data: str | os.PathLike[str],
    basket: str | None = None,
    item: str | None = None,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    max_len: int | None = None,
    max_results: int | None = None,
    kind: Literal["frequent", "closed", "maximal"] | None = None,
    read: ReadOptions | None = None,
    db: Database | None = None,
) -> DuckDBPyRelation:
    """What ``db.itemsets`` gives, in the same order. The work is done by the time it returns.

    Args:
        client: A Dask client whose workers see ``data`` at the same path.
        data: A Parquet file, a glob, or a folder of Parquet files. A basket's lines may lie in any of them.
        db: The database that holds the result, by default a new one in memory.

    The other arguments are those of ``db.itemsets``.
    """
    limits = {"min_support": min_support, "min_count": min_count, "max_len": max_len}
    options = {"max_results": max_results, "kind": kind}
    return _mine(client, db, "itemsets", data, read, basket, item, limits, options)


def rules(
    client: Client,
    data: str | os.PathLike[str],
    basket: str | None = None,
    item: str | None = None,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    max_len: int | None = None,
    max_results: int | None = None,
    min_confidence: float | None = None,
    min_lift: float | None = None,
    max_consequent: int | None = None,
    antecedent_in: Iterable[object] | None = None,
    consequent_in: Iterable[object] | None = None,
    redundant: bool | None = None,
    read: ReadOptions | None = None,
    db: Database | None = None,
) -> DuckDBPyRelation:
    """What ``db.rules`` gives, in the same order. The arguments are its own and those of :func:`itemsets`."""
    limits = {"min_support": min_support, "min_count": min_count, "max_len": max_len}
    options = {
        "max_results": max_results,
        "min_confidence": min_confidence,
        "min_lift": min_lift,
        "max_consequent": max_consequent,
        "antecedent_in": list(antecedent_in) if isinstance(antecedent_in, Iterator) else antecedent_in,
        "consequent_in": list(consequent_in) if isinstance(consequent_in, Iterator) else consequent_in,
        "redundant": redundant,
    }
    return _mine(client, db, "rules", data, read, basket, item, limits, options)


def _mine(
    client: Client,
    db: Database | None,
    what: Literal["itemsets", "rules"],
    data: str | os.PathLike[str],
    read: ReadOptions | None,
    basket: str | None,
    item: str | None,
    limits: dict[str, Any],
    options: dict[str, Any],
) -> DuckDBPyRelation:
    thread_count(client)
    session = Session((db or connect()).con)
    dataset = Dataset(session, data, read)
    # On no rows, the one-machine macro makes all of its checks and shows the type of the items.
    trial = session.call(f"apriori_{what}", dataset.layout.empty(), basket=basket, item=item, **limits, **options)
    session.rows(trial.sql_query())
    [(*filled, kept)] = session.rows(
        *select_from("_apriori_request", what, **limits, max_results=options["max_results"], kind=options.get("kind"))
    )
    with running(client, session) as tasks:
        totals, found = frequent(tasks, dataset, Request(basket, item, *filled))
    dataset.require_unchanged()

    census = _typed(resolve(session, totals), str(trial.types[0]), session)
    ordered = step("_apriori_in_order", resolve(session, found), kept)
    result = session.snapshot(what, *select_from(f"_apriori_{what}_from", ordered, census, **options))
    if not session.rows(f"SELECT 1 FROM {result.name} LIMIT 1"):
        baskets, needed = totals["baskets"][0].as_py(), totals["min_count"][0].as_py()
        reason = (
            "no rule qualifies; lower min_support or min_confidence, or drop a filter"
            if len(found)
            else f"no itemset is frequent: no item is in {needed:,} of the {baskets:,} baskets;"
            " lower min_support or min_count"
        )
        warnings.warn(PREFIX + reason, stacklevel=3)
    return session.call("query_table", result)


def _typed(census: Source, list_type: str, session: Session) -> Source:
    """The census with its items in their own type, which Arrow may lack: a UUID travels as text."""
    select = f"SELECT * REPLACE (items::{list_type} AS items) FROM {census.name}"
    return session.snapshot("census", select, [census])
