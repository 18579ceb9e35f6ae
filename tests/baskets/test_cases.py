"""Small cases with known answers, and requests that must be refused."""

import math

import duckdb
import pytest
from baskets import brute

import knnsql


def test_support_is_not_lost_to_rounding(con):
    brute.store(con, [["pen", "ink"]] * 7 + [["pad"]] * 43)
    assert brute.mine(con, "apriori_itemsets", min_support=0.14) == [
        (["pad"], 43, 0.86),
        (["ink"], 7, 0.14),
        (["pen"], 7, 0.14),
        (["ink", "pen"], 7, 0.14),
    ]
    assert len(brute.mine(con, "apriori_itemsets", min_support=0.140001)) == 1


def test_every_exact_share_meets_itself(con):
    [(wrong,)] = con.sql(
        "SELECT count(*) FROM range(1, 400) AS a(n), range(1, 400) AS b(k) WHERE k <= n AND ("
        "_apriori_least_count(k / n, n) <> k "
        "OR _apriori_least_count(nextafter(k / n, 2::DOUBLE), n) <> k + 1)"
    ).fetchall()
    assert wrong == 0


def test_confidence_and_lift_are_inclusive(con):
    brute.store(con, [["a", "b"]] * 3 + [["a"], ["b"], ["b"], ["c"], ["c"]])
    rows = brute.mine(con, "apriori_rules", min_confidence=0.75, min_lift=1.2)
    assert [row[:2] for row in rows] == [(["a"], ["b"])]


def test_a_repeated_item_counts_once(con):
    brute.store(con, [["pen", "ink", "ink", "ink"], ["pen"], ["pad"]])
    assert brute.mine(con, "apriori_rules") == [
        (["pen"], ["ink"], 1, 1 / 3, 1 / 2, 3 / 2, 1 / 9, 4 / 3),
        (["ink"], ["pen"], 1, 1 / 3, 1, 3 / 2, 1 / 9, math.inf),
    ]
    assert brute.mine(con, "apriori_itemsets", min_count=2) == [(["pen"], 2, 2 / 3)]


def test_a_blow_up_is_refused_with_the_remedy(con):
    brute.store(con, [list(range(30))] * 2)
    assert len(brute.mine(con, "apriori_itemsets", min_count=2, max_len=3)) == 4525
    for macro in ("apriori_itemsets", "apriori_rules"):
        with pytest.raises(duckdb.Error, match=r"knnsql: .*10,000,000.*min_support.*max_len.*max_results"):
            brute.mine(con, macro, min_count=2)


@pytest.mark.parametrize(
    ("macro", "options", "rows"),
    [
        ("apriori_itemsets", {}, 32),
        ("apriori_itemsets", {"max_len": 1}, 6),
        ("apriori_itemsets", {"kind": "closed"}, 2),
        ("apriori_rules", {}, 180),
        ("apriori_rules", {"max_consequent": 1}, 75),
        ("apriori_rules", {"redundant": False, "max_consequent": 1}, 20),
    ],
)
def test_max_results_is_exact(con, macro, options, rows):
    brute.store(con, [list(range(5)), [9]])
    assert len(brute.mine(con, macro, max_results=rows, **options)) == rows
    with pytest.raises(duckdb.Error, match=f"knnsql: there are more than {rows - 1} "):
        brute.mine(con, macro, max_results=rows - 1, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"min_lift": 99},
        {"min_lift": 99, "max_consequent": 1},
        {"max_consequent": 2},
        {"antecedent_in": [0]},
        {"antecedent_in": [4], "max_consequent": 1},
        {"antecedent_in": [2, 3, 4], "max_consequent": 2},
        {"redundant": False},
    ],
)
def test_rules_are_whole_or_refused_at_any_working_limit(con, options):
    """Filters apply after the search, so a search that stopped short could otherwise pass unnoticed."""
    brute.store(con, [list(range(5)), [9]])
    whole = brute.mine(con, "apriori_rules", **options)
    temporary = "TEMP" if con.sql("FROM duckdb_functions() WHERE function_name = '_apriori_mine'").fetchall() else ""
    for limit in (40, 74, 90, 140):
        con.execute(f"CREATE OR REPLACE {temporary} MACRO _apriori_working_limit(max_results) AS {limit}")
        try:
            assert brute.mine(con, "apriori_rules", **options) == whole
            assert limit >= 75
        except duckdb.Error as error:
            assert f"more than {limit} rules" in str(error)


