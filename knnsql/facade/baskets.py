"""The facade's methods for basket mining."""

import warnings
from collections.abc import Iterable
from typing import Any, Literal

from duckdb import DuckDBPyRelation

from knnsql.errors import PREFIX
from knnsql.facade.base import Connected
from knnsql.quoting import identifier, literal
from knnsql.session import Source, select_from, unique_name, with_sources
from knnsql.sources import Data, ReadOptions


class BasketMethods(Connected):
    """Itemsets, rules and recommendations.

    Baskets come as lines (``basket`` and ``item``), as a list column (``item`` alone) or as a wide table
    (neither). Options left as None take the macro's default.
    """

    def itemsets(
        self,
        data: Data,
        basket: str | None = None,
        item: str | None = None,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_len: int | None = None,
        max_results: int | None = None,
        kind: Literal["frequent", "closed", "maximal"] | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """The sets of items that occur together often: ``itemset``, ``count`` and ``support``.

        Warns, with the support of the commonest item, if there are none.

        Args:
            min_support: The least share of baskets, 0.01 by default.
            min_count: The least number of baskets, in place of ``min_support``.
            max_len: The most items in a set.
            max_results: Refuse past this many, 10 million by default.
            kind: Every frequent itemset (the default), or only the closed or the maximal ones.
        """
        source = self._baskets(data, item, read)
        baskets = {"basket": basket, "item": item, "min_support": min_support, "min_count": min_count}
        result = self._session.call(
            "apriori_itemsets", source, **baskets, max_len=max_len, max_results=max_results, kind=kind
        )
        any_frequent, commonest = self._commonest(source, baskets)
        if not any_frequent:
            warnings.warn(f"{PREFIX}no itemset is frequent: {commonest}", stacklevel=2)
        return result

    def rules(
        self,
        data: Data,
        basket: str | None = None,
        item: str | None = None,
        *,
        min_support: float | None = None,
        min_count: int | None = None,
        max_len: int | None = None,
        max_results: int | None = None,
        min_confidence: float | None = None,
        min_lift: float | None = None,
        max_consequent: int | None = None,
        antecedent_in: Iterable[object] | None = None,
        consequent_in: Iterable[object] | None = None,
        redundant: bool | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """Association rules, highest lift first. The other options are those of :meth:`itemsets`.

        The columns are ``antecedent``, ``consequent``, ``count``, ``support``, ``confidence``, ``lift``,
        ``leverage`` and ``conviction``. Warns, with the support of the commonest item, if there are none.

        Args:
            min_confidence: The least confidence, 0.5 by default.
            min_lift: The least lift.
            max_consequent: The most items in a consequent.
            antecedent_in: The only items that an antecedent may hold.
            consequent_in: The only items that a consequent may hold.
            redundant: False drops each rule that one with a smaller antecedent equals in confidence.
        """
        source = self._baskets(data, item, read)
        baskets = {"basket": basket, "item": item, "min_support": min_support, "min_count": min_count}
        options: dict[str, Any] = {
            **baskets,
            "max_len": max_len,
            "max_results": max_results,
            "min_confidence": min_confidence,
            "min_lift": min_lift,
            "max_consequent": max_consequent,
            "antecedent_in": _reusable(antecedent_in),
            "consequent_in": _reusable(consequent_in),
            "redundant": redundant,
        }
        result = self._session.call("apriori_rules", source, **options)
        # Rules between two items are cheap to find and nearly always exist, which spares mining twice.
        between_two = options | {"max_len": 1 if max_len == 1 else 2, "max_consequent": 1}
        if not (self._any_rule(source, between_two) or self._any_rule(source, options)):
            any_frequent, commonest = self._commonest(source, baskets)
            remedy = "; lower min_support or min_confidence, or drop a filter" if any_frequent else ""
            warnings.warn(f"{PREFIX}no rule qualifies: {commonest}{remedy}", stacklevel=2)
        return result

    def recommend(
        self,
        rules: Data,
        data: Data,
        basket: str | None = None,
        item: str | None = None,
        *,
        n: int | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """The ``n`` best items (5 by default) to add to each basket, by a result of :meth:`rules`.

        The columns are ``basket``, ``rank``, ``item``, ``confidence``, ``lift`` and ``because``.
        """
        return self._session.call(
            "apriori_recommend",
            self._source(rules),
            self._baskets(data, item, read),
            basket=basket,
            item=item,
            n=n,
        )

    def _baskets(self, data: Data, item: str | None, read: ReadOptions | None) -> Source:
        """The data as a Source. In a wide table, numbers that a frame marks as categories are not binned."""
        source = self._source(data, read)
        if item is not None or not source.codes:
            return source
        as_text = ", ".join(f"{name}::VARCHAR AS {name}" for name in map(identifier, source.codes))
        select = f"SELECT * REPLACE ({as_text}) FROM query_table({literal(source.name)})"
        return Source(unique_name("wide"), with_sources(select, [source]), source)

    def _any_rule(self, source: Source, options: dict[str, Any]) -> bool:
        select, sources = select_from("apriori_rules", source, **options)
        return bool(self._session.rows(f"SELECT 1 {select} LIMIT 1", sources))

    def _commonest(self, source: Source, baskets: dict[str, Any]) -> tuple[bool, str]:
        """Whether any item is frequent, and a sentence on the commonest."""
        [(item, count, total, needed)] = self._session.rows(*select_from("_apriori_commonest", source, **baskets))
        if item is None:
            return False, f"the {total:,} baskets hold no items"
        share = f"{count:,} of {total:,} baskets (support {count / total:.4g})"
        sentence = f"the commonest item, {item!r}, is in {share}"
        if count >= needed:
            return True, sentence
        return False, f"{sentence}, and {needed:,} are needed; lower min_support or min_count"


def _reusable(items: Iterable[object] | None) -> object:
    """Items that can be written into several queries, which a generator cannot."""
    return items if items is None or isinstance(items, str) or not isinstance(items, Iterable) else list(items)
