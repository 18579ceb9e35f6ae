"""knnsql models as scikit-learn estimators that take raw, mixed, incomplete frames."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knnsql import quoting
from knnsql.errors import KnnSqlError
from knnsql.extras import needs_extra
from knnsql.facade.database import Database, connect
from knnsql.facade.model import Model
from knnsql.facade.options import Columns, as_list
from knnsql.session import translated_errors

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor"]

# Our own columns start with this, so that they cannot clash with the user's.
_OURS = "knnsql_"
_POSITION = f"{_OURS}position"
_per_thread = threading.local()


class InvalidInputError(KnnSqlError, ValueError):
    """A refusal, of the type that scikit-learn's tools expect."""


def _database() -> Database:
    """This thread's connection. Estimators hold none, so they pickle and can be shared between threads."""
    if not hasattr(_per_thread, "database"):
        _per_thread.database = connect()
    return _per_thread.database


@contextmanager
def _refusals_as_value_errors() -> Iterator[None]:
    try:
        with translated_errors():
            yield
    except KnnSqlError as error:
        raise InvalidInputError(str(error), error.sql) from None


class _KNeighbors(BaseEstimator):  # type: ignore[misc]
    """What both estimators share. A parameter left as None takes knnsql's default, or is tuned."""

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        weights: str | None = None,
        metric: str | None = None,
        p: float | None = None,
        scale: str | None = None,
        feature_weights: Mapping[str, float] | str | None = None,
        min_support: float | None = None,
        min_confidence: float | None = None,
        balanced: bool | None = None,
        features: Columns | None = None,
        exclude: Columns | None = None,
        categorical: Columns | None = None,
        match_on: Columns | None = None,
        tune: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.p = p
        self.scale = scale
        self.feature_weights = feature_weights
        self.min_support = min_support
        self.min_confidence = min_confidence
        self.balanced = balanced
        self.features = features
        self.exclude = exclude
        self.categorical = categorical
        self.match_on = match_on
        self.tune = tune

    @property
    def model_(self) -> Model:
        """The fitted knnsql model, to explain, describe or save. Its keys are positions in ``X``, from 0."""
        check_is_fitted(self)
        return _database().load(self.table_)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances to each row's nearest training rows, and their positions.

        Without ``X``, each training row's nearest other rows. Where a row has too few, as in a small
        ``match_on`` group, the rest are infinity and -1.
        """
        model = self.model_
        frame = None if X is None else self._frame(X, reset=False)
        with _refusals_as_value_errors():
            found = model.neighbors(frame, k=n_neighbors, prefix=_OURS).df()
        header = model.header
        shape = (header["rows"] if frame is None else len(frame), n_neighbors or header["k"])
        distances, positions = np.full(shape, np.inf), np.full(shape, -1)
        found = found.dropna(subset=f"{_OURS}neighbor_rank")
        cells = found["key" if frame is None else _POSITION], found[f"{_OURS}neighbor_rank"] - 1
        distances[cells], positions[cells] = found[f"{_OURS}neighbor_distance"], found[f"{_OURS}neighbor_key"]
        return (distances, positions) if return_distance else positions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """``X`` under the column names of the fit (x0, x1... for an array), with each row's position."""
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if isinstance(X, pd.DataFrame):
            frame = validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = np.array(X, dtype=object) if isinstance(X, list) else X
            dtype = None if _holds_text(X) else "numeric"
            array = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
            frame = pd.DataFrame(array).infer_objects()
        names = getattr(self, "feature_names_in_", [f"x{nth}" for nth in range(self.n_features_in_)])
        return frame.set_axis(list(names), axis="columns").assign(**{_POSITION: np.arange(len(frame))})

    def _fit(self, frame: pd.DataFrame, y: NDArray[Any], name: object, task: str) -> Self:
        check_consistent_length(frame, y)
        if len(y) < 2:
            raise InvalidInputError(f"there are too few rows to fit on: n_samples={len(y)}")
        columns = [column for column in frame.columns if column != _POSITION]
        taken = [column.lower() for column in columns]
        target = name if isinstance(name, str) and name.lower() not in taken else f"{_OURS}target"
        options = self.get_params()
        options |= {"k": options.pop("n_neighbors"), "vote": options.pop("weights"), "key": _POSITION}
        if self.features is None and not hasattr(self, "feature_names_in_"):
            options["features"] = columns  # Unnamed columns are not screened for identifiers.
        elif self.features is None and "id" in taken:
            options["exclude"] = [*as_list(self.exclude), "id"]
        database = _database()
        make = database.tune if options.pop("tune") else database.fit
        with _refusals_as_value_errors():
            model = make(frame.assign(**{target: y}), target, task=task, **options)  # type: ignore[arg-type]
            self.table_ = database.sql(f"FROM {quoting.identifier(model.name)}").to_arrow_table()
        return self

    def _predicted(self, X: Any, columns: str) -> Any:
        """An Arrow table: the SQL ``columns`` of each row's prediction."""
        model = self.model_
        frame = self._frame(X, reset=False)
        with _refusals_as_value_errors():
            return model.predict(frame, prefix=_OURS).project(columns).to_arrow_table()


