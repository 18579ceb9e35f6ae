"""Turn names and values into SQL text. Nothing a user supplies enters a query any other way."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal

from knnsql.errors import KnnSqlError


def identifier(name: str) -> str:
    """Quote one table or column name."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """Write a Python value as a SQL constant: sequences become lists and mappings become structs."""
    if hasattr(value, "tolist"):  # NumPy and pandas values
        value = value.tolist()
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case str():
            return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in value.split("\0"))
        case os.PathLike():
            return literal(os.fspath(value))
        case numbers.Integral():
            return str(int(value))
        case float() if math.isfinite(value) and len(repr(value)) < 16:
            return repr(value)
        case float() | Decimal():
            # As text, because a bare literal of 17 digits is read as a DECIMAL and rounded twice.
            return f"'{value}'::DOUBLE"
        case datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat()}'"
        case date():
            return f"DATE '{value.isoformat()}'"
        case Mapping() if not value:
            return "MAP {}"
        case Mapping():
            return "{" + ", ".join(f"{literal(str(key))}: {literal(item)}" for key, item in value.items()) + "}"
        case Iterable() if not isinstance(value, bytes):
            return "[" + ", ".join(map(literal, value)) + "]"
    raise KnnSqlError(f"cannot pass {value!r} to SQL; use text, a number, a boolean, a date, a list or a dict")


def call(macro: str, *arguments: object, **options: object) -> str:
    """Write a call to a macro. Options that are None are left to the macro's own defaults."""
    named = [f"{name} := {literal(value)}" for name, value in options.items() if value is not None]
    return f"{macro}({', '.join([*map(literal, arguments), *named])})"
