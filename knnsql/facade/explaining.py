"""The methods of a Model that look behind a prediction, or at how unusual a row is."""

from duckdb import DuckDBPyRelation

from knnsql.facade.stored import StoredModel
from knnsql.sources import Data, ReadOptions


class ExplainingMethods(StoredModel):
    """Explanations and outliers."""

    def explain(
        self, data: Data | None = None, *, prefix: str | None = None, read: ReadOptions | None = None
    ) -> DuckDBPyRelation:
        """A row for each voter of each row of ``data``, by distance and then key.

        Adds the columns of ``neighbors``, then ``vote_share`` and ``contributions``. A class's vote shares
        add up to its predicted probability. ``contributions`` lists each ``feature`` with the row's
        ``value``, the ``neighbor_value`` and its ``share`` of the distance, largest first.
        """
        return self._ask("knn_explain", data, read, prefix=prefix)

    def outliers(
        self, data: Data | None = None, *, prefix: str | None = None, read: ReadOptions | None = None
    ) -> DuckDBPyRelation:
        """Every column of ``data``, plus ``kth_distance`` and ``lof``, the local outlier factor.

        ``lof`` is about 1 for a row as crowded as its ``k`` neighbours, and higher for a lonelier one.
        """
        return self._ask("knn_outliers", data, read, prefix=prefix)
