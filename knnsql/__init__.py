"""Exact k-nearest-neighbours and Apriori inside DuckDB."""

from knnsql.errors import KnnSqlError
from knnsql.facade.database import Database, connect
from knnsql.facade.model import Model
from knnsql.registration import install, register

__all__ = ["Database", "KnnSqlError", "Model", "connect", "install", "register"]
