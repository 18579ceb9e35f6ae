"""One real cluster of two worker processes, on loopback, for all of these tests."""

import contextlib
import logging
import os
import signal

import pytest
from distributed import Client, LocalCluster, WorkerPlugin


@pytest.fixture(scope="package")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            memory_limit="2GB",
            host="127.0.0.1",
            dashboard_address=None,
            # Even without a dashboard the scheduler serves its health over HTTP, on port 8787 unless told.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("workers")),
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def folder(client, tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which is not the workers' current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


class Crash(WorkerPlugin):
    """Kills the first worker that finishes a certain step, before it can tell the scheduler."""

    name = "crash"

    def __init__(self, step, note):
        self.step, self.note = step, note

    def transition(self, key, start, finish, **_):
        if (start, finish) == ("executing", "memory") and key.startswith(self.step):
            with contextlib.suppress(FileExistsError):
                self.note.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def crash_after(client, tmp_path_factory):
    """Arms a Crash. The test fails unless a worker did die."""
    note = tmp_path_factory.mktemp("crash") / "died"
    before = set(client.run(os.getpid).values())
    yield lambda step: client.register_plugin(Crash(step, note))
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin(Crash.name)
    assert len(before - set(client.run(os.getpid).values())) == 1
