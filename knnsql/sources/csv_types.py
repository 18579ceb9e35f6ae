"""Decide from a column's profile what it holds, and write the SQL that converts its text."""

import warnings
from collections.abc import Sequence, Set
from dataclasses import dataclass

from knnsql.errors import PREFIX, KnnSqlError
from knnsql.quoting import identifier, literal
from knnsql.sources.csv_cells import MISSING, Profile
from knnsql.sources.readers import ReadOptions, remedy

INTEGERS = ("integer", "code", "huge_integer", "spaced")
_POINTS = ("point", "point_grouped")
_COMMAS = ("comma", "comma_grouped")
NUMBERS = (*INTEGERS, *_POINTS, *_COMMAS, "point_or_thousands", "comma_or_thousands")
DATES = ("date", "timestamp", "zoned_timestamp", "spelled_date")

_GROUP_MARKS = "' \u202f"

# Two different words at most, each far rarer than the values: anything commoner may be a label.
_MOST_STRAYS = 2
_VALUES_PER_STRAY = 10


@dataclass(frozen=True)
class Conversion:
    """SQL for a column's values: ``cells``, cast to ``type`` if there is one."""

    cells: str
    type: str | None = None

    @property
    def sql(self) -> str:
        return f"CAST({self.cells} AS {self.type})" if self.type else self.cells


@dataclass(frozen=True)
class Context:
    """What a column's reading may depend on, beyond its own cells."""

    file: str
    delimiter: str
    first_row: Sequence[str]
    profiles: Sequence[Profile]
    read: ReadOptions
    labels: Set[str]

    def about(self, column: Profile) -> str:
        """The start of a message."""
        return f"column {identifier(column.name)} of {self.file!r}"


def values_of(column: Profile, forms: Sequence[str], context: Context) -> str | None:
    """SQL for the column's cells if all take one of ``forms``, but for missing marks and a stray word."""
    values = column.count(forms)
    if not values or set(column.forms) - {*forms, "missing", "word"}:
        return None
    if column.name.lower() in context.labels and column.count(["missing", "word"]):
        return None
    strays: list[str] = []
    if words := column.forms.get("word"):
        strays = sorted({words.least, words.greatest})
        common = words.count > _MOST_STRAYS or words.count * _VALUES_PER_STRAY > values
        units = set(strays) & set(context.first_row) and not any(c[:1].isdigit() for c in context.first_row)
        if common or units:
            return None
        warnings.warn(
            f"{PREFIX}{context.about(column)} holds {' and '.join(map(repr, strays))} where a number or date"
            f" belongs, read as missing; to keep it as text use {remedy('types', {column.name: 'VARCHAR'})}",
            stacklevel=2,
        )
    absent = [f"lower({column.text}) IN {literal(MISSING)}"] if "missing" in column.forms else []
    absent += [f"{column.text} = {literal(word)}" for word in strays]
    return f"CASE WHEN NOT ({' OR '.join(absent)}) THEN {column.text} END" if absent else column.text


def number(column: Profile, context: Context) -> Conversion | None:
    """The column as numbers, or None if it holds something else."""
    whole = column.count(INTEGERS) == column.count(NUMBERS)
    if whole and "code" in column.forms:
        return None
    cells = values_of(column, NUMBERS, context)
    if cells is None:
        return None
    decimal = "." if whole else _decimal_mark(column, context)
    group, doubtful = (",", "comma_or_thousands") if decimal == "." else (".", "point_or_thousands")
    if column.count(["spaced", "point_grouped", "comma_grouped", doubtful]):
        cells = f"translate({cells}, {literal(group + _GROUP_MARKS)}, '')"
    if decimal == ",":
        cells = f"replace({cells}, ',', '.')"
    kind = "DOUBLE" if not whole else "HUGEINT" if "huge_integer" in column.forms else "BIGINT"
    return Conversion(cells, kind)


def other(column: Profile, context: Context) -> Conversion:
    """A column that holds neither numbers nor dates."""
    for forms, kind in (
        (["boolean"], "BOOLEAN"),
        (["time"], "TIME"),
        (["integer_list"], "BIGINT[]"),
        (["integer_list", "number_list"], "DOUBLE[]"),
    ):
        if "word" not in column.forms and (cells := values_of(column, forms, context)):
            return Conversion(cells, kind)
    # Yes and no stay the user's words, in one spelling.
    if set(column.forms) <= {"yes", "no"} and any(t.least != t.greatest for t in column.forms.values()):
        return Conversion(f"lower({column.text})")
    return Conversion(column.text)


def _decimal_mark(column: Profile, context: Context) -> str:
    stated = context.read.get("decimal_separator") or {",": ".", ".": ","}.get(str(context.read.get("thousands")))
    shown = _marks(column)
    if stated and shown <= {stated}:
        return str(stated)
    if stated or len(shown) > 1:
        examples = [repr(column.forms[form].least) for form in (*_POINTS, *_COMMAS) if form in column.forms]
        raise KnnSqlError(
            f"{context.about(column)} holds {' and '.join(examples)}"
            + (f", but the decimal mark was given as {stated!r}" if stated else ", with two decimal marks")
            + f"; use one mark, or keep it as text with {remedy('types', {column.name: 'VARCHAR'})}"
        )
    if shown:
        return shown.pop()
    elsewhere = {mark for each in context.profiles if _is_numeric(each) for mark in _marks(each)}
    if "comma_or_thousands" in column.forms:
        if elsewhere == {","} and "point_or_thousands" not in column.forms:
            return ","
    elif elsewhere == {"."} or ("," not in elsewhere and context.delimiter != ";"):
        return "."
    doubtful = column.forms.get("comma_or_thousands") or column.forms["point_or_thousands"]
    raise KnnSqlError(
        f"{context.about(column)} holds {doubtful.least!r}, which may be a fraction or thousands;"
        f" give the decimal mark with {remedy('decimal_separator', ',')}"
        f" or {remedy('decimal_separator', '.')}"
    )


def _marks(column: Profile) -> set[str]:
    return {mark for mark, forms in ((".", _POINTS), (",", _COMMAS)) if column.count(forms)}


def _is_numeric(column: Profile) -> bool:
    return "other" not in column.forms
