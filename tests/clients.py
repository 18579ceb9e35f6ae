"""Run SQL through the real DuckDB command-line client, which has no Python."""

import json
import subprocess
import sys
from pathlib import Path

DUCKDB = Path(sys.executable).with_name("duckdb")


def duckdb_cli(database, sql):
    """Return the rows of `sql` as dicts, or raise RuntimeError with the client's message."""
    command = [DUCKDB, "-json", "-bail", "-cmd", "SET autoinstall_known_extensions = false", database]
    done = subprocess.run(command, input=sql, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout or "[]")
