"""Read the macro library in ``sql/`` as a script."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries sql/ inside the package; a checkout keeps it beside the package.
_SQL = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"
_SEARCH_FILES = ("00_checks", "02_switches", "05_types", "10_distance", "20_model", "31_space", "32_distances", "32_nearest")


def _join(paths: list[Path]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


@cache
def portable_script() -> str:
    """The statements that store every macro in a database, for clients without Python."""
    return _join(sorted(_SQL.glob("*.sql")))


def search_script() -> str:
    """The plain SQL search, and no more than it needs."""
    return _join([_SQL / f"{name}.sql" for name in _SEARCH_FILES])


@cache
def session_script() -> str:
    """The same macros as temporary ones, with each file of ``sql/compiled/`` following its namesake."""
    paths = sorted([*_SQL.glob("*.sql"), *_SQL.glob("compiled/*.sql")], key=lambda p: (p.name, len(p.parts)))
    return re.sub(r"^CREATE OR REPLACE MACRO", "CREATE OR REPLACE TEMP MACRO", _join(paths), flags=re.MULTILINE)
