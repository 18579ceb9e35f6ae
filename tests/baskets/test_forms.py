"""The three forms of baskets, every type of item, and awkward names."""

import duckdb
import pandas as pd
import pytest
from baskets import brute

from knnsql.quoting import identifier, literal

TYPED_ITEMS = {
    "BOOLEAN": ["false", "true"],
    "TINYINT": ["-128", "127"],
    "BIGINT": ["9223372036854775806", "9223372036854775807"],
    "UHUGEINT": ["1", "340282366920938463463374607431768211455"],
    "DECIMAL(30, 2)": ["0.10", "0.11"],
    "DOUBLE": ["-1.7e308", "5e-324"],
    "VARCHAR": ["", "o'hare\"); DROP TABLE lines; --"],
    "BLOB": ["\\x00", "\\xFF"],
    "DATE": ["1999-12-31", "2000-01-01"],
    "TIME": ["09:00", "10:00"],
    "TIMESTAMP_NS": ["2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000002"],
    "TIMESTAMPTZ": ["2024-01-01 00:00:00+00", "2024-01-01 00:00:00-03"],
    "INTERVAL": ["1 day", "2 days"],
    "UUID": ["00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-0000-000000000001"],
    "ENUM('small', 'large')": ["small", "large"],
    "STRUCT(size INTEGER)": ["{size: 2}", "{size: 10}"],
}


@pytest.mark.parametrize("type_", TYPED_ITEMS)
def test_items_and_baskets_keep_their_type(con, type_):
    low, high = (f"{literal(text)}::{type_}" for text in TYPED_ITEMS[type_])
    con.execute(f"""
        CREATE TABLE lines AS
            FROM (VALUES ({low}, {high}), ({low}, {low}), ({high}, NULL)) AS t(basket, item);
        CREATE TABLE sets AS FROM apriori_itemsets('lines', basket := 'basket', item := 'item');
        CREATE TABLE rules AS
            FROM apriori_rules('lines', basket := 'basket', item := 'item', antecedent_in := [{low}]);
        CREATE TABLE cart AS SELECT [{low}] AS items;
    """)
    assert con.sql(
        f"SELECT typeof(itemset) = typeof([{low}]), "
        f"list_position([[{low}], [{high}], [{low}, {high}]], itemset), support FROM sets"
    ).fetchall() == [(True, 1, 0.5), (True, 2, 0.5), (True, 3, 0.5)]
    assert con.sql(
        f"SELECT item = {high}, typeof(item) = typeof({high}), because = [{low}] "
        "FROM apriori_recommend('rules', 'cart', item := 'items')"
    ).fetchall() == [(True, True, True)]


def test_nan_is_no_item(con):
    con.execute("CREATE TABLE t AS FROM (VALUES ([1.5, 'nan'::DOUBLE]), (['nan'::DOUBLE])) AS t(items)")
    assert con.sql("FROM apriori_itemsets('t', item := 'items')").fetchall() == [([1.5], 1, 0.5)]


def test_a_list_column_equals_its_lines(con):
    baskets = [*brute.random_baskets(4), []]
    brute.store(con, [*baskets, [], [2]])
    con.execute(
        f"CREATE TABLE lists AS SELECT row_number() OVER () AS id, items "
        f"FROM unnest({literal([*baskets, None, [None, 2]])}) AS t(items)"
    )
    expected = brute.mine(con, "apriori_itemsets")
    assert brute.mine(con, "apriori_itemsets", "lists", basket=None, item="items") == expected
    assert brute.mine(con, "apriori_itemsets", "lists", basket="id", item="items") == expected


def test_an_array_column_is_a_list(con):
    con.execute("CREATE TABLE t AS FROM (VALUES ([2, 1]::INTEGER[2]), (NULL)) AS t(items)")
    assert con.sql("FROM apriori_itemsets('t', item := 'items')").fetchall()[-1] == ([1, 2], 1, 0.5)