def _holds_text(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind in "OU" and any(isinstance(x, str) for x in X.flat)


class KNeighborsClassifier(ClassifierMixin, _KNeighbors):  # type: ignore[misc]
    """Classification by the vote of the nearest rows.

    ``n_neighbors`` and ``weights`` are knnsql's ``k`` and ``vote``, and the other parameters are the options
    of ``db.fit``. With ``tune=True``, those left as None are chosen as by ``db.tune``.

    Attributes:
        classes_: The labels, sorted.
        class_prior_: Their shares of the training rows: the answer for a row that has no voter.
        table_: The model, as an Arrow table.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on a frame or array ``X`` and the labels ``y``."""
        labels = validate_data(self, y=y)
        check_classification_targets(labels)
        self.classes_, counts = np.unique(labels, return_counts=True)
        self.class_prior_ = counts / counts.sum()
        return self._fit(self._frame(X, reset=True), labels, getattr(y, "name", None), "classify")

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row. A tied vote goes to the class with the nearest voter."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's share of each row's vote, in the order of ``classes_``."""
        found = self._predicted(
            X,
            f"map_values({_OURS}probabilities) AS shares,"
            f" list_position(map_keys({_OURS}probabilities), {_OURS}prediction) - 1 AS winner",
        )
        voted = np.flatnonzero(found["winner"].is_valid())
        winners = found["winner"].drop_null().to_numpy()
        shares = np.array(found["shares"].combine_chunks().flatten()).reshape(-1, len(self.classes_))
        # scikit-learn takes the first largest share for the prediction, so the winner of a tie gains one bit.
        tied = shares.argmax(axis=1) != winners
        shares[tied, winners[tied]] = np.nextafter(shares[tied].max(axis=1), 1)
        probabilities = np.tile(self.class_prior_, (len(found), 1))
        probabilities[voted] = shares
        return probabilities


class KNeighborsRegressor(RegressorMixin, _KNeighbors):  # type: ignore[misc]
    """Regression by the mean of the nearest rows, by default weighted by 1/distance.

    The parameters are those of :class:`KNeighborsClassifier`, but ``balanced`` is refused.

    Attributes:
        mean_: The mean of the training targets: the answer for a row that has no voter.
        table_: The model, as an Arrow table.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on a frame or array ``X`` and the amounts ``y``."""
        amounts = validate_data(self, y=y, y_numeric=True).astype(float)
        self._fit(self._frame(X, reset=True), amounts, getattr(y, "name", None), "regress")
        self.mean_ = amounts.mean()
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The amount for each row."""
        return np.array(self._predicted(X, f"{_OURS}prediction").column(0).fill_null(self.mean_))
