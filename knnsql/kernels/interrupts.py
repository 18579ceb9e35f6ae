"""Let a kernel see Ctrl-C on any thread.

Python raises KeyboardInterrupt in the main thread only. When DuckDB runs a UDF on one of its own threads,
the main thread cancels the query and then waits for that UDF, which would never hear of it. ``signal``
cannot help off the main thread, but ``faulthandler`` can: while such a UDF runs, it reports each SIGINT to a
pipe and then passes it on to Python's own handler.
"""

import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_HANDLER_SECONDS = 0.02


class _Listener:
    """Counts presses of Ctrl-C while anybody is watching."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchers = 0
        self._presses = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._watchers:
                self._reader, self._writer = os.pipe()
                os.set_blocking(self._reader, False)
                os.set_blocking(self._writer, False)
                faulthandler.register(signal.SIGINT, self._writer, all_threads=False, chain=True)
            self._watchers += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._watchers -= 1
            if not self._watchers:
                self._drain()
                faulthandler.unregister(signal.SIGINT)
                os.close(self._reader)
                os.close(self._writer)

    def presses(self) -> int:
        with self._lock:
            self._drain()
            return self._presses

    def _drain(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._reader, 1)
            self._presses += 1
            # Let the handler finish: it reinstalls itself last, and must not do so after `unregister`.
            time.sleep(_HANDLER_SECONDS)
            while os.read(self._reader, 4096):
                pass


_listener = _Listener()


@contextmanager
def watching_ctrl_c() -> Iterator[Callable[[], None]]:
    """Give a function that raises KeyboardInterrupt if Ctrl-C has been pressed since the block began.

    It does nothing where that is not needed or not wanted: on the main thread, or if the application handles
    SIGINT in its own way. Nor on Windows, which lacks ``faulthandler.register``.
    """
    if (
        threading.current_thread() is threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        or sys.platform == "win32"
    ):
        yield lambda: None
        return
    with _listener:
        before = _listener.presses()

        def check() -> None:
            if _listener.presses() > before:
                raise KeyboardInterrupt

        yield check
