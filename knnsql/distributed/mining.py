"""Mine baskets in Parquet files on a cluster, with the results of one machine."""

import os
import warnings
from typing import Any, Literal, Unpack

from distributed import Client
from duckdb import DuckDBPyRelation

from knnsql.distributed.dataset import Dataset
from knnsql.distributed.partition import Request, frequent
from knnsql.distributed.tasks import running, thread_count
from knnsql.errors import PREFIX
from knnsql.facade.database import Database, connect
from knnsql.facade.options import ItemsetOptions, RuleOptions, checked
from knnsql.facade.steps import step
from knnsql.session import Session, Source, select_from
from knnsql.sources import ReadOptions, resolve


def itemsets(
    client: Client,
    data: str | os.PathLike[str],
    basket: str | None = None,
    item: str | None = None,
    *,
    read: ReadOptions | None = None,
    db: Database | None = None,
    **options: Unpack[ItemsetOptions],
) -> DuckDBPyRelation:
    """What ``db.itemsets`` gives, in the same order. The work is done by the time it returns.

    Args:
        client: A Dask client whose workers see ``data`` at the same path.
        data: A Parquet file, a glob, or a folder of Parquet files. A basket's lines may lie in any of them.
        db: The database that holds the result, by default a new one in memory.

    The other arguments are those of ``db.itemsets``.
    """
    return _mine(client, db, "itemsets", data, read, basket, item, checked(options, ItemsetOptions))


def rules(
    client: Client,
    data: str | os.PathLike[str],
    basket: str | None = None,
    item: str | None = None,
    *,
    read: ReadOptions | None = None,
    db: Database | None = None,
    **options: Unpack[RuleOptions],
) -> DuckDBPyRelation:
    """What ``db.rules`` gives, in the same order. The arguments are its own and those of :func:`itemsets`."""
    return _mine(client, db, "rules", data, read, basket, item, checked(options, RuleOptions))


def _mine(
    client: Client,
    db: Database | None,
    what: Literal["itemsets", "rules"],
    data: str | os.PathLike[str],
    read: ReadOptions | None,
    basket: str | None,
    item: str | None,
    options: dict[str, Any],
) -> DuckDBPyRelation:
    thread_count(client)
    session = Session((db or connect()).con)
    dataset = Dataset(session, data, read)
    # On no rows, the one-machine macro makes all of its checks and shows the type of the items.
    trial = session.call(f"apriori_{what}", dataset.layout.empty(), basket=basket, item=item, **options)
    session.rows(trial.sql_query())
    limits = {name: options.pop(name, None) for name in ("min_support", "min_count", "max_len")}
    [(*filled, kept)] = session.rows(
        *select_from(
            "_apriori_request", what, **limits, max_results=options.get("max_results"), kind=options.get("kind")
        )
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
