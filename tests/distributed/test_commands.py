"""--scheduler gives what the same command gives without it."""

import shlex
import socket
from pathlib import Path

import duckdb
import pytest

from knnsql.cli import cluster, main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(client, capsys):
    """The words after `knnsql`, in which CLUSTER is the option -> status, stdout and stderr."""
    for name in ("customers", "new_customers", "orders"):
        duckdb.read_csv(str(EXAMPLES / f"{name}.csv")).write_parquet(f"{name}.parquet")
    option = f"--scheduler {client.scheduler.address}"
    return lambda words: (main(shlex.split(words.replace("CLUSTER", option))), *capsys.readouterr())


def test_predict(run):
    command = "predict customers.parquet new_customers.parquet --target churned -k 7 --prefix knn_"
    assert run(f"{command} -o alone.parquet") == run(f"{command} -o out CLUSTER") == (0, "", "")
    assert duckdb.sql("FROM 'out/*.parquet'").fetchall() == duckdb.sql("FROM 'alone.parquet'").fetchall()
    assert "'out' exists" in run(f"{command} -o out CLUSTER")[2]
    assert run(f"{command} -o out --overwrite CLUSTER") == (0, "", "")
    assert "holds the input" in run("predict out new_customers.parquet -t plan -o out --overwrite CLUSTER")[2]


@pytest.mark.parametrize("command", ["itemsets --kind closed", "rules --min-confidence 0.3 --no-redundant"])
def test_mining(run, command):
    command += " orders.parquet --basket order_id --item product --min-support 0.03"
    alone = run(command)
    assert run(f"{command} CLUSTER") == alone
    assert len(alone[1].splitlines()) > 3


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict customers.parquet new_customers.parquet -t churned CLUSTER", "needs NEW, and -o"),
        ("predict customers.parquet -t churned -o out CLUSTER", "needs NEW, and -o"),
        ("predict customers.parquet -t churned --overwrite", "goes with --scheduler"),
        ("rules orders.parquet -o orders.parquet CLUSTER", "would replace input"),
        ("rules - CLUSTER", "a cluster reads Parquet"),
        ("rules orders.parquet --scheduler ''", "--scheduler is empty"),
    ],
)
def test_refusals(run, command, message):
    status, out, err = run(command)
    assert (status != 0, out, err.count("\n")) == (True, "", 1)
    assert message in err


def test_a_scheduler_that_does_not_answer(run, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, _, err = run(f"rules orders.parquet --scheduler tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert (status, err.count("\n")) == (1, 1)
    assert "cannot reach the scheduler" in err
