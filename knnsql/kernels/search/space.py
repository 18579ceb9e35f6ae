"""What a search compares and what it is asked for. Free of Numba, so that small jobs never import it."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Mode(enum.IntEnum):
    """What an entry in a list of voters stands for. ``_knn_nearest`` in SQL defines each.

    From ALIKE on an entry may stand for several rows, and from CLASSES on it names none.
    """

    VOTERS = 0
    NEAREST = 1
    ALIKE = 2
    CLASSES = 3
    AMOUNTS = 4


class Batch(NamedTuple):
    """Rows as SQL gives them.

    Attributes:
        values, offsets: Each row's list of numbers, with NaN where one is missing.
        levels: The distinct categories in the batch.
        level_indices: Each row's categories, as positions in ``levels``.
    """

    values: Array
    offsets: Array
    levels: Sequence[str | None]
    level_indices: Array


class TooManyCategories(OverflowError):
    """There are more distinct categories than the number that this carries."""


class TooManyVoters(OverflowError):
    """A batch of queries has more voters than the number that this carries."""


class MisfitRow(ValueError):
    """A row has the wrong length or an infinite value."""


class Overflow(ArithmeticError):
    """A length or a distance is too large for a double."""


@dataclass(frozen=True)
class Space:
    """The struct that ``_knn_space`` makes in SQL, with slots counted from 0."""

    p: float
    cosine: bool
    partial: bool
    tolerance: float
    rows: int
    number_count: int
    category_count: int
    slots: Array
    fills: Array
    origins: Array
    radii: Array
    weights: Array
    level_slots: Array
    costs: Array
    group_slots: Array

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Raises ValueError, TypeError or KeyError for any space that the kernels could not safely index by."""
        typed: dict[str, Any] = {"p": float(fields["p"]), "tolerance": float(fields["tolerance"])}
        typed |= {name: bool(fields[name]) for name in ("cosine", "partial")}
        typed |= {name: int(fields[name]) for name in ("rows", "number_count", "category_count")}
        typed |= {name: np.array(fields[name], np.int64) - 1 for name in ("slots", "level_slots", "group_slots")}
        typed |= {name: np.array(fields[name], float) for name in ("fills", "origins", "radii", "weights", "costs")}
        space = cls(**typed)
        if not space._is_consistent():
            raise ValueError("inconsistent space")
        return space

    def _is_consistent(self) -> bool:
        per_axis = (self.fills, self.origins, self.radii, self.weights)
        return bool(
            self.p >= 1
            and (self.p == 2 or not (self.cosine or self.partial))
            and 0 <= self.tolerance <= 1e-8
            and self.rows > 0
            and self.slots.ndim == self.level_slots.ndim == self.group_slots.ndim == 1
            and all(values.shape == self.slots.shape for values in per_axis)
            and self.costs.shape == self.level_slots.shape
            and all(np.isfinite(values).all() for values in per_axis)
            and all((values >= 0).all() for values in (self.weights, self.costs, self.slots, self.code_slots))
            and (self.radii > 0).all()
            and (self.slots < self.number_count).all()
            and (self.code_slots < self.category_count).all()
        )

    @property
    def code_slots(self) -> Array:
        """The categories that are compared. A group is one whose mismatch costs infinity."""
        return np.concatenate([self.level_slots, self.group_slots])

    @property
    def code_costs(self) -> Array:
        return np.concatenate([self.costs, np.full(len(self.group_slots), np.inf)])

    @property
    def dimensions(self) -> int:
        """The length of a point. Cosine adds the share of the categories and two flags for a zero vector."""
        return len(self.slots) + 3 * self.cosine

    @property
    def bytes_per_row(self) -> int:
        """About what a row costs in an index: exact, sketched twice over while it is built, and its bookkeeping."""
        return 16 * self.dimensions + 12 * (len(self.level_slots) + len(self.group_slots)) + 48
