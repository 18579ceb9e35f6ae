"""How the search's kernels are compiled."""

from collections.abc import Callable, Mapping
from typing import Any

from numba import njit
from numba.extending import overload

from knnsql.kernels.caching import cached_kernel

# Kernels allocate nothing, so they can do without reference counts, on which threads would contend.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_UNWRAPPED = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

kernel = cached_kernel(no_cfunc_wrapper=True, **_OPTIONS)
"""A function that Python calls."""

helper = njit(**_UNWRAPPED)
"""A function that only kernels call."""

inlined = njit(forceinline=True, **_UNWRAPPED)
"""A helper of an inner loop."""


def by_class(implementations: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """A function that the compiler resolves by the NamedTuple class of its first argument.

    The implementations take the same parameters, and only those that a job needs are compiled.
    """

    def chosen(*arguments: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    @overload(chosen, strict=False, jit_options={**_UNWRAPPED, "forceinline": True})
    def choose(first: Any, *others: Any) -> Callable[..., Any]:
        return implementations[first.instance_class]

    return chosen
