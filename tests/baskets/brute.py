"""Basket mining by the definitions alone, and random baskets to try it on."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import inf

import numpy as np

from knnsql.quoting import call, literal


def subsets(items, longest=None):
    items = sorted(set(items))
    for length in range(1, min(len(items), longest or len(items)) + 1):
        yield from combinations(items, length)


def frequent(baskets, min_count, max_len=None):
    """{itemset: count}, in the standard order."""
    counts = Counter(subset for basket in baskets for subset in subsets(basket, max_len))
    kept = [(itemset, count) for itemset, count in counts.items() if count >= min_count]
    return dict(sorted(kept, key=lambda pair: (len(pair[0]), -pair[1], pair[0])))


def condensed(counts, kind):
    covered = {
        subset
        for itemset, count in counts.items()
        for subset in subsets(itemset, len(itemset) - 1)
        if subset != itemset and (kind == "maximal" or counts[subset] == count)
    }
    return {itemset: count for itemset, count in counts.items() if itemset not in covered}


def rules(
    counts, total, min_confidence, min_lift=0, max_consequent=99, antecedent_in=None, consequent_in=None,
    redundant=True,
):  # fmt: skip
    """{(antecedent, consequent): (count, support, confidence, lift, leverage, conviction)}"""

    def confidence(antecedent, consequent):
        return Fraction(counts[tuple(sorted(antecedent + consequent))], counts[antecedent])

    found = {}
    for itemset, count in counts.items():
        for consequent in subsets(itemset, max_consequent):
            antecedent = tuple(item for item in itemset if item not in consequent)
            if not antecedent:
                continue
            sure, base = confidence(antecedent, consequent), Fraction(counts[consequent], total)
            if (
                sure >= Fraction(str(min_confidence))
                and sure / base >= Fraction(str(min_lift))
                and (antecedent_in is None or set(antecedent) <= set(antecedent_in))
                and (consequent_in is None or set(consequent) <= set(consequent_in))
                and (redundant or all(confidence(part, consequent) < sure for part in [*subsets(antecedent)][:-1]))
            ):
                support = Fraction(count, total)
                leverage = support - base * counts[antecedent] / total
                conviction = inf if sure == 1 else (1 - base) / (1 - sure)
                measures = (count, support, sure, sure / base, leverage, conviction)
                found[antecedent, consequent] = tuple(map(float, measures))
    return found


def random_baskets(seed):
    """Dense for even seeds and sparse for odd: with repeats, empty baskets and items that imply others."""
    rng = np.random.default_rng(seed)
    if seed % 2 == 0:
        chances = rng.uniform(0.1, 0.9, rng.integers(3, 8))
        baskets = [np.flatnonzero(rng.random(len(chances)) < chances) for _ in range(rng.integers(5, 300))]
    else:
        themes = rng.integers(0, 400, (60, 4))
        baskets = [
            np.append(theme[rng.random(4) < 0.7], rng.integers(0, 400, rng.integers(3)))
            for theme in rng.choice(themes, rng.integers(150, 400))
        ]
    return [[*basket.tolist(), *[-1] * (1 in basket), *basket[:1].tolist()] for basket in baskets]


def store(con, baskets, name="lines", seed=0):
    """Create a table of (basket, item) in shuffled order, with a NULL item for an empty basket."""
    lines = [(number, item) for number, basket in enumerate(baskets, 1) for item in basket or [None]]
    numbers, items = zip(*(lines[i] for i in np.random.default_rng(seed).permutation(len(lines))), strict=True)
    con.execute(
        f"CREATE OR REPLACE TABLE {name} AS "
        f"SELECT unnest({literal(numbers)}) AS basket, unnest({literal(items)}) AS item"
    )


def mine(con, macro, data="lines", **options):
    """The rows of a macro on a table made by `store`."""
    return con.sql("FROM " + call(macro, data, **{"basket": "basket", "item": "item", **options})).fetchall()
