"""Exact k-nearest-neighbours and Apriori inside DuckDB."""

from knnsql.errors import KnnSqlError
from knnsql.facade.database import Database, connect
from knnsql.registration import install, register

__all__ = ["Database", "KnnSqlError", "connect", "install", "register"]
