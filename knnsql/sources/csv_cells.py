"""Find, over every row of a CSV file, the forms that each column's cells take."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from knnsql.quoting import identifier, literal
from knnsql.session import Session

MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat"),
    *("null", "\\n", "none", "missing", "unknown", "?", "-", "--", "."),
)
"""What a missing value may be called among numbers, dates and booleans. Among text, each is a value."""

_HEAD_ROWS = 2048
_TOTALS = ("total", "totals", "total:", "grand total", "total geral")
_SPACES = " \t\r\n\u00a0"
_MAY_BE_UNTIDY = r"^$|^\s|\s$|[\x{a0}\x{300}-\x{36f}\x{653}-\x{655}\x{1100}-\x{11ff}\x{3099}\x{309a}]"
_EXPONENT = r"([eE][-+]?\d+)?"
_TIME = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?"
_AND_TIME = rf"([ T]{_TIME}( ?[AaPp][Mm])?)?"
_REAL = rf"-?(\d+\.?\d*|\.\d+){_EXPONENT}"
_DAY = r"[0-3]?\d"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"

# For cells that start with a digit, a sign or a bracket, in order. "point" and "comma" are decimal marks.
_NUMERIC_FORMS = {
    "point_or_thousands": r"[-+]?[1-9]\d{0,2}\.\d{3}",
    "point": rf"[-+]?((\d+\.\d*|\.\d+){_EXPONENT}|\d+[eE][-+]?\d+|(?i:inf|infinity))",
    "date": r"\d{4}(-\d\d?-|/\d\d?/)\d\d?",
    "code": r"0\d+|\+\d{8,}",  # a leading zero, or a phone number
    "integer": r"[-+]?\d{1,18}",
    "huge_integer": r"[-+]?\d{1,38}",
    "comma_or_thousands": r"[-+]?[1-9]\d{0,2},\d{3}",
    "comma": rf"[-+]?\d*,\d+{_EXPONENT}",
    "timestamp": rf"\d{{4}}(-\d\d?-|/\d\d?/)\d\d?[ T]{_TIME}",
    "zoned_timestamp": rf"\d{{4}}-\d\d-\d\d[ T]{_TIME}(Z| UTC|[-+]\d\d(:?\d\d)?)",
    "spaced": r"[-+]?[1-9]\d{0,2}([' \x{202f}]\d{3})+",
    "point_grouped": r"[-+]?[1-9]\d{0,2}([,' \x{202f}]\d{3})+(\.\d+)?",
    "comma_grouped": r"[-+]?[1-9]\d{0,2}([.' \x{202f}]\d{3})+(,\d+)?",
    "spelled_date": (
        rf"({_DAY}[-/]{_DAY}[-/]\d\d(\d\d)?|{_DAY}\.{_DAY}\.\d{{4}}|[0-3]\d\.[01]\d\.\d\d"
        rf"|\d{{4}}[-./]{_DAY}[-./]{_DAY}|{_DAY}[- ]{_MONTH}[- ]\d\d(\d\d)?){_AND_TIME}"
    ),
    "time": r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?",
    "integer_list": r"\[ *-?\d{1,18}( *, *-?\d{1,18})* *\]",
    "number_list": rf"\[ *{_REAL}( *, *{_REAL})* *\]",
    "word": "#[A-Z/0]+[!?]",  # a spreadsheet's error, such as #DIV/0!
}
# Forms whose pattern matches nothing that would be read in another way.
_SELF_EVIDENT = (
    "date",
    "code",
    "comma",
    "timestamp",
    "zoned_timestamp",
    "spelled_date",
    "number_list",
)
_WORDS = {
    "missing": MISSING,
    "boolean": ("true", "false"),
    "yes": ("yes",),
    "no": ("no",),
    "point": ("inf", "infinity"),
    "total": _TOTALS,
}


@dataclass(frozen=True)
class Tally:
    """How many cells take one form, and the first and last of them in alphabetical order.

    In a long file, cells of a column's usual forms are counted only among the first rows.
    """

    count: int
    least: str
    greatest: str


@dataclass
class Profile:
    """What one column holds.

    Attributes:
        forms: A tally of each form that occurs. Empty cells have none.
        untidy: Whether any cell has spaces around it, a no-break space or a decomposed accent.
        complete: Whether no cell is empty.
    """

    name: str
    forms: dict[str, Tally] = field(default_factory=dict)
    untidy: bool = False
    complete: bool = True

    @property
    def quoted(self) -> str:
        """SQL for the column's cells as they are."""
        return identifier(self.name)

    @property
    def text(self) -> str:
        """SQL for the column's cells, tidied."""
        return tidy(self.quoted) if self.untidy else self.quoted

    def count(self, forms: Sequence[str]) -> int:
        """How many cells take one of ``forms``."""
        return sum(self.forms[form].count for form in forms if form in self.forms)


