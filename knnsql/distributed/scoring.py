"""Score Parquet files on a cluster, into a folder of Parquet files."""

import os
import uuid
from pathlib import Path

from distributed import Client

from knnsql import outputs
from knnsql.distributed.dataset import Dataset, Piece
from knnsql.distributed.engine import MODEL, Engine
from knnsql.distributed.folder import OutputFolder
from knnsql.distributed.tasks import running, thread_count
from knnsql.errors import KnnSqlError
from knnsql.facade.database import connect
from knnsql.facade.model import Model
from knnsql.session import Session
from knnsql.sources import ReadOptions

# Several tasks to a thread even out the workers, and a short task is soon repeated if its worker dies.
_TASKS_PER_THREAD = 4
_MOST_ROWS = 2_000_000


def predict(
    client: Client,
    model: Model | str | os.PathLike[str],
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    prefix: str | None = None,
    overwrite: bool = False,
    read: ReadOptions | None = None,
) -> int:
    """Write what ``model.predict(data)`` gives to the folder ``output``, and return the number of rows.

    The folder appears once every row is scored. Its files, sorted by name, follow the input's order.

    Args:
        client: A Dask client whose workers see ``data`` and the parent of ``output`` at the same paths.
        model: A Model, or the Parquet file of a saved one.
        data: A Parquet file, a glob, or a folder of Parquet files.
        prefix: Put before the names of the added columns.
        overwrite: Replace ``output`` if it is empty or holds an earlier output and nothing else.
        read: Options for DuckDB's ``read_parquet``.
    """
    threads = thread_count(client)
    if not isinstance(model, Model):
        model = connect().load(model)
    session = Session(model.con)
    dataset = Dataset(session, data, read)
    folder = OutputFolder(output, overwrite, dataset.row_groups)
    session.rows(model.predict(dataset.layout.empty(), prefix=prefix).sql_query())
    pieces = dataset.by_rows(min(_MOST_ROWS, -(-dataset.rows // (threads * _TASKS_PER_THREAD))))
    with folder.drafting() as draft:
        model.save(stored := draft / "model.parquet")
        with running(client, session, _disguised(stored)) as tasks:
            parts = client.gather(tasks.read(score, pieces, prefix, draft))
        dataset.require_unchanged()
        folder.publish(draft, parts, dataset.rows)
    return dataset.rows


def score(engine: Engine, piece: Piece, prefix: str | None, draft: Path) -> Path:
    """Score one piece. Each attempt writes a file of its own, so one that is repeated can double no row."""
    session = engine.session
    part = draft / f"{uuid.uuid4().hex}.parquet"
    with piece.opened(session) as rows:
        count = outputs.write(session.call("knn_predict", MODEL, rows, prefix=prefix), part)
    if count != len(piece.rows):
        raise KnnSqlError(
            f"a worker found {count:,} rows where the client saw {len(piece.rows):,},"
            f" from {piece.spans[0].file!r} on; give every machine the same files, and leave them unchanged"
        )
    return _disguised(part)


def _disguised(file: Path) -> Path:
    """Rename a file of the draft, so that no glob of data files finds it if the client is killed."""
    return file.rename(file.with_suffix(".tmp"))
