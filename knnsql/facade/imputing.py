"""The facade's method for filling gaps."""

import warnings

from duckdb import DuckDBPyRelation

from knnsql import quoting
from knnsql.facade.base import Connected
from knnsql.facade.options import Columns, as_list
from knnsql.session import Source, select_from, unique_name, with_sources
from knnsql.sources import Data, ReadOptions


class ImputingMethods(Connected):
    """Imputation."""

    def impute(
        self,
        data: Data,
        *,
        features: Columns | None = None,
        exclude: Columns | None = None,
        fit_on: Data | None = None,
        k: int | None = None,
        key: str | None = None,
        categorical: Columns | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """``data`` with each NULL or NaN filled by the mean or vote of the nearest rows that have the value.

        Rows are compared on the features that the incomplete row has. Warns of any feature that has no value
        to impute from, and so stays NULL.

        Args:
            features: The columns to compare and fill. Default: all but the key and identifiers.
            exclude: Columns neither to compare nor to fill, such as a label.
            fit_on: The rows to take values from. Default: ``data``.
            k: How many rows give each value, 5 by default.
            key: A column that only names the rows. Default: one called ``id``.
            categorical: Numeric columns that are codes, to be voted on and not averaged.
        """
        source, other = self._source(data, read), self._optional_source(fit_on, read)
        donors = other or source
        roles = {"key": key, "features": features, "exclude": exclude}
        result = self._session.call(
            "knn_impute",
            self._typed_like(source, other) if other else source,
            fit_on=other,
            k=k,
            categorical=[*as_list(categorical), *donors.codes] or None,
            **roles,
        )
        [(report,)] = self._session.rows(*select_from("_knn_unfillable", donors, *roles.values()))
        if report:
            warnings.warn(report, stacklevel=2)
        return result

    def _typed_like(self, source: Source, donors: Source) -> Source:
        """``source``, with the donors' type for each empty column: a file or frame could only guess at it."""
        mistyped = self._session.rows(*select_from("_knn_mistyped_columns", source, donors))
        if not mistyped:
            return source
        casts = ", ".join(f"NULL::{kind} AS {quoting.identifier(name)}" for name, kind in mistyped)
        select = f"SELECT * REPLACE ({casts}) FROM {quoting.call('query_table', source.name)}"
        return Source(unique_name("data"), with_sources(select, [source]), source)
