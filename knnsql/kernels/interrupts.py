"""Let a kernel see Ctrl-C on any thread.

Python raises KeyboardInterrupt in the main thread only. When DuckDB runs a UDF on one of its own threads,
the main thread gives up the query and then waits for that thread, which would never hear of it. ``signal``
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
_LINGER_SECONDS = 0.5


class _Listener:
    """Counts presses of Ctrl-C while anybody is watching, and for a moment after: the next batch is usually near."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchers = 0
        self._presses = 0
        self._is_listening = False
        self._last_watched = 0.0

    def __enter__(self) -> None:
        with self._lock:
            if not self._is_listening:
                self._reader, self._writer = os.pipe()
                os.set_blocking(self._reader, False)
                os.set_blocking(self._writer, False)
                faulthandler.register(signal.SIGINT, self._writer, all_threads=False, chain=True)
                self._is_listening = True
                threading.Thread(target=self._stop_when_idle, name="knnsql Ctrl-C", daemon=True).start()
            self._watchers += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._watchers -= 1
            self._last_watched = time.monotonic()

    def _stop_when_idle(self) -> None:
        while True:
            time.sleep(_LINGER_SECONDS)
            with self._lock:
                is_idle = not self._watchers and time.monotonic() - self._last_watched >= _LINGER_SECONDS
                # Stopping puts Python's handler back, so it waits while the application has SIGINT ignored.
                if is_idle and callable(signal.getsignal(signal.SIGINT)):
                    self._drain()
                    faulthandler.unregister(signal.SIGINT)
                    os.close(self._reader)
                    os.close(self._writer)
                    self._is_listening = False
                    return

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


class CtrlC:
    """Ctrl-C as one job sees it, over however many calls of a UDF."""

    def __init__(self) -> None:
        self._presses_before: int | None = None

    @contextmanager
    def watched(self) -> Iterator[Callable[[], None]]:
        """Give a function that raises KeyboardInterrupt if Ctrl-C has been pressed since the first such block began.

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
            if self._presses_before is None:
                self._presses_before = _listener.presses()
            before = self._presses_before

            def check() -> None:
                if _listener.presses() > before:
                    raise KeyboardInterrupt

            yield check
