"""Mining on a cluster gives one machine's result, in one machine's order."""

import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from knnsql import KnnSqlError, distributed

LINES = {"basket": "basket", "item": "item"}


def scatter(db, select, files=3):
    """Write a query's rows to `in/`, dealt out in turn, so that most baskets have lines in every file."""
    Path("in").mkdir()
    db.con.execute(f"CREATE TABLE everything AS {select}")
    for number in range(files):
        rows = f"FROM everything WHERE rowid % {files} = {number}"
        db.con.execute(f"COPY ({rows}) TO 'in/{number}.parquet' (ROW_GROUP_SIZE 2048)")


@pytest.fixture
def baskets(db):
    """3,000 baskets as the table `lines`, some with an item twice and some with a NULL."""
    random = np.random.default_rng(8)
    baskets = [random.zipf(1.4, random.integers(1, 9)).clip(max=40).tolist() for _ in range(3000)]
    rows = [{"basket": n, "item": None if item == 9 else item} for n, items in enumerate(baskets) for item in items]
    db.con.from_arrow(pa.Table.from_pylist(rows)).create("lines")
    return [set(items) - {9} for items in baskets]


def assert_same(client, db, method, **options):
    found, expected = (
        getattr(distributed, method)(client, "in", **options),
        getattr(db, method)("in", **options),
    )
    assert (found.columns, found.types) == (expected.columns, expected.types)
    assert found.fetchall() == expected.fetchall() != []


def test_baskets_that_span_files_against_brute_force(client, db, baskets):
    scatter(db, "FROM lines")
    counts = Counter(
        subset for items in baskets for n in range(1, 9) for subset in itertools.combinations(sorted(items), n)
    )
    found = distributed.itemsets(client, "in/*.parquet", **LINES, min_count=64).fetchall()
    assert {tuple(items): count for items, count, _ in found} == {s: n for s, n in counts.items() if n >= 64}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_support": 0.025, "kind": "closed"},
        {"min_count": 1, "max_len": 2},
        {"min_count": 70, "kind": "maximal"},
    ],
    ids=str,
)
def test_itemsets(client, db, baskets, options):
    scatter(db, "SELECT 'order ' || basket AS basket, 'sku ' || item AS item FROM lines")
    assert_same(client, db, "itemsets", **LINES, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"min_support": 0.022},
        {"min_confidence": 0.1, "min_lift": 1.01, "max_consequent": 1, "redundant": False},
        {"min_confidence": 0.1, "antecedent_in": [1, 2, 3], "consequent_in": [2, 4]},
    ],
    ids=str,
)
def test_rules(client, db, baskets, options):
    scatter(db, "FROM lines")
    assert_same(client, db, "rules", **LINES, **options)


@pytest.mark.parametrize("item", ["md5(item::VARCHAR)::UUID", "DATE '2020-01-01' + item::INTEGER", "item / 4"])
def test_items_keep_their_type(client, db, baskets, item):
    scatter(db, f"SELECT basket, {item} AS item FROM lines")
    assert_same(client, db, "itemsets", **LINES, min_support=0.05)


def test_a_list_column(client, db, baskets):
    scatter(db, "SELECT list(item) AS items FROM lines GROUP BY basket UNION ALL VALUES ([]), (NULL)")
    assert_same(client, db, "itemsets", item="items", min_support=0.03)


def test_a_wide_table_is_binned_as_a_whole(client, db):
    # Each file has values of a different size, so its own quantiles would be wrong.
    scatter(db, "SELECT i % 3 * 1000 + i AS size, i % 2 = 0 AS even, 'c' || i % 4 AS colour FROM range(900) t(i)")
    assert_same(client, db, "rules", min_count=40)


def test_hive_partitions_and_basket_types_that_differ(client, db):
    for item, kind in [("tea", "INTEGER"), ("milk", "DOUBLE"), ("7", "UBIGINT")]:
        Path(f"in/item={item}").mkdir(parents=True)
        db.con.execute(f"COPY (SELECT range::{kind} AS basket FROM range(200)) TO 'in/item={item}/a.parquet'")
    assert_same(client, db, "itemsets", **LINES, min_support=1)


def test_times_are_read_in_the_clients_zone(client, db):
    scatter(db, "SELECT to_timestamp(86400 * range) AS moment FROM range(50)")
    db.con.execute("SET TimeZone = 'Asia/Tokyo'")
    assert distributed.itemsets(client, "in", db=db).fetchall() == db.itemsets("in").fetchall()


def test_a_block_with_too_many_itemsets_is_no_refusal(client, db):
    # 63 copies of a long basket stay under the threshold of 64, yet reach a quarter of it in some block. The
    # items are frequent, since each is also sold alone.
    scatter(db, "FROM range(63) b(basket), range(40) i(item) UNION ALL SELECT 100 + range, range FROM range(40)")
    assert_same(client, db, "itemsets", **LINES, min_count=64)
    with pytest.raises(KnnSqlError, match="more than 10,000,000 frequent itemsets; raise min_support"):
        distributed.itemsets(client, "in", **LINES, min_count=63)


@pytest.mark.parametrize("step", ["deal", "apriori_block_itemsets", "apriori_block_counts"])
def test_a_killed_worker_changes_no_count(client, db, baskets, crash_after, step):
    scatter(db, "FROM lines")
    crash_after(step)
    assert_same(client, db, "itemsets", **LINES, min_count=64)


def test_a_corrupt_file_is_named(client, db, baskets):
    scatter(db, "FROM lines")
    with Path("in/1.parquet").open("rb+") as file:
        file.seek(4)
        file.write(b"\xff" * 50)
    with pytest.raises(KnnSqlError, match=r"cannot read '.*in/1\.parquet'"):
        distributed.rules(client, "in", **LINES)


@pytest.mark.parametrize(
    "options",
    [
        {**LINES, "min_support": 5},
        {**LINES, "kind": "open"},
        {**LINES, "max_results": 3},
        {"basket": "baskets", "item": "item"},
        {"basket": "item", "item": "basket"},
        {"basket": "basket"},
    ],
    ids=str,
)
def test_refusals_are_one_machines(client, db, baskets, options):
    scatter(db, "FROM lines")
    with pytest.raises(Exception, match="knnsql: ") as alone:
        db.itemsets("in", **options).fetchall()
    with pytest.raises(KnnSqlError) as together:
        distributed.itemsets(client, "in", **options)
    assert str(together.value) in str(alone.value)


@pytest.mark.parametrize("kept", ["true", "false"])
def test_an_empty_result_warns(client, db, baskets, kept):
    scatter(db, f"FROM lines WHERE {kept}")
    with pytest.warns(UserWarning, match="no itemset is frequent"):
        assert distributed.rules(client, "in", **LINES, min_support=1).fetchall() == []
