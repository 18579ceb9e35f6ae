"""Itemsets and rules against pyfim's miners and mlxtend: stored table in, Arrow table out.

Each peer gets its baskets grouped by DuckDB and runs with Python's garbage collector off, which is its best.
Against pyfim, rules have one item as consequent, as its do. Every result is compared with ours.
"""

import gc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import fim
import harness
import pandas as pd
import pyarrow as pa
from mlxtend import frequent_patterns
from mlxtend.preprocessing import TransactionEncoder

import knnsql


class Case(NamedTuple):
    data: str
    min_count: int
    rules_min_count: int
    min_confidence: float


CASES = [
    Case("retail", 6, 8, 0.5),
    Case("T10I4D100K", 6, 10, 0.5),
    Case("groceries", 2, 3, 0.5),
    Case("mushroom", 700, 1000, 0.9),
    Case("chess", 1600, 2000, 0.9),
    Case("connect-10k", 8800, 9400, 0.9),
    Case("accidents-10k", 2000, 2500, 0.9),
]
# Smaller, because mlxtend is slow and its rules have consequents of every length.
MLXTEND_CASES = [
    Case("groceries", 3, 4, 0.5),
    Case("mushroom", 1000, 2000, 0.9),
]
PYFIM = ["fpgrowth", "eclat", "apriori", "sam", "relim"]
PYFIM_WITH_RULES = PYFIM[:3]


def baskets_of(db: knnsql.Database) -> list[list[Any]]:
    return [items for (items,) in db.sql("SELECT list(item) FROM lines GROUP BY basket").fetchall()]


def without_gc(work: Callable[[], pa.Table]) -> pa.Table:
    gc.disable()
    try:
        return work()
    finally:
        gc.enable()


def as_table(rows: list[tuple[Any, ...]], names: list[str]) -> pa.Table:
    return pa.table({name: [row[position] for row in rows] for position, name in enumerate(names)})


def pyfim_itemsets(db: knnsql.Database, case: Case, miner: str) -> pa.Table:
    return as_table(getattr(fim, miner)(baskets_of(db), supp=-case.min_count, report="a"), ["itemset", "count"])


def pyfim_rules(db: knnsql.Database, case: Case, miner: str) -> pa.Table:
    # Mode "o" is the usual support, of the whole rule. The margin undoes pyfim's rounding of percentages.
    rows = getattr(fim, miner)(
        baskets_of(db),
        target="r",
        supp=-case.rules_min_count,
        conf=100 * case.min_confidence - 1e-9,
        zmin=2,
        report="acl",
        mode="o",
    )
    return as_table(rows, ["consequent", "antecedent", "count", "confidence", "lift"])


def mlxtend_sets(db: knnsql.Database, min_count: int) -> tuple[pd.DataFrame, int]:
    baskets = baskets_of(db)
    encoder = TransactionEncoder().fit(baskets)
    matrix = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
    return frequent_patterns.fpgrowth(matrix, (min_count - 0.5) / len(baskets), use_colnames=True), len(baskets)


def mlxtend_itemsets(db: knnsql.Database, case: Case) -> pa.Table:
    found, total = mlxtend_sets(db, case.min_count)
    return pa.table({"itemset": list(map(list, found["itemsets"])), "count": (found["support"] * total).round()})


def mlxtend_rules(db: knnsql.Database, case: Case) -> pa.Table:
    found, total = mlxtend_sets(db, case.rules_min_count)
    rules = frequent_patterns.association_rules(
        found,
        total,
        min_threshold=case.min_confidence - 1e-11,
        return_metrics=["support", "confidence", "lift"],
    )
    return pa.table(
        {
            "antecedent": list(map(list, rules["antecedents"])),
            "consequent": list(map(list, rules["consequents"])),
            "count": (rules["support"] * total).round(),
        }
    )


def check(db: knnsql.Database, ours: pa.Table, theirs: pa.Table, peer: str) -> None:
    """Exit unless the tables agree. pyfim omits what is made only of items that are in every basket."""
    if "itemset" in ours.column_names:
        ours_key = theirs_key = "list_sort(itemset)"
    else:
        ours_key = "antecedent, consequent"
        theirs_key = f"list_sort(antecedent), {'list_sort(consequent)' if peer == 'mlxtend' else '[consequent]'}"
    compared = "true" if peer == "mlxtend" else "count < (SELECT count(DISTINCT basket) FROM lines)"
    db.con.register("ours", ours)
    db.con.register("theirs", theirs)
    summaries = [
        db.sql(f"SELECT count(*), sum(hash({key}, count::BIGINT)) FROM {table} WHERE {compared}").fetchall()
        for table, key in (("ours", ours_key), ("theirs", theirs_key))
    ]
    if summaries[0] != summaries[1]:
        raise SystemExit(f"{peer} disagrees: (rows, checksum) are {summaries}")


def contenders(db: knnsql.Database, case: Case, work: str, peers: list[str]) -> dict[str, Callable[[], pa.Table]]:
    if work == "itemsets":
        call = f"apriori_itemsets('lines', basket := 'basket', item := 'item', min_count := {case.min_count})"
        others = {name: partial(pyfim_itemsets, db, case, name) for name in PYFIM}
        others["mlxtend"] = partial(mlxtend_itemsets, db, case)
    else:
        # mlxtend cannot limit the consequent, so a race with it is for all rules.
        call = (
            "apriori_rules('lines', basket := 'basket', item := 'item', "
            f"min_count := {case.rules_min_count}, min_confidence := {case.min_confidence}, "
            f"max_consequent := {'NULL' if 'mlxtend' in peers else 1})"
        )
        others = {name: partial(pyfim_rules, db, case, name) for name in PYFIM_WITH_RULES}
        others["mlxtend"] = partial(mlxtend_rules, db, case)
    chosen = {name: partial(without_gc, run) for name, run in others.items() if name in peers}
    return {"knnsql": lambda: db.sql(f"FROM {call}").to_arrow_table(), **chosen}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--mlxtend", action="store_true", help="race mlxtend in place of pyfim (slow)")
    parser.add_argument("--miners", nargs="+", choices=PYFIM, default=PYFIM, help="the pyfim miners to race")
    args = parser.parse_args()
    if args.data is None:
        parser.error("--data is required")
    db = harness.connect(args.threads)
    rows = []
    for case in MLXTEND_CASES if args.mlxtend else CASES:
        for work in ("itemsets", "rules"):
            if not harness.wanted(f"{case.data} {work}", args.only):
                continue
            db.con.execute(
                "CREATE OR REPLACE TABLE lines AS FROM read_parquet(?)",
                [f"{args.data}/baskets/{case.data}.parquet"],
            )
            peers = ["mlxtend"] if args.mlxtend else args.miners
            race = harness.race(contenders(db, case, work, peers), threads=args.threads, repeats=args.repeats)
            ours = race.results.pop("knnsql")
            for peer, theirs in race.results.items():
                check(db, ours, theirs, peer)
            rows.append(
                {
                    "Data": case.data,
                    "Work": work,
                    "min_count": case.min_count if work == "itemsets" else case.rules_min_count,
                    "Results": ours.num_rows,
                    "knnsql (s)": race.seconds["knnsql"],
                    "Fastest peer": race.fastest_peer,
                    "Peer (s)": race.seconds[race.fastest_peer],
                    "Ratio": f"{race.ratio():.1f}",
                }
            )
    print(harness.markdown_table(rows))
    print(f"\n{harness.hardware(args.threads, ['mlxtend' if args.mlxtend else 'pyfim'])}")


if __name__ == "__main__":
    main()
