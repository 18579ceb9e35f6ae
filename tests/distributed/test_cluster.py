"""What a job leaves on the cluster, and clusters that are not as a job needs them."""

import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import psutil
import pytest

from knnsql import KnnSqlError, distributed
from knnsql.distributed import dataset, engine, tasks


@pytest.fixture
def model(db):
    db.con.execute("COPY (SELECT range / 7 AS x, range % 2 = 0 AS label FROM range(20)) TO 'a.parquet'")
    return db.fit("a.parquet", target="label")


def test_the_test_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_job_leaves_no_task_and_no_database_behind(client, model):
    def leftovers(dask_worker):
        gc.collect()
        databases = [each for each in gc.get_objects() if type(each) is engine.Engine]
        return len(dask_worker.state.tasks) + len(databases)

    distributed.predict(client, model, "a.parquet", "out")
    distributed.itemsets(client, "a.parquet")
    for _ in range(20):
        if not any(client.run(leftovers).values()):
            break
        time.sleep(0.2)
    assert not any(client.run(leftovers).values())


def test_a_killed_client_leaves_nothing_that_looks_like_output(client, model):
    model.save("model.parquet")
    script = f"""if True:
        import os, signal
        from distributed import Client
        from knnsql.distributed import folder, predict
        folder.OutputFolder.publish = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        predict(Client({client.scheduler.address!r}), "model.parquet", "a.parquet", "out")"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert not Path("out").exists()
    assert duckdb.sql("FROM glob('**/*.parquet') ORDER BY 1").fetchall() == [
        ("a.parquet",),
        ("model.parquet",),
    ]


def test_workers_with_other_versions_are_refused(client, model, monkeypatch):
    monkeypatch.setattr(tasks, "software", lambda: "DuckDB 9.9")
    with pytest.raises(KnnSqlError, match=r"the client has DuckDB 9\.9; install the same versions"):
        distributed.itemsets(client, "a.parquet")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: Path("a.parquet").unlink(), r"cannot see '.*a\.parquet'"),
        (
            lambda: duckdb.sql("COPY (FROM 'a.parquet' LIMIT 3) TO 'a.parquet'"),
            "found 3 rows where .* saw 20",
        ),
        (lambda: os.utime("a.parquet", (0, 0)), r"a\.parquet' changed"),
    ],
    ids=["gone", "shorter", "touched"],
)
def test_a_file_that_is_not_as_the_client_saw_it(client, model, monkeypatch, change, message):
    by_rows = dataset.Dataset.by_rows
    monkeypatch.setattr(dataset.Dataset, "by_rows", lambda *arguments: (change(), by_rows(*arguments))[1])
    with pytest.raises(KnnSqlError, match=message):
        distributed.predict(client, model, "a.parquet", "out")
    assert not Path("out").exists()


def test_an_address_is_not_a_client(client, model):
    with pytest.raises(KnnSqlError, match=r"client is 'tcp://.*distributed\.Client"):
        distributed.predict(client.scheduler.address, model, "a.parquet", "out")


def test_a_missing_extra_gives_the_install_command():
    script = "import sys; sys.modules['distributed'] = None; import knnsql.distributed"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'knnsql: distributed is not installed; run pip install ".[dask]"' in done.stderr
