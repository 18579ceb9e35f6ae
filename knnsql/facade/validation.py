"""Cross-validation: fit on some rows, score on the others."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from duckdb import DuckDBPyRelation

from knnsql.errors import KnnSqlError
from knnsql.facade.base import Connected
from knnsql.facade.options import ColumnOptions, ModelOptions, as_list, macro_options
from knnsql.facade.steps import step
from knnsql.session import Source, select_from
from knnsql.sources import Data, ReadOptions


class ValidationMethods(Connected):
    """The methods of a Database that score a way of fitting."""

    def cross_validate(
        self,
        data: Data,
        target: str,
        *,
        folds: int = 5,
        seed: int = 0,
        group: str | None = None,
        tune: bool = False,
        scoring: Literal["brier", "error", "rmse", "mae"] | None = None,
        read: ReadOptions | None = None,
        **options: Unpack[ModelOptions],
    ) -> DuckDBPyRelation:
        """Rows of ``metric, value, std``: the mean and spread of ``evaluate`` over stratified folds.

        Scales, bins, weights and tuned options are fitted afresh, without the rows that they are scored on.

        Args:
            data: The labelled rows: a table, view, file, glob, relation or frame.
            target: The column to predict.
            folds: The number of folds.
            seed: Decides the folds, together with the content of the rows. Their order does not matter.
            group: A column, such as a customer's number, whose equal values stay in one fold. It is not a
                feature unless ``features`` names it.
            tune: Fit each fold with ``db.tune`` instead of ``db.fit``.
            scoring: What ``tune`` minimises.
            read: Options for DuckDB's reader, if ``data`` is a file.
            **options: See :class:`ModelOptions`.
        """
        if not isinstance(tune, bool):
            raise KnnSqlError(f"tune is {tune!r}; use True or False")
        if scoring is not None and not tune:
            raise KnnSqlError(f"scoring is {scoring!r}, but it is only what tuning minimises; add tune=True")
        source = self._source(data, read)
        fitting = macro_options(source, target, options)
        self._session.rows(*select_from("_knn_fold_check", source, target, folds, seed, group, fitting.get("match_on")))
        if group is not None and fitting.get("features") is None:
            fitting["exclude"] = [*as_list(fitting.get("exclude")), group]
        fitting["task"], positive = self._constants(source, fitting)
        folded = self._session.snapshot(
            "folds", *select_from("_knn_folds", source, target, fitting["task"], int(folds), int(seed), group)
        )
        scores = []
        for fold in range(1, int(folds) + 1):
            training, held_out = (step("_knn_fold", folded, fold, inside) for inside in (False, True))
            fit = select_from("knn_tune" if tune else "knn_fit", training, scoring=scoring, **fitting)
            model = self._session.snapshot("model", *fit)
            scores += self._session.rows(*select_from("_knn_metrics", model, held_out, False, positive))
        return self._session.call("_knn_fold_summary", [{"metric": name, "value": x} for name, x in scores])

    def _constants(self, source: Source, fitting: Mapping[str, Any]) -> tuple[str, str | None]:
        """The task and the positive class. Reading all the rows also refuses what a fold would hide."""
        roles = {name: fitting.get(name) for name in ("target", "match_on", *ColumnOptions.__optional_keys__)}
        [(task, positive)] = self._session.rows(
            *select_from("_knn_fold_constants", step("knn_fit", source, k=1, **roles))
        )
        return task, positive
