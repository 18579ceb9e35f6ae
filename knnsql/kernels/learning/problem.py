"""From a model's header and a sample of its rows to the header of the chosen model.

docs/model-format.md describes the header.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from knnsql.kernels.learning.choice import Choice, Options, choose
from knnsql.kernels.learning.learned import Weights
from knnsql.kernels.learning.sample import Floats, Integers, Sample, ranked, standardized

Json = dict[str, Any]

METRIC_OF_POWER = {1: "manhattan", 2: "euclidean"}
# Learning clips numbers here, so that their differences and squares stay finite.
LARGEST = 1e150


@dataclass(frozen=True)
class Rows:
    """Training rows as the model stores them, in a pseudo-random order.

    Attributes:
        numbers: Rows by slots, with NaN for a missing number.
        categories: Rows by slots: positions in ``levels``.
        levels: The texts of the categories.
        labels: The number of each row's class, or its amount.
    """

    numbers: Floats
    categories: Integers
    levels: Sequence[str | None]
    labels: Floats


@dataclass(frozen=True)
class Request:
    """What SQL asks for.

    Attributes:
        header: The model so far, with axes for every feature that may get weight.
        free: Which of 'k', 'metric', 'scale' and 'vote' are to be chosen.
        learns: Whether learned weights compete.
        weightings: Ready-made weights that compete. Each has ``weights``, by feature name, and the
            ``options`` that the header takes if it wins.
        scoring: What to minimise.
    """

    header: Json
    free: Sequence[str]
    learns: bool
    weightings: Sequence[Json]
    scoring: str


def chosen_header(request: Request, rows: Rows, threads: int, advance: Callable[[float], None]) -> Json:
    """Return the header with the best of what is free. SQL applies a new scale or ready-made weights."""
    problem = _Problem(request, rows)
    if len(rows.labels) < 2 or not problem.sample.features:
        return request.header
    return problem.header(choose(problem.sample, problem.options(), threads, advance))


class _Problem:
    """Translates between the header's terms and the sample's.

    Learning knows sums of powers 1 and 2. For any other metric the nearer of them stands in, and only feature
    weights are learned: each is raised to ``_exponent``, so that it stretches its feature as much.
    """

    def __init__(self, request: Request, rows: Rows) -> None:
        self._request, self._rows = request, rows
        header = request.header
        self._axes: dict[str, list[Json]] = {}
        for axis in header["axes"]:
            if axis["kind"] != "blend":
                self._axes.setdefault(axis["feature"], []).append(axis)

        # In order of name, so that nothing depends on the order of the columns.
        used = sorted((f for f in header["features"] if f["name"] in self._axes), key=lambda f: f["name"].lower())
        numeric, nominal, embedded, groups = (
            [feature for feature in used if feature["kind"] == kind]
            for kind in ("numeric", "nominal", "embedding", "group")
        )
        if header["metric"] == "hamming":
            numeric, nominal = [], numeric + nominal
        self._numeric, self._nominal = numeric, nominal
        self._names = [feature["name"] for feature in numeric + nominal + embedded]

        count = len(rows.labels)
        self.sample = Sample(
            numbers=np.vstack([np.empty((0, count)), *map(self._numbers, numeric)]),
            codes=np.vstack([np.empty((0, count), np.int64), *map(self._codes, nominal)]),
            embeddings=tuple(map(self._numbers, embedded)),
            segments=_numbered(np.column_stack([np.zeros(count), *map(self._codes, groups)])),
            outcome=rows.labels if header["task"] == "regress" else _numbered(rows.labels),
        )

        power = header["p"] or 2
        self._power = 1 if power < 1.5 else 2
        # Chebyshev has no power, and weighs the differences themselves.
        self._exponent = (header["p"] or 1) / self._power
        self._exact = header["metric"] in ("euclidean", "manhattan", "minkowski") and power == self._power

    def options(self) -> Options:
        request, header = self._request, self._request.header
        if "vote" in request.free:
            votes = ["softmax"] * self._exact + ["uniform", "distance"]
        else:
            votes = ["uniform" if header["vote"] == "bayes" else header["vote"]]
        scales = {header["scale"]: self._scaled()}
        if "scale" in request.free and self._numeric:
            scales |= {"zscore": standardized(self.sample.numbers), "rank": ranked(self.sample.numbers)}
        return Options(
            scales=scales,
            powers=[1, 2] if "metric" in request.free else [self._power],
            weightings=[self._weights(weighting["weights"]) for weighting in request.weightings],
            climbs=header["feature_weights"] == "waknn",
            learns=request.learns,
            curved=self._exact and header["scale"] == "minmax",
            profiled=self._exact,
            votes=votes,
            k=None if "k" in request.free else header["k"],
            scoring=request.scoring,
        )

    def header(self, choice: Choice) -> Json:
        request, candidate = self._request, choice.candidate
        header = dict(request.header)
        found: dict[str, Json] = {
            "k": {"k": choice.k},
            "metric": {"metric": METRIC_OF_POWER[candidate.power], "p": candidate.power},
            "scale": {"scale": candidate.scale},
            "vote": {"vote": choice.vote},
        }
        for option in request.free:
            header |= found[option]
        if candidate.weighting is None:
            header["feature_weights"] = "learned"
        else:
            header |= request.weightings[candidate.weighting]["options"]
        if candidate.weighting is None or header["feature_weights"] == "waknn":
            return header | self._weighted(candidate.weights(choice.sharpness))
        return header

    def _numbers(self, feature: Json) -> Floats:
        values = self._rows.numbers.take(feature["slot"] - 1 + np.arange(feature["width"]), axis=1)
        return np.ascontiguousarray(np.where(np.isnan(values), feature["means"], values).T).clip(-LARGEST, LARGEST)

    def _codes(self, feature: Json) -> Integers:
        if feature["kind"] == "numeric":
            return _numbered(self._numbers(feature)[0])
        return _numbered(self._rows.categories[:, feature["slot"] - 1])

    def _scaled(self) -> Floats:
        scaled = np.empty_like(self.sample.numbers)
        for nth, (feature, values) in enumerate(zip(self._numeric, self.sample.numbers, strict=True)):
            (axis,) = self._axes[feature["name"]]
            if axis["kind"] == "curve":
                scaled[nth] = np.interp(values, axis["knots"], axis["heights"])
            else:
                scaled[nth] = (values / 2 - axis["origin"] / 2) / (axis["radius"] or 1)
        return scaled

    def _weights(self, by_name: dict[str, float]) -> Floats:
        """Features that a method does not weigh get its heaviest weight; if that is 0, all get 1."""
        heaviest = max(by_name.values(), default=0)
        weights = np.array([by_name.get(name, heaviest) for name in self._names], float)
        return self._raised(weights, 1 / self._exponent) if weights.any() else np.ones(len(weights))

    def _raised(self, weights: Floats, exponent: float) -> Floats:
        return weights if exponent == 1 else (weights / weights.max()) ** exponent

    def _weighted(self, weights: Weights) -> Json:
        """Return the header's ``features`` and ``axes`` under these weights."""
        if not (weights.of_features.any() or weights.lookups):
            return {}
        shown = dict(zip(self._names, self._raised(weights.of_features, self._exponent).tolist(), strict=True))
        axes = {
            name: [axis | {"weight": shown.get(name, axis["weight"])} for axis in own]
            for name, own in self._axes.items()
        }
        plain = {"origin": 0, "radius": 0.5}
        for nth, curve in weights.curves.items():
            (axis,) = axes[self._numeric[nth]["name"]]
            axis |= plain | {
                "kind": "curve",
                "knots": curve.knots.tolist(),
                "heights": curve.heights.tolist(),
            }
        for nth, lookup in weights.lookups.items():
            feature = self._nominal[nth]
            listed = np.flatnonzero(lookup.heights.any(axis=0))
            examples = np.unique(self.sample.codes[nth], return_index=True)[1][listed]
            levels = [self._rows.levels[at] for at in self._rows.categories[examples, feature["slot"] - 1]]
            axis = axes[feature["name"]][0] | plain | {"kind": "lookup", "weight": lookup.weight, "fill": 0}
            axes[feature["name"]] += [axis | {"levels": levels, "heights": h[listed].tolist()} for h in lookup.heights]
            shown[feature["name"]] += lookup.weight
        return {
            "features": [
                feature | {"weight": shown.get(feature["name"], feature["weight"] and 0)}
                for feature in self._request.header["features"]
            ],
            "axes": [axis for own in axes.values() for axis in own if axis["weight"] != 0],
        }


def _numbered(values: Floats | Integers) -> Integers:
    """Number the distinct values, or rows of values, in order of first appearance."""
    _, first, which = np.unique(values, return_index=True, return_inverse=True, axis=0 if values.ndim > 1 else None)
    return np.argsort(np.argsort(first))[which]
