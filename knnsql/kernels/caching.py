"""Compile a kernel once per machine, and never run a stale one."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


@cache
def _fingerprint(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]


def cached_kernel(**options: Any) -> Callable[[Any], Any]:
    """Like ``njit(cache=True, nogil=True)``, for a function that calls only code in its own folder."""

    def compile_lazily(function: Any) -> Any:
        # Numba watches only the kernel's own file, and names its cache after this.
        function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent)}"
        kernel = njit(nogil=True, **options)(function)
        # Where neither the package nor the user's cache folder is writable, each process compiles for itself.
        with suppress(RuntimeError):
            kernel.enable_caching()
        return kernel

    return compile_lazily
