"""Read the macro library in ``sql/`` as a script."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries sql/ inside the package; a checkout keeps it beside the package.
_SQL = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


def _join(paths: list[Path]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


@cache
def portable_script() -> str:
    """The statements that store every macro in a database, for clients without Python."""
    return _join(sorted(_SQL.glob("*.sql")))


def script_for(macro: str) -> str:
    """The statements that store one macro and those that it calls."""
    _, *parts = re.split(r"^(CREATE OR REPLACE MACRO )(\w+)", portable_script(), flags=re.MULTILINE)
    needed, kept = {macro}, []
    # A macro comes after its callees, so one pass from the end finds them all.
    for create, name, rest in reversed(list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))):
        if name in needed:
            needed.update(re.findall(r"\b(_knn_\w+)\(", rest))
            kept.append(create + name + rest)
    return "".join(reversed(kept))


@cache
def session_script() -> str:
    """The same macros as temporary ones, with each file of ``sql/compiled/`` following its namesake."""
    paths = sorted([*_SQL.glob("*.sql"), *_SQL.glob("compiled/*.sql")], key=lambda p: (p.name, len(p.parts)))
    return re.sub(r"^CREATE OR REPLACE MACRO", "CREATE OR REPLACE TEMP MACRO", _join(paths), flags=re.MULTILINE)
