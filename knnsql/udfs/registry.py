"""The list of every UDF."""

from importlib import import_module
from pkgutil import iter_modules

from knnsql import udfs
from knnsql.udfs.definition import Udf


def all_udfs() -> list[Udf]:
    """Collect the ``UDFS`` of each module of this package."""
    modules = [import_module(f"{udfs.__name__}.{found.name}") for found in iter_modules(udfs.__path__)]
    return [udf for module in modules for udf in getattr(module, "UDFS", ())]
