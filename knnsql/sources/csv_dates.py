"""Read the dates in a CSV file however they are spelled, and never guess between day and month."""

from dataclasses import dataclass

from knnsql.errors import KnnSqlError
from knnsql.quoting import literal
from knnsql.session import Session
from knnsql.sources.csv_cells import Profile
from knnsql.sources.csv_types import DATES, Context, Conversion, values_of
from knnsql.sources.readers import remedy

# %y comes before %Y, which would take 24 for the year 24.
_NAMED = [f"%d{gap}%{month}{gap}%{year}" for gap in " -" for month in "bB" for year in "yY"]
_NAMED += [f"%{month} %d{comma} %Y" for month in "bB" for comma in (",", "")]
_DOTTED = ["%d.%m.%y", "%d.%m.%Y"]
_ORDERS = [
    [f"%{first}{gap}%{second}{gap}%{year}" for gap in "/-" for year in "yY"] + _DOTTED + _NAMED
    for first, second in ("dm", "md")
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %I:%M%p"]
_UNUSUAL = ("integer", "code", "other")
_SURELY_DATES = 1000


@dataclass(frozen=True)
class _Reading:
    """One way to read a column: its SQL, and a cell that it cannot read, if any."""

    sql: str
    failure: str | None


def convert(session: Session, rows: str, context: Context) -> dict[str, Conversion]:
    """A conversion for each column of the query ``rows`` that holds dates or timestamps."""
    readings = {}
    for column in context.profiles:
        if cells := values_of(column, [*DATES, *_forms_as_stated(session, column, context)], context):
            readings[column.name] = (column, _readings(session, rows, column, cells, context))
        elif column.name.lower() not in context.labels:
            _refuse_nearly_dates(column, context)
    # A column in which only one order works settles it for the whole file.
    orders = {_working(ways)[0] for _, ways in readings.values() if len(ways) == 2 and len(_working(ways)) == 1}
    return {name: Conversion(_choose(column, ways, orders, context)) for name, (column, ways) in readings.items()}


def _stated(context: Context) -> list[str]:
    return [str(context.read[name]) for name in ("dateformat", "timestampformat") if name in context.read]


def _forms_as_stated(session: Session, column: Profile, context: Context) -> list[str]:
    """Forms that are dates only because the user's format says so, such as 20240131."""
    forms = [form for form in _UNUSUAL if form in column.forms]
    if not forms or not _stated(context):
        return []
    examples = [text for form in forms for text in (column.forms[form].least, column.forms[form].greatest)]
    parsed = _by_format("cell", _stated(context))
    [(failures,)] = session.rows(f"SELECT countif({parsed} IS NULL) FROM unnest({literal(examples)}) t(cell)")
    return [] if failures else forms


def _readings(session: Session, rows: str, column: Profile, cells: str, context: Context) -> list[_Reading]:
    """The column read day first and month first, or just once if the order makes no difference."""
    stated = _stated(context)
    if column.forms.keys().isdisjoint(["spelled_date", *_UNUSUAL]):
        ways = [f"try_cast({cells} AS {_type(column)})"]
    elif stated:
        ways = [f"coalesce({_by_format(cells, stated)}, {_year_first(cells)})"]
    else:
        ways = [f"coalesce({_year_first(cells)}, {_by_format(cells, order)})" for order in _ORDERS]
    parsed = ", ".join(f"{way} AS way{number}" for number, way in enumerate(ways))
    failed = ", ".join(f"min(cell) FILTER (way{number} IS NULL)" for number in range(len(ways)))
    [(differ, timed, *failures)] = session.rows(f"""
        SELECT bool_or(way0 IS DISTINCT FROM way{len(ways) - 1}), bool_or(contains(cell, ':')), {failed}
        FROM (SELECT {cells} AS cell, {parsed} FROM (SELECT DISTINCT {column.quoted} FROM ({rows})))
        WHERE cell IS NOT NULL""")
    readings = [
        _Reading(way if timed else f"{way}::DATE", failure) for way, failure in zip(ways, failures, strict=True)
    ]
    return readings if differ else readings[:1]


def _type(column: Profile) -> str:
    return (
        "TIMESTAMPTZ" if "zoned_timestamp" in column.forms else "TIMESTAMP" if "timestamp" in column.forms else "DATE"
    )


def _year_first(cells: str) -> str:
    dashed = rf"regexp_replace({cells}, '^(\d+)\.(\d+)\.', '\1-\2-')"
    return rf"CASE WHEN regexp_matches({cells}, '^\d{{4}}') THEN try_cast({dashed} AS TIMESTAMP) END"


def _by_format(cells: str, days: list[str]) -> str:
    return f"try_strptime({cells}, {literal([day + time for time in _TIMES for day in days])})"


def _working(ways: list[_Reading]) -> list[int]:
    return [number for number, way in enumerate(ways) if way.failure is None]


def _choose(column: Profile, ways: list[_Reading], orders: set[int], context: Context) -> str:
    working = _working(ways)
    if len(working) == 1:
        return ways[working[0]].sql
    if working and len(orders) == 1:
        return ways[min(orders)].sql
    if working:
        example = column.forms["spelled_date"].greatest
        day_first = "%d/%m/%Y".replace("/", "/" if "/" in example else "-")
        if len(example.split()[0].replace("-", "/").rpartition("/")[2]) == 2:
            day_first = day_first.replace("Y", "y")
        month_first = day_first.translate(str.maketrans("dm", "md"))
        raise KnnSqlError(
            f"{context.about(column)} holds dates such as {example!r}, where day or month may come first;"
            f" say which with {remedy('dateformat', day_first)} or {remedy('dateformat', month_first)}"
        )
    failures = " and ".join(dict.fromkeys(repr(way.failure) for way in ways))
    raise _not_a_date(column, failures, context)


def _refuse_nearly_dates(column: Profile, context: Context) -> None:
    others = [form for form in column.forms if form not in (*DATES, "missing")]
    if others and column.count(DATES) >= min(4 * column.count(others), _SURELY_DATES):
        raise _not_a_date(column, repr(column.forms[others[0]].least), context)


def _not_a_date(column: Profile, shown: str, context: Context) -> KnnSqlError:
    return KnnSqlError(
        f"{context.about(column)} holds dates, but no one format fits them all: see {shown}; mend the file,"
        f" give the format as in {remedy('dateformat', '%d/%m/%Y')}, or keep the column as text with"
        f" {remedy('types', {column.name: 'VARCHAR'})}"
    )
