"""The three searches that must agree."""

import pytest

from knnsql.udfs.nearest import memo, small, training


@pytest.fixture
def compiled(db, monkeypatch):
    """A facade whose searches all run in the kernels, however small."""
    monkeypatch.setattr(small, "holds", lambda space: False)
    yield db
    memo.forget()


@pytest.fixture(params=["compiled", "small", "portable"])
def engine(request, monkeypatch):
    """A connection on each path: the kernels, the SQL search behind the UDF, and SQL with no Python."""
    if request.param == "portable":
        return request.getfixturevalue("portable")
    if request.param == "compiled":
        return request.getfixturevalue("compiled").con
    monkeypatch.setattr(training, "kernels_are_imported", lambda: False)
    return request.getfixturevalue("db").con
