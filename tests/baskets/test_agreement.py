"""The SQL miner, the kernel and brute force give the same answers."""

import numpy as np
import pytest
from baskets import brute

from knnsql.kernels.mining import running
from knnsql.kernels.mining.arrays import Lists
from knnsql.kernels.mining.counter import count_itemsets
from knnsql.kernels.mining.miner import TooManyItemsetsError, frequent_itemsets


def as_lists(lists):
    values = np.array([value for one in lists for value in one], np.int32)
    return Lists(np.cumsum([0, *map(len, lists)]), values)


def as_pairs(counted):
    (starts, values), counts = counted
    return [(tuple(values[a:b].tolist()), n) for a, b, n in zip(starts, starts[1:], counts.tolist(), strict=False)]


@pytest.fixture(params=["interpreted", "compiled"])
def loops(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(running, "SMALL_LINES", 0)
    else:
        monkeypatch.setattr(running, "_COMPILED", "never imported")
        monkeypatch.setattr(running, "INTERPRETER_SECONDS", np.inf)


@pytest.mark.usefixtures("loops")
@pytest.mark.parametrize("seed", range(16))
def test_kernel(seed):
    baskets = brute.random_baskets(seed)
    min_count, max_len = 1 + seed % 5, [99, 99, 1, 2, 3, 4, 99][seed % 7]
    expected = list(brute.frequent(baskets, min_count, max_len).items())
    assert as_pairs(frequent_itemsets(as_lists(baskets), min_count, max_len, len(expected), 3)) == expected
    with pytest.raises(TooManyItemsetsError):
        frequent_itemsets(as_lists(baskets), min_count, max_len, len(expected) - 1, 3)


@pytest.mark.usefixtures("loops")
@pytest.mark.parametrize("seed", range(6))
def test_kernel_counts_any_candidates(seed):
    baskets, rng = brute.random_baskets(seed), np.random.default_rng(seed)
    possible = [*brute.frequent(baskets, 1), (1, 999), (998,), (0, 1, 2, 997)]
    wanted = [possible[i] for i in rng.integers(0, len(possible), 300)] + possible[-3:]
    expected = [sum(set(itemset) <= set(basket) for basket in baskets) for itemset in wanted]
    assert count_itemsets(as_lists(baskets), as_lists(wanted), 3).tolist() == expected


def test_kernel_on_many_dense_baskets():
    """Equal baskets merge into large weights. The oracle sums a table of all 2**17 baskets over supersets."""
    rng = np.random.default_rng(0)
    held = rng.random((200_000, 17)) < 0.6
    counts = np.bincount(held @ (1 << np.arange(17)), minlength=1 << 17).reshape((2,) * 17)
    for axis in range(17):
        counts = np.flip(np.flip(counts, axis).cumsum(axis), axis)
    expected = {
        tuple(item for item in range(17) if mask >> item & 1): count
        for mask, count in enumerate(counts.ravel().tolist())
        if mask and count >= 9000
    }
    baskets = Lists(np.append(0, held.sum(axis=1).cumsum()), np.nonzero(held)[1].astype(np.int32))
    assert dict(as_pairs(frequent_itemsets(baskets, 9000, 99, 10**6, 2))) == expected


@pytest.mark.parametrize("seed", range(8))
def test_itemsets(con, seed):
    baskets = brute.random_baskets(seed)
    brute.store(con, baskets, seed=seed)
    options = {"min_count": 2 + seed % 3, "max_len": [None, None, 3, 2, None, 1][seed % 6]}
    counts = brute.frequent(baskets, **options)
    for kind in ("frequent", "closed", "maximal"):
        expected = counts if kind == "frequent" else brute.condensed(counts, kind)
        assert brute.mine(con, "apriori_itemsets", kind=kind, **options) == [
            (list(itemset), count, count / len(baskets)) for itemset, count in expected.items()
        ]


@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                {"min_confidence": 0},
                {"min_confidence": 0.5},
                {"min_confidence": 0.4, "max_consequent": 1},
                {"min_confidence": 0.6, "max_consequent": 2, "min_lift": 20},
                {"min_confidence": 0.2, "redundant": False},
                {"min_confidence": 0.3, "redundant": False, "max_consequent": 1},
                {"min_confidence": 0.1, "antecedent_in": [0, 2, -1]},
                {"min_confidence": 1},
                {"min_confidence": 0.1, "consequent_in": [1, 2, 77], "min_lift": 1},
                {"min_confidence": 0.2, "antecedent_in": range(200), "consequent_in": range(100, 400)},
                {"min_confidence": 0, "antecedent_in": [0, 1], "max_consequent": 1},
                {"min_confidence": 0.1, "antecedent_in": range(0, 400, 2), "redundant": False},
            ]
        )
    ),
)
def test_rules(con, seed, options):
    baskets = brute.random_baskets(seed)
    brute.store(con, baskets)
    counts = brute.frequent(baskets, 2)
    expected = brute.rules(counts, len(baskets), **options)
    rows = brute.mine(con, "apriori_rules", min_count=2, **options)
    position = {itemset: number for number, itemset in enumerate(counts)}
    order = sorted(expected, key=lambda rule: (-expected[rule][3], position[rule[0]], position[rule[1]]))
    assert order
    assert [(tuple(row[0]), tuple(row[1])) for row in rows] == order
    np.testing.assert_allclose([row[2:] for row in rows], [expected[rule] for rule in order], rtol=1e-14)