@pytest.mark.parametrize("where", ["true", "false", "item IS NULL"])
def test_nothing_frequent_gives_the_usual_columns(con, where):
    brute.store(con, [["a", "b"], ["c"], []], name="all_lines")
    con.execute(f"CREATE TABLE lines AS FROM all_lines WHERE {where}")
    itemsets = con.sql("FROM apriori_itemsets('lines', basket := 'basket', item := 'item', min_support := 1)")
    rules = con.sql("FROM apriori_rules('lines', basket := 'basket', item := 'item', min_support := 1)")
    assert itemsets.fetchall() == rules.fetchall() == []
    assert list(zip(itemsets.columns, map(str, itemsets.types), strict=True)) == [
        ("itemset", "VARCHAR[]"),
        ("count", "BIGINT"),
        ("support", "DOUBLE"),
    ]
    assert " ".join(rules.columns) == "antecedent consequent count support confidence lift leverage conviction"


@pytest.mark.parametrize(
    ("macro", "options", "message"),
    [
        ("apriori_itemsets", {"min_support": 5}, "min_support is '5'.*0.05"),
        ("apriori_itemsets", {"min_support": -0.1}, "min_support is '-0.1'"),
        ("apriori_itemsets", {"min_support": math.nan}, "min_support is 'nan'"),
        ("apriori_itemsets", {"min_support": "5%"}, "min_support is '5%'"),
        ("apriori_itemsets", {"min_count": 0.5}, "min_count is '0.5'"),
        ("apriori_itemsets", {"max_len": 0}, "max_len is '0'"),
        ("apriori_itemsets", {"max_results": -1}, "max_results is '-1'"),
        ("apriori_itemsets", {"kind": "close"}, "kind is 'close'.*closed"),
        ("apriori_itemsets", {"item": "sku"}, 'item names "sku".*basket, item'),
        ("apriori_itemsets", {"basket": "order"}, 'basket names "order".*basket, item'),
        ("apriori_itemsets", {"basket": "ITEM"}, "basket and item are both"),
        ("apriori_itemsets", {"basket": None}, 'item column "item".*not a list.*basket :='),
        ("apriori_itemsets", {"item": None}, "item is not given"),
        ("apriori_rules", {"min_support": 5}, "min_support is '5'"),
        ("apriori_rules", {"min_confidence": 50}, "min_confidence is '50'"),
        ("apriori_rules", {"min_lift": -1}, "min_lift is '-1'"),
        ("apriori_rules", {"max_consequent": 0}, "max_consequent is '0'"),
        ("apriori_rules", {"max_consequent": "two"}, "max_consequent is 'two'"),
        ("apriori_rules", {"max_len": "two"}, "max_len is 'two'"),
        ("apriori_rules", {"redundant": "perhaps"}, "redundant is 'perhaps'"),
        ("apriori_rules", {"item": "sku"}, 'item names "sku"'),
        ("apriori_rules", {"consequent_in": ["one"]}, "consequent_in holds 'one'.*INTEGER"),
        ("apriori_rules", {"antecedent_in": [1.5]}, "antecedent_in holds '1.5'"),
    ],
)
def test_bad_arguments_are_named(con, macro, options, message):
    brute.store(con, [[1, 2], [2]])
    with pytest.raises(duckdb.Error, match=f"knnsql: .*{message}"):
        brute.mine(con, macro, **options)


@pytest.mark.parametrize("missing", ["NULL", "'nan'::DOUBLE"])
def test_a_missing_basket_is_refused(con, missing):
    con.execute(f"CREATE TABLE lines AS FROM (VALUES (1, 'a'), (1, 'b'), ({missing}, NULL)) AS t(basket, item)")
    with pytest.raises(duckdb.Error, match='knnsql: basket column "basket" is NULL'):
        brute.mine(con, "apriori_itemsets")


def test_the_facade_refuses_at_the_call(db):
    brute.store(db.con, [[1, 2]])
    with pytest.raises(knnsql.KnnSqlError, match="min_support is '5'"):
        db.itemsets("lines", "basket", "item", min_support=5)
    with pytest.raises(knnsql.KnnSqlError, match='item names "sku"'):
        db.rules("lines", "basket", "sku")


def test_the_facade_explains_an_empty_result(db):
    brute.store(db.con, [["a", "b"], ["a"], ["c"] * 5, ["b"], ["a"]])
    with pytest.warns(UserWarning, match=r"'a', is in 3 of 5 baskets \(support 0.6\), and 5 are needed"):
        assert db.itemsets("lines", "basket", "item", min_support=1).fetchall() == []
    with pytest.warns(UserWarning, match="no rule qualifies.*'a', is in 3 of 5.*min_confidence"):
        assert db.rules("lines", "basket", "item", min_confidence=0.9).fetchall() == []


@pytest.mark.filterwarnings("error")
def test_the_facade_is_silent_when_only_long_rules_qualify(db):
    brute.store(db.con, [list("abc"), ["a"], ["b"], ["c"]])
    rules = db.rules("lines", "basket", "item", min_confidence=1, consequent_in=(item for item in "c"))
    assert [row[:2] for row in rules.fetchall()] == [(["a", "b"], ["c"])]
    assert "apriori_rules" in rules.sql_query()
