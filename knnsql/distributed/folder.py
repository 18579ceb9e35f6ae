"""An output folder that appears whole or not at all, and replaces nothing but an earlier output."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from knnsql.errors import KnnSqlError

_MANIFEST = "_SUCCESS"


class OutputFolder:
    """Where a job's files are to end up. Making one refuses a bad place before any work is done."""

    def __init__(self, output: str | os.PathLike[str], overwrite: bool, inputs: Iterable[str] = ()) -> None:
        if not isinstance(output, str | os.PathLike) or not os.fspath(output) or "://" in os.fspath(output):
            raise KnnSqlError(f"output is {output!r}; name a folder on storage that every machine mounts")
        self._shown = repr(os.fspath(output))
        self._path = Path(output).expanduser().resolve()
        self._overwrite = overwrite
        self._inputs = list(inputs)
        self._check()

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A hidden folder for the work, beside the output so that renames between them are atomic."""
        draft = self._path.with_name(f".knnsql-{uuid.uuid4().hex[:12]}.tmp")
        try:
            draft.mkdir()
        except OSError as error:
            raise KnnSqlError(f"cannot write beside output {self._shown}: {error.strerror}") from error
        try:
            yield draft
        finally:
            # Renamed first, so that a task that is still running can add nothing to it.
            shutil.rmtree(draft.rename(draft.with_suffix(".old")), ignore_errors=True)

    def publish(self, draft: Path, parts: Sequence[Path], rows: int) -> None:
        """Make exactly ``parts`` the output. What lost or repeated tasks wrote stays behind in ``draft``."""
        finished, earlier = draft / "finished", draft / "earlier"
        finished.mkdir()
        digits = max(5, len(str(len(parts))))
        files = [part.rename(finished / f"part-{number:0{digits}}.parquet") for number, part in enumerate(parts)]
        manifest = {
            "writer": "knnsql",
            "rows": rows,
            "bytes": {file.name: file.stat().st_size for file in files},
        }
        (finished / _MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        self._check()  # Again, since the job may have taken hours.
        try:
            if self._path.exists():
                shutil.copymode(self._path, finished)
                self._path.rename(earlier)
            finished.rename(self._path)
        except OSError as error:
            raise KnnSqlError(f"cannot write output {self._shown}: {error.strerror}") from error
        finally:
            if earlier.exists() and not self._path.exists():
                earlier.rename(self._path)

    def _check(self) -> None:
        if not self._path.parent.is_dir():
            raise KnnSqlError(f"the folder of output {self._shown} does not exist; create it first")
        if not self._path.exists():
            return
        if not self._path.is_dir():
            raise KnnSqlError(f"output {self._shown} is a file, and a cluster writes a folder; choose another name")
        if self._path.is_mount():
            raise KnnSqlError(f"output {self._shown} is a mount point; name a new folder inside it")
        for file in self._inputs:
            if Path(file).resolve().is_relative_to(self._path):
                raise KnnSqlError(f"output {self._shown} holds the input {file!r}; choose another name")
        if strangers := self._strangers():
            raise KnnSqlError(
                f"output {self._shown} exists and holds {min(strangers)!r}, which is no part of an earlier"
                " output; choose another name"
            )
        if not self._overwrite:
            raise KnnSqlError(
                f"output {self._shown} exists; choose another name, or replace it with overwrite=True (--overwrite)"
            )

    def _strangers(self) -> set[str]:
        """The names in the folder that its manifest does not vouch for."""
        entries = {entry.name: entry.lstat().st_size for entry in self._path.iterdir()}
        try:
            manifest = json.loads((self._path / _MANIFEST).read_bytes())
            listed = dict(manifest["bytes"]) if manifest["writer"] == "knnsql" else None
        except (OSError, ValueError, KeyError, TypeError):
            listed = None
        if listed is None:
            return set(entries)
        return {name for name, size in entries.items() if name != _MANIFEST and listed.get(name) != size}
