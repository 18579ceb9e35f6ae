"""The facade's methods for basket mining."""

import warnings
from typing import Any, Unpack

from duckdb import DuckDBPyRelation

from knnsql.errors import PREFIX
from knnsql.facade.base import Connected
from knnsql.facade.options import ItemsetOptions, RuleOptions, checked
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
        read: ReadOptions | None = None,
        **options: Unpack[ItemsetOptions],
    ) -> DuckDBPyRelation:
        """The sets of items that occur together often: ``itemset``, ``count`` and ``support``.

        Warns, with the support of the commonest item, if there are none.

        Args:
            **options: ``min_support``, ``kind`` and the others of :class:`ItemsetOptions`.
        """
        arguments = {"basket": basket, "item": item, **checked(options, ItemsetOptions)}
        source = self._baskets(data, item, read)
        result = self._session.call("apriori_itemsets", source, **arguments)
        any_frequent, commonest = self._commonest(source, arguments)
        if not any_frequent:
            warnings.warn(f"{PREFIX}no itemset is frequent: {commonest}", stacklevel=2)
        return result

    def rules(
        self,
        data: Data,
        basket: str | None = None,
        item: str | None = None,
        *,
        read: ReadOptions | None = None,
        **options: Unpack[RuleOptions],
    ) -> DuckDBPyRelation:
        """Association rules, highest lift first.

        The columns are ``antecedent``, ``consequent``, ``count``, ``support``, ``confidence``, ``lift``,
        ``leverage`` and ``conviction``. Warns, with the support of the commonest item, if there are none.

        Args:
            **options: ``min_support``, ``min_confidence`` and the others of :class:`RuleOptions`.
        """
        arguments = {"basket": basket, "item": item, **checked(options, RuleOptions)}
        source = self._baskets(data, item, read)
        result = self._session.call("apriori_rules", source, **arguments)
        # Rules between two items are cheap to find and nearly always exist, which spares mining twice.
        between_two = arguments | {"max_len": 1 if options.get("max_len") == 1 else 2, "max_consequent": 1}
        if not (self._any_rule(source, between_two) or self._any_rule(source, arguments)):
            any_frequent, commonest = self._commonest(source, arguments)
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

    def _commonest(self, source: Source, arguments: dict[str, Any]) -> tuple[bool, str]:
        """Whether any item is frequent, and a sentence on the commonest."""
        baskets = {name: arguments.get(name) for name in ("basket", "item", "min_support", "min_count")}
        [(item, count, total, needed)] = self._session.rows(*select_from("_apriori_commonest", source, **baskets))
        if item is None:
            return False, f"the {total:,} baskets hold no items"
        share = f"{count:,} of {total:,} baskets (support {count / total:.4g})"
        sentence = f"the commonest item, {item!r}, is in {share}"
        if count >= needed:
            return True, sentence
        return False, f"{sentence}, and {needed:,} are needed; lower min_support or min_count"