def test_rule_outdone_only_by_a_much_smaller_antecedent_is_redundant(con):
    baskets = [list("abcz")] * 3 + [list("abc"), list("ab"), list("ac"), list("bc")] + [list("az")] * 20
    brute.store(con, baskets)
    rows = brute.mine(con, "apriori_rules", min_count=1, consequent_in=["z"], redundant=False)
    # abc gives z 3 times in 4, which beats every pair (3 in 5) but not a alone (23 in 26).
    assert sorted("".join(row[0]) for row in rows) == ["a", "b", "bc", "c"]


@pytest.mark.parametrize("seed", range(4))
def test_blocks(db, seed):
    baskets = brute.random_baskets(seed)
    brute.store(db.con, baskets)
    blocks, min_count = 2 + seed, [9, 4, 13, 3][seed]
    # As if memory were short.
    db.con.execute(f"CREATE OR REPLACE TEMP MACRO _apriori_block_count(lines, baskets) AS {blocks}")
    expected = brute.frequent(baskets, min_count)
    rows = brute.mine(db.con, "apriori_itemsets", min_count=min_count)
    assert [(tuple(itemset), count) for itemset, count, _ in rows] == list(expected.items())


def test_a_low_memory_limit_makes_blocks_and_changes_no_answer(db, tmp_path):
    db.con.execute(
        "CREATE VIEW lines AS SELECT i // 8 AS basket, "
        "floor(pow(300, hash(i) % 1000 / 1000))::INTEGER AS item "
        "FROM range(2_400_000) AS t(i)"
    )
    whole = brute.mine(db.con, "apriori_itemsets", min_support=0.002)
    db.con.execute(f"SET temp_directory = '{tmp_path}'; SET threads = 2; SET memory_limit = '120MB'")
    assert db.sql("SELECT _apriori_block_count(2_400_000, 300_000)").fetchall() == [(2,)]
    assert brute.mine(db.con, "apriori_itemsets", min_support=0.002) == whole


@pytest.mark.parametrize(
    "settings",
    [
        "SET threads = 1",
        "SET threads = 5; SET preserve_insertion_order = false",
        "SET default_order = 'DESC'; SET default_null_order = 'NULLS_FIRST'; SET integer_division = true",
    ],
)
def test_settings_change_no_answer(con, settings):
    brute.store(con, [list(range(13))] * 2 + brute.random_baskets(1))

    def answers():
        return (
            brute.mine(con, "apriori_itemsets", min_support=0.005),
            brute.mine(con, "apriori_rules", min_support=0.005, max_len=5),
        )

    before = answers()
    con.execute(settings)
    assert answers() == before
