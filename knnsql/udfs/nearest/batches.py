"""Rows as the search's kernels take them."""

from typing import Any

import numpy as np
import pyarrow as pa

from knnsql.kernels.search.space import Batch, MisfitRow, Space
from knnsql.udfs import arrays


def to_batch(numbers: Any, categories: Any, space: Space) -> Batch:
    """Rows that come as a list of numbers and a list of categories."""
    lengths = arrays.to_numpy(numbers.value_lengths(), 0)
    if (lengths[arrays.present(numbers)] != space.number_count).any():
        raise MisfitRow
    levels: list[str | None] = []
    indices = np.empty(0, np.int32)
    if space.category_count:
        if (arrays.to_numpy(categories.value_lengths(), 0) != space.category_count).any():
            raise MisfitRow
        texts = categories.flatten()
        # A connection's settings can make these string views, in which encoding takes NULL for ''.
        encoded = (texts if pa.types.is_string(texts.type) else texts.cast(pa.large_string())).dictionary_encode(
            null_encoding="encode"
        )
        levels, indices = encoded.dictionary.to_pylist(), arrays.to_numpy(encoded.indices, 0)
    return Batch(
        arrays.to_numpy(numbers.flatten(), np.nan),
        arrays.to_numpy(arrays.offsets_of(lengths), 0),
        levels,
        indices.reshape(len(numbers), space.category_count),
    )
