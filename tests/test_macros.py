"""Rules that hold for the whole macro library."""

import re
from collections import Counter

from knnsql import macros

CODE = re.sub(r"--.*|'(?:[^']|'')*'", "", macros.session_script())


def test_no_macro_is_defined_twice():
    names = Counter(re.findall(r"^CREATE OR REPLACE MACRO (\w+)", macros.portable_script(), re.MULTILINE))
    assert "knn_fit" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_every_sort_gives_its_direction():
    """The user may have set default_order."""
    flat = CODE
    keys = []
    while innermost := re.findall(r"\([^()]*\)", flat):
        keys += [
            key for group in innermost for key in re.findall(r"ORDER BY (.*?)(?:LIMIT|ROWS|RANGE|\))", group, re.S)
        ]
        flat = re.sub(r"\([^()]*\)", "", flat)
    keys += re.findall(r"ORDER BY (.*?)(?:LIMIT|;)", flat, re.S)
    assert len(keys) > 50
    assert [key for listed in keys for key in listed.split(",") if not re.search(r"\b(ASC|DESC)\b", key)] == []
