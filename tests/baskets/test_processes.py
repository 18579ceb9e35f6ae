"""Mining as a whole process sees it: the command line, a client without Python, imports and Ctrl-C."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from clients import duckdb_cli

import knnsql
from knnsql.cli import main

ORDERS = str(Path(__file__).parents[2] / "examples" / "orders.csv")
LINES = ["--basket", "order_id", "--item", "product"]


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_commands_give_what_the_facade_gives(db, tmp_path):
    output = str(tmp_path / "out.parquet")
    assert main(["itemsets", ORDERS, *LINES, "--kind", "closed", "--min-count", "30", "-o", output]) == 0
    expected = db.itemsets(ORDERS, "order_id", "product", kind="closed", min_count=30)
    assert db.con.read_parquet(output).fetchall() == expected.fetchall() != []
    assert main(["rules", ORDERS, *LINES, "--consequent-in", "milk,eggs", "--no-redundant", "-o", output]) == 0
    expected = db.rules(ORDERS, "order_id", "product", consequent_in=["milk", "eggs"], redundant=False)
    assert db.con.read_parquet(output).fetchall() == expected.fetchall() != []


def test_commands_explain_themselves(capsys):
    assert main(["itemsets", ORDERS, *LINES, "--min-support", "0.9"]) == 0
    printed = capsys.readouterr()
    assert printed.out.split() == ["itemset,count,support"]
    assert "the commonest item, 'milk', is in" in printed.err
    assert main(["rules", ORDERS, *LINES, "--min-support", "5"]) == 1
    assert capsys.readouterr().err.startswith("knnsql: min_support is '5")


def test_a_client_without_python_gets_the_same_rules(db, tmp_path):
    file = tmp_path / "shop.duckdb"
    with duckdb.connect(file) as con:
        knnsql.install(con)
    rules = f"apriori_rules('{ORDERS}', basket := 'order_id', item := 'product')"
    query = f"SELECT antecedent::VARCHAR, count, lift FROM {rules}"
    assert [tuple(row.values()) for row in duckdb_cli(file, query)] == db.sql(query).fetchall() != []


def test_a_small_job_does_not_import_numba():
    assert python(f"""
import sys, knnsql
from knnsql.kernels.mining import running
running.INTERPRETER_SECONDS = float('inf')  # so that a busy machine cannot change the outcome
rules = knnsql.connect().rules({ORDERS!r}, 'order_id', 'product').fetchall()
print(len(rules) > 0, 'numba' in sys.modules, 'pandas' in sys.modules)
""") == ["True", "False", "False"]


def test_a_small_table_with_a_long_search_moves_to_numba():
    assert python("""
import sys, knnsql
from knnsql.kernels.mining import running
running.INTERPRETER_SECONDS = 0
db = knnsql.connect()
db.con.execute('CREATE TABLE t AS SELECT a, b FROM range(18) t(a), range(18) u(b) WHERE a <> b')
print(len(db.itemsets('t', 'a', 'b', min_count=1)), 'numba' in sys.modules)
""") == [str(2**18 - 2), "True"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("call", ["mine()", "ThreadPoolExecutor().submit(mine).result()"])
def test_ctrl_c_stops_the_search_on_any_thread(call):
    """The second call puts the UDF off the main thread, as DuckDB does at will."""
    assert python(f"""
import os, signal, time, knnsql
from concurrent.futures import ThreadPoolExecutor
from knnsql.kernels.mining import compiled

search, outcome = compiled.search, []
def interrupted_search(*arguments):
    os.kill(os.getpid(), signal.SIGINT)
    while not arguments[-1][0]:
        time.sleep(0.01)
    outcome.append(search(*arguments)[1])
compiled.search = interrupted_search

db = knnsql.connect()
db.con.execute('SET threads = 1; CREATE TABLE t AS SELECT [1, 2, 3] AS items')
def mine():
    db.con.sql("FROM apriori_itemsets('t', item := 'items')").fetchall()
try:
    {call}
except BaseException as error:
    while not outcome:
        time.sleep(0.01)
    print('KeyboardInterrupt' in repr(error), outcome[0], db.sql('SELECT 42').fetchall()[0][0])
""") == ["True", "1", "42"]
