"""A fitted model and the questions that it answers."""

from duckdb import DuckDBPyRelation

from knnsql.facade.display import NotebookDisplay
from knnsql.facade.explaining import ExplainingMethods
from knnsql.facade.scoring import ScoringMethods
from knnsql.sources import Data, ReadOptions


class Model(ScoringMethods, ExplainingMethods, NotebookDisplay):
    """A fitted k-NN model. Get one from ``db.fit``, ``db.tune`` or ``db.load``.

    Results are lazy DuckDB relations: ``.df()`` runs one, and ``.sql_query()`` shows its SQL. A method that is
    given no ``data`` works on the training rows, each named by ``key`` and leaving itself out.
    """

    def predict(
        self, data: Data | None = None, *, prefix: str | None = None, read: ReadOptions | None = None
    ) -> DuckDBPyRelation:
        """Every column of ``data``, plus ``prediction`` and ``probability`` and ``probabilities``, or ``spread``.

        Args:
            data: The rows to score: a table, view, file, glob, relation or frame.
            prefix: Put before the names of the added columns.
            read: Options for DuckDB's reader, if ``data`` is a file.
        """
        return self._ask("knn_predict", data, read, prefix=prefix)

    def neighbors(
        self,
        data: Data | None = None,
        *,
        k: int | None = None,
        max_distance: float | None = None,
        prefix: str | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """A row for each of the ``k`` nearest training rows of each row of ``data``, by distance and then key.

        Adds ``neighbor_rank``, ``neighbor_key``, ``neighbor_distance`` and ``neighbor_target``. ``k`` defaults to
        the model's, and neighbours beyond ``max_distance`` are left out.
        """
        return self._ask("knn_neighbors", data, read, k=k, max_distance=max_distance, prefix=prefix)

    def __repr__(self) -> str:
        header = self.header
        features = [feature for feature in header["features"] if feature["weight"] is not None]
        purpose = f"{header['task']} {header['target']!r}" if header["target"] else "neighbours only"
        options = ", ".join(f"{name}={header[name]!r}" for name in ("k", "metric", "scale", "feature_weights", "vote"))
        return f"<knnsql.Model: {purpose}, {header['rows']:,} rows, {len(features):,} features, {options}>"
