"""Exact k-nearest-neighbours and Apriori inside DuckDB."""

from knnsql.errors import KnnSqlError
from knnsql.facade.database import Database, connect
from knnsql.facade.model import Model
from knnsql.installation import install
from knnsql.registration import register

__all__ = ["Database", "KnnSqlError", "Model", "connect", "install", "register"]
