"""Read data as the macros would be given it, without the cost of registering them."""

import duckdb
import pytest

from knnsql.session import Session
from knnsql.sources import resolve


@pytest.fixture
def session(tmp_path, monkeypatch):
    """A bare connection, working in an empty folder."""
    monkeypatch.chdir(tmp_path)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as con:
        yield Session(con)


@pytest.fixture
def load(session):
    """Data and reader options -> the relation that a macro sees."""
    return lambda data, **read: session.call("query_table", resolve(session, data, read))


@pytest.fixture
def load_text(load, tmp_path):
    """The text of a CSV file and reader options -> the relation that a macro sees."""

    def load_text(text, **read):
        (tmp_path / "data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load("data.csv", **read)

    return load_text