def tidy(cell: str) -> str:
    """SQL for a cell without what cannot be seen in it."""
    return f"nullif(nfc_normalize(replace(trim({cell}::VARCHAR, {literal(_SPACES)}), chr(160), ' ')), '')"


def profile(session: Session, rows: str, names: Sequence[str]) -> dict[str, Profile]:
    """Profile the columns ``names`` of the query ``rows``."""
    head = f"FROM ({rows}) LIMIT {_HEAD_ROWS}"
    profiles, count = _profile(session, head, names)
    if count < _HEAD_ROWS:
        return profiles
    # Naming a cell's form costs ten times as much as reading it, so only rows with something new are named.
    usual = " AND ".join(f"coalesce({_is_usual(column)}, {not column.complete})" for column in profiles.values())
    return _profile(session, f"FROM ({head}) WHERE {usual} UNION ALL FROM ({rows}) WHERE NOT ({usual})", names)[0]


def _profile(session: Session, rows: str, names: Sequence[str]) -> tuple[dict[str, Profile], int]:
    profiles = [Profile(name) for name in names]
    texts = ", ".join(f"{column.quoted}::VARCHAR" for column in profiles)
    tallies = session.rows(f"""
        WITH cells AS (
            SELECT unnest(range({len(names)})) AS position, unnest([{texts}]) AS raw
            FROM ({rows})
        ), tidied AS (
            SELECT position, raw,
                CASE WHEN regexp_matches(raw, {literal(_MAY_BE_UNTIDY)}) THEN {tidy("raw")} ELSE raw END
                    AS cell
            FROM cells
        )
        SELECT position, {_form("cell")}, count(*), min(cell), max(cell), bool_or(raw IS DISTINCT FROM cell)
        FROM tidied GROUP BY 1, 2""")
    for position, form, count, least, greatest, untidy in tallies:
        profiles[position].untidy |= untidy
        if form is None:
            profiles[position].complete = False
        else:
            profiles[position].forms[form] = Tally(count, least, greatest)
    return {column.name: column for column in profiles}, sum(row[2] for row in tallies) // len(names)


def _is_usual(column: Profile) -> str:
    """A quick test that a cell cannot change how its column is read. NULL for an empty cell."""
    cell, forms = f"{column.text}::VARCHAR", column.forms.keys() - {"missing"}
    if "other" in forms or column.count(["word"]) > _HEAD_ROWS // 10:
        unusual = f"{_MAY_BE_UNTIDY}|(?i)^({'|'.join(_TOTALS)})$"
        test = f"NOT regexp_matches({cell}, {literal(unusual)})"
    elif forms == {"integer"}:
        test = _is_integer(cell)
    elif "point" in forms:
        test = f"try_cast({cell} AS DOUBLE) IS NOT NULL AND {cell} < ':'"
    else:
        patterns = [_NUMERIC_FORMS[form] for form in _SELF_EVIDENT if form in forms]
        patterns += [r"-?(0|[1-9]\d{0,17})"] if "integer" in forms else []
        test = f"regexp_full_match({cell}, {literal('|'.join(patterns))})"
    spelt = [column.forms[form] for form in ("missing", "boolean", "yes", "no") if form in column.forms]
    words = [f"{cell} = {literal(word)} OR " for tally in spelt for word in {tally.least, tally.greatest}]
    return f"CASE WHEN {cell} IS NOT NULL THEN {''.join(words)}({test}) END"


def _is_integer(cell: str) -> str:
    return f"try_cast({cell} AS BIGINT)::VARCHAR IS NOT DISTINCT FROM {cell}"


def _form(cell: str) -> str:
    def matches(pattern: str) -> str:
        return f"regexp_full_match({cell}, {literal(pattern)})"

    words = " ".join(f"WHEN lower({cell}) IN {literal(spelt)} THEN '{form}'" for form, spelt in _WORDS.items())
    numeric = " ".join(f"WHEN {matches(pattern)} THEN '{form}'" for form, pattern in _NUMERIC_FORMS.items())
    known = [word for spelt in _WORDS.values() for word in spelt]
    return f"""CASE
        WHEN {cell} IS NULL THEN NULL
        WHEN {_is_integer(cell)} THEN 'integer'
        WHEN lower({cell}) IN {literal(known)} THEN CASE {words} END
        WHEN {cell} < ':' OR {cell} LIKE '[%' THEN CASE {numeric} ELSE 'other' END
        WHEN NOT regexp_matches({cell}, '\\pN') THEN 'word'
        WHEN {matches(rf"{_MONTH} [0-9][0-9]?,? [0-9]{{4}}{_AND_TIME}")} THEN 'spelled_date'
        ELSE 'other' END"""