def test_a_wide_table(con):
    con.execute("""
        CREATE TABLE wide AS
        SELECT
            i::DOUBLE AS "n=1", i < 4 AS vip, CASE WHEN i < 7 THEN 'x' END AS "it's", 'nan'::FLOAT AS broken,
            DATE '2024-01-01' + (i // 6)::INTEGER AS day, 'b'::ENUM('a', 'b') AS grade
        FROM range(1, 11) AS t(i)
        UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL
    """)
    rows = con.sql("FROM apriori_itemsets('wide', max_len := 1)").fetchall()
    assert {item: (count, support) for (item,), count, support in rows} == {
        item: (count, count / 11)
        for item, count in {
            "n=1=(-inf, 2]": 2,
            "n=1=(2, 4]": 2,
            "n=1=(4, 6]": 2,
            "n=1=(6, 8]": 2,
            "n=1=(8, inf)": 2,
            "vip": 3,
            "it's=x": 6,
            "day=(-inf, 2024-01-01]": 5,
            "day=(2024-01-01, 2024-01-02]": 5,
            "grade=b": 10,
        }.items()
    }


def test_a_wide_table_with_a_list_is_refused(con):
    con.execute("CREATE TABLE t AS SELECT 1 AS id, ['a'] AS products")
    with pytest.raises(duckdb.Error, match=r'knnsql: column "products" has type VARCHAR\[\].*item :='):
        con.sql("FROM apriori_itemsets('t')").fetchall()


def test_two_thousand_columns(con):
    columns = ", ".join(f"i = {column % 1000} AS c{column}" for column in range(2000))
    con.execute(f"CREATE TABLE t AS SELECT {columns} FROM range(50) AS t(i)")
    rows = con.sql("FROM apriori_itemsets('t')").fetchall()
    assert (len(rows), rows[-1]) == (150, (["c1049", "c49"], 1, 0.02))


@pytest.mark.parametrize(
    ("table", "basket", "item"),
    [
        ("c", "item", "basket"),
        ("lines", "count", "data"),
        ("census", "Nº PEDIDO", 'a"b'),
        ("sets", "x'); DROP TABLE t; --", "a.b"),
        ("rules", "*", "rowid"),
    ],
)
def test_names_stay_names(con, table, basket, item):
    brute.store(con, [["a", "b"], ["a"], ["c"]], name="plain")
    con.execute(f"CREATE TABLE {table} AS SELECT item AS {identifier(item)}, basket AS {identifier(basket)} FROM plain")
    for macro in ("apriori_itemsets", "apriori_rules"):
        assert brute.mine(con, macro, table, basket=basket.lower(), item=item.upper()) == brute.mine(
            con, macro, "plain"
        )


def test_data_that_changes_at_each_reading_is_read_once(con):
    con.execute("CREATE VIEW lines AS SELECT i AS basket, 'a' AS item FROM range(5000) AS t(i) WHERE random() < 0.5")
    assert [row[2] for row in brute.mine(con, "apriori_itemsets")] == [1]


def test_frames_in_and_parquet_out(db, tmp_path):
    frame = pd.DataFrame({"order": [1, 1, 2, 2, 3], "sku": pd.Categorical(["b", "a", "a", "b", "c"])})
    rules = db.rules(frame, basket="order", item="sku")
    rules.to_parquet(str(tmp_path / "rules.parquet"))
    cart = pd.DataFrame({"skus": [["a"], ["z"]]})
    expected = [(1, 1, "b", 1, 1.5, ["a"])]
    assert db.recommend(rules, cart, item="skus").fetchall() == expected
    assert db.recommend(tmp_path / "rules.parquet", cart, item="skus").fetchall() == expected


def test_numbers_that_a_frame_marks_as_categories_are_not_binned(db):
    frame = pd.DataFrame({"shop": pd.Categorical([7, 7, 9])})
    assert [row[0] for row in db.itemsets(frame).fetchall()] == [["shop=7"], ["shop=9"]]


def test_codes_in_a_csv_file_stay_as_written(db, tmp_path):
    file = tmp_path / "lines.csv"
    file.write_text("order;sku\n1;007\n1;7\n2;007\n")
    assert [row[0] for row in db.itemsets(file, "order", "sku").fetchall()] == [["007"], ["7"], ["007", "7"]]
