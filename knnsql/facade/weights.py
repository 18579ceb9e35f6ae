"""What the data says of each feature."""

from typing import Literal, Unpack

from duckdb import DuckDBPyRelation

from knnsql.facade.base import Connected
from knnsql.facade.options import ColumnOptions, macro_options
from knnsql.sources import Data, ReadOptions


class WeightMethods(Connected):
    """The methods of a Database that weigh features."""

    def item_stats(
        self,
        data: Data,
        target: str,
        *,
        bins: int | None = None,
        read: ReadOptions | None = None,
        **options: Unpack[ColumnOptions],
    ) -> DuckDBPyRelation:
        """A row for each ``feature = value``, with ``count, support, majority_class, confidence``.

        Args:
            data: The labelled rows: a table, view, file, glob, relation or frame.
            target: The column that holds the class. An amount is binned like a feature.
            bins: The number of equal-frequency bins for a numeric column. Default: 5.
            read: Options for DuckDB's reader, if ``data`` is a file.
            **options: See :class:`ColumnOptions`.
        """
        source = self._source(data, read)
        columns = macro_options(source, target, options, ColumnOptions)
        return self._session.call("knn_item_stats", source, columns.pop("target"), bins=bins, **columns)

    def feature_weights(
        self,
        data: Data,
        target: str,
        method: Literal["knnba", "mutual_info", "chi2", "waknn", "learned"] | None = None,
        *,
        min_support: float | None = None,
        min_confidence: float | None = None,
        read: ReadOptions | None = None,
        **options: Unpack[ColumnOptions],
    ) -> DuckDBPyRelation:
        """Rows of ``feature, weight``, heaviest first: the weights that a fit by ``method`` would use.

        Args:
            method: Default: knnba.
            min_support: KNNBA's least share of rows for an item.
            min_confidence: KNNBA's least share of an item's rows in one class.

        The other arguments are those of :meth:`item_stats`.
        """
        source = self._source(data, read)
        columns = macro_options(source, target, options, ColumnOptions)
        return self._session.call(
            "knn_feature_weights",
            source,
            columns.pop("target"),
            method=method,
            min_support=min_support,
            min_confidence=min_confidence,
            **columns,
        )
