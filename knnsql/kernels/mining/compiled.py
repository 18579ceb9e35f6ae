"""The mining loops, compiled. Importing this module imports Numba."""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload, register_jitable

from knnsql.kernels.caching import cached_kernel
from knnsql.kernels.mining import bitsets, matching, projection, tree
from knnsql.kernels.mining import search as searching
from knnsql.kernels.notice import announce_compilation

announce_compilation()


@intrinsic
def _ctpop(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, words: builder.ctpop(words[0])


@overload(bitsets.popcount)
def _popcount(word):  # type: ignore[no-untyped-def]
    return lambda word: _ctpop(word)


# These allocate nothing, so they can do without reference counting, which is atomic and slows their loops.
for _plain in (
    bitsets.intersect,
    projection.equal,
    projection.shell_sort,
    projection.tally_before,
    searching.bitsets_are_faster,
    searching.too_long,
    tree.add,
):
    register_jitable(_nrt=False)(_plain)
for _allocating in (
    bitsets.to_bitsets,
    projection.merge_equal,
    projection.project,
    projection.transpose,
    searching.search_bitsets,
    tree.close_below,
    tree.enlarged,
):
    register_jitable(_allocating)

_kernel = cached_kernel()
transpose = _kernel(projection.transpose)
search = _kernel(searching.search)
spell_out = _kernel(tree.spell_out)
count_matches = _kernel(matching.count_matches)
