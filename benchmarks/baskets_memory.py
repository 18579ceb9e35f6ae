"""Time and peak memory of mining synthetic order lines, Parquet to Parquet, each in a fresh process.

Baskets have ten lines over 100,000 items with a long tail, and three of the ten are bought together.
A few of the itemsets are counted again with a plain GROUP BY.
"""

import tempfile
import time
from pathlib import Path

import duckdb
import harness

from knnsql.quoting import literal

ITEMS = 100_000
MIN_SUPPORT = 0.0001
CASES = {"10M default": (10, None), "10M 500MB": (10, "500MB"), "100M 500MB": (100, "500MB")}


def write_lines(file: Path, millions: int) -> None:
    def long_tail(seed: str) -> str:
        return f"floor(pow({ITEMS}, hash({seed}) % 1000003 / 1000003))"

    duckdb.execute(f"""
        COPY (
            SELECT
                i // 10 AS basket,
                (CASE WHEN i % 10 < 3 THEN {long_tail("i // 10")} * 7 + i % 10 ELSE {long_tail("-i")} END
                    % {ITEMS})::INTEGER AS item
            FROM range({millions * 1_000_000}) AS t(i)
        ) TO {literal(file)}
    """)


def mine(folder: Path, memory_limit: str | None, threads: int) -> None:
    db = harness.connect(threads)
    db.con.execute(f"SET enable_progress_bar = false; SET temp_directory = {literal(folder / 'spill')}")
    if memory_limit:
        db.con.execute(f"SET memory_limit = {literal(memory_limit)}")
    db.con.execute(f"""
        COPY (
            FROM apriori_itemsets(
                {literal(folder / "lines.parquet")},
                basket := 'basket', item := 'item', min_support := {MIN_SUPPORT}
            )
        ) TO {literal(folder / "itemsets.parquet")}
    """)


def check(folder: Path) -> int:
    """Count the last few itemsets, which are the longest and rarest, again. Returns how many there are."""
    itemsets = duckdb.read_parquet(str(folder / "itemsets.parquet")).fetchall()
    for itemset, count, _ in itemsets[-3:]:
        holders = duckdb.sql(
            f"SELECT basket FROM {literal(folder / 'lines.parquet')} WHERE item IN {tuple(itemset)} "
            f"GROUP BY basket HAVING count(DISTINCT item) = {len(itemset)}"
        )
        if len(holders) != count:
            raise SystemExit(f"{itemset} is in {len(holders)} baskets, not {count}")
    return len(itemsets)


def main() -> None:
    args = harness.parser(__doc__).parse_args()
    rows = []
    for case, (millions, memory_limit) in CASES.items():
        if not harness.wanted(case, args.only):
            continue
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_lines(folder / "lines.parquet", millions)
            started = time.perf_counter()
            peak = harness.peak_megabytes(mine, folder, memory_limit, args.threads)
            seconds = time.perf_counter() - started
            rows.append(
                {
                    "Lines": millions * 1_000_000,
                    "memory_limit": memory_limit or "default",
                    "Itemsets": check(folder),
                    "Whole process (s)": seconds,
                    "Peak memory (MB)": peak,
                }
            )
    print(harness.markdown_table(rows))
    print(f"\n{harness.hardware(args.threads)}")


if __name__ == "__main__":
    main()
