"""Connections for the three ways in."""

import duckdb
import pytest

import knnsql

OFFLINE = {"autoinstall_known_extensions": False}


@pytest.fixture
def db():
    """The facade, on an empty in-memory database."""
    with duckdb.connect(config=OFFLINE) as con:
        yield knnsql.connect(con)


@pytest.fixture
def portable():
    """A connection with the stored macros and no UDF, as a client without Python has it."""
    with duckdb.connect(config=OFFLINE) as con:
        yield knnsql.install(con)


@pytest.fixture(params=["registered", "portable"])
def con(request):
    """A connection for plain SQL: once with Python and once without."""
    return request.getfixturevalue("db").con if request.param == "registered" else request.getfixturevalue("portable")
