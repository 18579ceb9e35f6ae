"""What a model holds, and how well it predicts."""

from typing import Literal

from duckdb import DuckDBPyRelation

from knnsql.facade.stored import StoredModel
from knnsql.sources import Data, ReadOptions


class ScoringMethods(StoredModel):
    """The methods of a Model that judge it."""

    def describe(self) -> DuckDBPyRelation:
        """A row for each feature, with its kind, weight, statistics and a note, and the model's options."""
        return self._ask("knn_describe", None, None)

    def evaluate(self, data: Data | None = None, *, read: ReadOptions | None = None) -> DuckDBPyRelation:
        """Rows of ``metric, value``: how well the model predicts the target column of ``data``.

        Without ``data`` each training row is predicted from the others. That is refused for a model whose
        weights or options were learned from those rows: use ``db.cross_validate``.
        """
        return self._ask("knn_evaluate", data, read)

    def confusion(self, data: Data | None = None, *, read: ReadOptions | None = None) -> DuckDBPyRelation:
        """A row of ``actual, predicted, count`` for each pair of classes that occurs."""
        return self._ask("knn_confusion", data, read)

    def choose_k(
        self,
        data: Data | None = None,
        *,
        max_k: int | None = None,
        scoring: Literal["brier", "error", "rmse", "mse", "mae"] | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """A row of scores for each k, from one search, with ``best`` true in one of them.

        Args:
            data: Labelled rows to score. Default: each training row, predicted from the others.
            max_k: The largest k to try. Default: 25.
            scoring: What ``best`` minimises. Default: brier for classes, rmse for amounts.
            read: Options for DuckDB's reader, if ``data`` is a file.
        """
        return self._ask("knn_choose_k", data, read, max_k=max_k, scoring=scoring)
