"""Tell a person at a terminal why a first large call pauses."""

import sys
from functools import cache
from typing import Any

from numba.core import event


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("knnsql.")
        if ours and not self.said and sys.stderr is not None and sys.stderr.isatty():
            self.said = True
            print("knnsql: compiling kernels for this CPU (a few seconds, once)", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


@cache
def announce_compilation() -> None:
    """From now on, say so on stderr when a kernel is compiled rather than loaded from Numba's cache."""
    event.register("numba:compile", _CompileNotice())
