"""The UDFs, called directly and with malformed arguments."""

import duckdb
import pytest


@pytest.mark.parametrize(
    "call",
    [
        "_apriori_mine([[1], NULL], 1, 1, 9, 1)",
        "_apriori_mine([[1, NULL]], 1, 1, 9, 1)",
        "_apriori_mine([[1]], 0, 1, 9, 1)",
        "_apriori_mine([[1]], 1, -1, 9, 1)",
        "_apriori_mine([[1]], 1, 1, NULL, 1)",
        "_apriori_mine([[1]], 1, 1, 9, 0)",
        "_apriori_count([[1]], [[]], 1)",
        "_apriori_count([[1]], [NULL], 1)",
        "_apriori_count([[1]], [[1, 1]], 1)",
        "_apriori_count([[1]], [[1], [3, 2]], 1)",
        "_apriori_count([[1]], [range(99)::INTEGER[]], 1)",
        "_apriori_count([[1]], [[1]], NULL)",
    ],
)
def test_malformed_arguments_are_refused(db, call):
    with pytest.raises(duckdb.Error, match="knnsql: "):
        db.con.sql(f"SELECT {call}").fetchall()


def test_any_int32_is_a_code_and_any_limit_is_safe(db):
    low, high, huge = -(2**31), 2**31 - 1, 2**63 - 1
    baskets = f"[[{high}, {low}], [], [{high}]]::INTEGER[][]"
    [(mined, counted, none)] = db.sql(
        f"SELECT _apriori_mine({baskets}, 1, {huge}, {huge}, {huge}), "
        f"_apriori_count({baskets}, [[{low}, {high}], [5]]::INTEGER[][], {huge}), "
        f"_apriori_mine({baskets}, {huge}, 1, 1, 1)"
    ).fetchall()
    assert [tuple(one.values()) for one in mined] == [([high], 2), ([low], 1), ([low, high], 1)]
    assert [one["count"] for one in counted] == [1, 0]
    assert none == []


def test_each_row_is_its_own_job(db):
    rows = db.sql(
        "SELECT len(_apriori_mine(baskets, 1, 9, 7, 1)), _apriori_count(baskets, [[2]], 1)[1].count "
        "FROM (VALUES ([[1, 2]]), (NULL), ([[1, 2, 3, 4], [2]]), ([[]]), ([[3], [4]])) AS t(baskets)"
    ).fetchall()
    assert rows == [(3, 1), (0, 0), (None, 2), (0, 0), (2, 0)]


def test_a_huge_basket_is_refused_without_running_deep(db):
    query = f"SELECT _apriori_mine([range(100000)::INTEGER[]], 1, {2**62}, {2**62}, 2)"
    assert db.sql(query).fetchall() == [(None,)]
