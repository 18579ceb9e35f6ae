"""Make a model, or open a stored one."""

import os
from pathlib import Path
from typing import Literal, Unpack

from knnsql.errors import KnnSqlError
from knnsql.facade.base import Connected
from knnsql.facade.model import Model
from knnsql.facade.options import ModelOptions, macro_options
from knnsql.session import Source, select_from
from knnsql.sources import Data, ReadOptions, tables

_COLUMN_OPTIONS = ("target", "key", "features", "exclude", "categorical", "match_on")


class FittingMethods(Connected):
    """The methods of a Database that return a Model."""

    def fit(
        self,
        data: Data,
        target: str | None = None,
        *,
        read: ReadOptions | None = None,
        **options: Unpack[ModelOptions],
    ) -> Model:
        """Fit a model with exactly the options given, as ``knn_fit`` does.

        Args:
            data: The training rows: a table, view, file, glob, relation or frame. They are copied, so later
                changes to them do not alter the model.
            target: The column to predict. Without it the model only finds neighbours and outliers.
            read: Options for DuckDB's reader, if ``data`` is a file.
            **options: See :class:`ModelOptions`.
        """
        source = self._source(data, read)
        return self._model("knn_fit", source, **macro_options(source, target, options))

    def tune(
        self,
        data: Data,
        target: str,
        *,
        scoring: Literal["brier", "error", "rmse", "mae"] | None = None,
        read: ReadOptions | None = None,
        **options: Unpack[ModelOptions],
    ) -> Model:
        """Fit a model, choosing by validation each of k, metric, scale, feature_weights and vote that is left out.

        Args:
            scoring: What to minimise. Default: brier for classes, rmse for amounts.

        The other arguments are those of :meth:`fit`.
        """
        source = self._source(data, read)
        return self._model("knn_tune", source, scoring=scoring, **macro_options(source, target, options))

    def load(self, model: Data) -> Model:
        """Open a model that is stored as a table, a Parquet file or an Arrow table. It is read in place, not copied."""
        table = tables.qualified(self._session, model) if isinstance(model, str) else None
        is_file = isinstance(model, str | os.PathLike) and Path(model).is_file()
        place = Path(model).absolute() if is_file else model
        opened = Model(self._session, Source(table) if table else self._source(place))
        opened.check()
        return opened

    def _model(self, macro: str, source: Source, **options: object) -> Model:
        statement = select_from(macro, source, **options)
        if self._session.in_transaction():
            # A statement that fails aborts the user's transaction, so look for mistakes in ways that cannot.
            self._session.relation(*statement)
            columns = {name: options.get(name) for name in _COLUMN_OPTIONS}
            [(*_, problem)] = self._session.rows(*select_from("_knn_named", source, **columns))
            if problem:
                raise KnnSqlError(problem)
        return Model(self._session, self._session.snapshot("model", *statement))
