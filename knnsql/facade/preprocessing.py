"""Scale and encode columns, for tools that do not do it themselves as a model does."""

import json
from typing import Literal

from duckdb import DuckDBPyRelation

from knnsql.errors import KnnSqlError
from knnsql.facade.base import Connected
from knnsql.facade.options import Columns, as_list
from knnsql.facade.steps import step
from knnsql.session import select_from
from knnsql.sources import Data, ReadOptions


class PreprocessingMethods(Connected):
    """The methods of a Database that transform columns."""

    def normalize(
        self,
        data: Data,
        scale: Literal["minmax", "zscore", "rank", "none"] | None = None,
        *,
        features: Columns | None = None,
        exclude: Columns | None = None,
        fit_on: Data | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """``data`` with its numeric columns scaled. NULL stays NULL.

        Args:
            data: A table, view, file, glob, relation or frame.
            scale: Default: minmax.
            features: The columns to scale. Default: every numeric column but ``id``.
            exclude: Columns to leave as they are.
            fit_on: The rows whose statistics to scale by, such as the training rows. Default: ``data``.
            read: Options for DuckDB's reader, if ``data`` and ``fit_on`` are files.
        """
        source = self._source(data, read)
        if features is None and source.codes:
            exclude = [*as_list(exclude), *source.codes]
        return self._session.call(
            "knn_normalize",
            source,
            scale=scale,
            features=features,
            exclude=exclude,
            fit_on=self._optional_source(fit_on, read),
        )

    def one_hot(
        self,
        data: Data,
        features: Columns,
        *,
        fit_on: Data | None = None,
        prefix: str | None = None,
        read: ReadOptions | None = None,
    ) -> DuckDBPyRelation:
        """Every column of ``data``, plus a 0/1 column ``<feature>_<level>`` for each level of each feature.

        Args:
            data: A table, view, file, glob, relation or frame.
            features: The columns to encode. NULL, and a value that ``fit_on`` lacks, give all 0.
            fit_on: The rows whose levels to use, such as the training rows. Default: ``data``.
            prefix: Put before the names of the added columns.
            read: Options for DuckDB's reader, if ``data`` and ``fit_on`` are files.
        """
        names = as_list(features)
        if not names:
            raise KnnSqlError(f"features is {features!r}; name at least one column")
        encoded = self._source(data, read)
        reference = self._optional_source(fit_on, read) or encoded
        for name in names:
            [(levels,)] = self._session.rows(*select_from("_knn_levels_of", reference, name))
            encoded = step("knn_one_hot", encoded, name, json.loads(levels), prefix=prefix)
        return self._session.call("query_table", encoded)
