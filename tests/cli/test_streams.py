"""Files, pipes, terminals and signals."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

KNNSQL = [sys.executable, "-m", "knnsql"]
PREDICT = "predict patients.csv new.csv -t disease -k 3"

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs pseudo-terminals and signals")


@contextlib.contextmanager
def in_terminal(command, **streams):
    """Start a command on a pseudo-terminal. Yield it, and a function that reads up to some text."""
    screen, terminal = os.openpty()
    shown = bytearray()

    def read_until(text):
        while text.encode() not in shown:
            shown.extend(os.read(screen, 4096))
        return shown.decode(errors="replace")

    with subprocess.Popen([*KNNSQL, *command.split()], **{"stdout": terminal, "stderr": terminal, **streams}) as job:
        os.close(terminal)
        try:
            yield job, read_until
        finally:
            job.kill()
            os.close(screen)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_output_file_is_replaced_only_by_a_whole_result(run, name):
    Path(name).write_text("old")
    Path("bad.csv").write_text("age,cholesterol\n45,inf\n")
    assert "cholesterol" in run(f"predict patients.csv bad.csv -t disease -o {name}").refusal
    assert Path(name).read_text() == "old"
    assert run(f"{PREDICT} -o {name}").rows == []
    assert duckdb.connect().sql(f"SELECT prediction FROM '{name}'").fetchall() == [("V",)]


@pytest.mark.parametrize(
    "files",
    [
        "patients.csv new.csv -o patients.csv",
        "patients.csv new.csv -o ./new.csv",
        "patients.csv ne?.csv -o new.csv",
    ],
)
def test_an_output_that_is_an_input_is_refused(run, files):
    before = [Path(name).read_text() for name in ("patients.csv", "new.csv")]
    assert "would replace input" in run(f"predict {files} -t disease").refusal
    assert [Path(name).read_text() for name in ("patients.csv", "new.csv")] == before


def test_a_formula_reaches_a_pipe_only_when_asked_for(run):
    Path("new.csv").write_text("age,cholesterol,note\n45,225,=1+1\n")
    assert "\"note\" holds '=1+1'" in run(PREDICT).refusal
    assert run(f"{PREDICT} --formulas keep").rows[0]["note"] == "=1+1"


def test_a_warning_is_one_line_on_stderr(run):
    Path("new.csv").write_text("age,cholesterol\n" + "45,225\n" * 20 + "45,pending\n")
    done = run(PREDICT)
    assert (done.status, len(done.out.splitlines())) == (0, 22)
    [line] = done.err.splitlines()
    assert line.startswith('knnsql: column "cholesterol"')


def test_standard_input_and_an_ascii_locale_and_appending_to_a_file():
    Path("log.csv").write_text("earlier\n")
    with Path("log.csv").open("a") as log:
        subprocess.run(
            [*KNNSQL, *PREDICT.replace("new.csv", "-").split()],
            input="name,age,cholesterol\nJoão,45,225\n".encode(),
            stdout=log,
            env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
            check=True,
        )
    earlier, _, row = Path("log.csv").read_text(encoding="utf-8").splitlines()
    assert (earlier, row[:14]) == ("earlier", "João,45,225,V,")


@pytest.mark.parametrize("command", [PREDICT, "sql"])
def test_a_closed_pipe_ends_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*KNNSQL, *command.split()], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""


def test_a_small_job_imports_neither_numba_nor_pandas():
    program = f"import sys, knnsql.cli; knnsql.cli.main({PREDICT.split()}); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "prediction" in done.stdout
    assert not {"numba", "pandas", "matplotlib"} & set(done.stderr.split())


@posix_only
def test_a_narrow_terminal_gets_a_table_that_shows_the_prediction(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with in_terminal("predict customers.csv new_customers.csv -t churned") as (job, read_until):
        assert "│ prediction │" in read_until("input columns do not fit")
        assert job.wait() == 0


@posix_only
def test_long_work_shows_progress_and_ctrl_c_leaves_the_old_file():
    with duckdb.connect("slow.duckdb") as con:
        con.execute("""
            CREATE VIEW endless AS
            SELECT max(i % 50) AS age, 225 AS cholesterol FROM range(1_000_000_000_000) AS t(i)""")
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    command = "predict patients.csv endless -d slow.duckdb -t disease --threads 1 -o out.csv"
    with in_terminal(command, stdout=subprocess.PIPE) as (job, read_until):
        read_until(" s")
        job.send_signal(signal.SIGINT)
        read_until("knnsql: interrupted")
        assert (job.wait(), job.stdout.read()) == (130, b"")
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("old", before)
