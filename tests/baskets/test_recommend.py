"""Recommendations."""

import duckdb
import pytest
from baskets import brute


def recommend(rules, baskets, n):
    for number, basket in enumerate(baskets, 1):
        offers = sorted(
            (-confidence, -lift, item, len(antecedent), antecedent)
            for antecedent, consequent, _, _, confidence, lift, *_ in rules
            if lift > 1 and set(antecedent) <= set(basket)
            for item in consequent
            if item not in basket
        )
        best = {}
        for confidence, lift, item, _, antecedent in offers:
            best.setdefault(item, (item, -confidence, -lift, antecedent))
        for rank, offer in enumerate(list(best.values())[:n], 1):
            yield (number, rank, *offer)


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_brute_force(con, seed):
    baskets = brute.random_baskets(seed)
    carts = [basket[::2] for basket in baskets[:60]]
    brute.store(con, baskets)
    brute.store(con, carts, name="carts")
    con.execute(
        "CREATE TABLE rules AS "
        "FROM apriori_rules('lines', basket := 'basket', item := 'item', "
        "min_count := 2, min_confidence := 0.2)"
    )
    expected = list(recommend(con.sql("FROM rules").fetchall(), carts, 1 + seed))
    result = con.sql(f"FROM apriori_recommend('rules', 'carts', basket := 'basket', item := 'item', n := {1 + seed})")
    assert result.columns == ["basket", "rank", "item", "confidence", "lift", "because"]
    assert expected
    assert result.fetchall() == expected


@pytest.mark.parametrize("number", ["{}", "DATE '2024-01-01' + ({})::INTEGER"])
def test_new_wide_rows_use_the_bins_of_the_rules(con, number):
    con.execute(f"""
        CREATE TABLE people AS
            SELECT {number.format("i")} AS x, i <= 20 AS low, i > 80 AS high FROM range(1, 101) t(i);
        CREATE TABLE rules AS FROM apriori_rules('people', consequent_in := ['low', 'high']);
        CREATE TABLE new AS SELECT {number.format("i")} AS X FROM unnest([-5, 20, 21, NULL, 81, 500]) AS t(i);
    """)
    rows = con.sql("SELECT basket, item FROM apriori_recommend('rules', 'new')").fetchall()
    assert rows == [(1, "low"), (2, "low"), (5, "high"), (6, "high")]


@pytest.mark.parametrize(
    ("rule_items", "cart_items", "offered"),
    [
        ("7, 8", "'7', '9'", 8),
        ("'7', '8'", "7", "8"),
        ("7, 8", "7.0, 9.0", 8),
        ("'7', 'x'", "7.0", "x"),
        ("'7.5', 'x'", "'7.5'", "x"),
    ],
)
def test_items_are_converted_to_the_type_in_the_rules(con, rule_items, cart_items, offered):
    con.execute(f"""
        CREATE TABLE bought AS FROM (VALUES ([{rule_items}]), ([])) AS t(items);
        CREATE TABLE rules AS FROM apriori_rules('bought', item := 'items');
        CREATE TABLE cart AS SELECT [{cart_items}] AS items;
    """)
    assert con.sql("SELECT item FROM apriori_recommend('rules', 'cart', item := 'items')").fetchall() == [(offered,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "'lines', 'lines', basket := 'basket', item := 'item'",
            "rules is 'lines', which has no column antecedent",
        ),
        ("'rules', 'lines', basket := 'basket', item := 'item', n := 0", "n is '0'"),
        ("'rules', 'lines', basket := 'basket', item := 'sku'", 'item names "sku"'),
        ("'rules', 'lines'", "the rules hold items such as '1', none of which"),
        ("'rules', 'words', item := 'items'", "data holds 'x', but the items have type INTEGER"),
        ("'no_rules', 'lines', basket := 'cart', item := 'item'", 'basket names "cart"'),
    ],
)
def test_refusals(con, arguments, message):
    brute.store(con, [[1, 2], [3]])
    con.execute("CREATE TABLE rules AS FROM apriori_rules('lines', basket := 'basket', item := 'item')")
    con.execute("CREATE TABLE no_rules AS FROM rules LIMIT 0; CREATE TABLE words AS SELECT ['x'] AS items")
    with pytest.raises(duckdb.Error, match=f"knnsql: {message}"):
        con.sql(f"FROM apriori_recommend({arguments})").fetchall()
