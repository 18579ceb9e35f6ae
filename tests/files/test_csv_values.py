"""A column's type comes from all of its cells, and what is ambiguous is never guessed."""

from datetime import date, datetime, time

import pytest

from knnsql import KnnSqlError

JANUARY_31, FEBRUARY_1 = date(2024, 1, 31), date(2024, 2, 1)


@pytest.fixture
def column(load_text):
    """Cells and reader options -> the values that they are read as."""

    def column(cells, delimiter=",", **read):
        lines = [f'{row}{delimiter}"{cell}"\n' for row, cell in enumerate(cells)]
        return [value for _, value in load_text(f"n{delimiter}x\n" + "".join(lines), **read).fetchall()]

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "N/A", "?", "", "null", "-", "+2"], [1, None, None, None, None, None, None, 2]),
        (["BR", "NA", "?"], ["BR", "NA", "?"]),
        (["007", "123"], ["007", "123"]),
        (["+5511555501000", "11555501000"], ["+5511555501000", "11555501000"]),
        (["45-67-89", "[1.2.3]"], ["45-67-89", "[1.2.3]"]),
        (["0", "0.5", "1e3", ".5", "-inf"], [0.0, 0.5, 1000.0, 0.5, float("-inf")]),
        (["1.0", "2.0"], [1.0, 2.0]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,234.5"], [1234.0, 1234.5]),
        (["1,234", "1,234,567"], [1234.0, 1234567.0]),
        (["1.234", "1.234,5"], [1234.0, 1234.5]),
        (["1 234,5", "1\u00a0234", "1.234"], [1234.5, 1234.0, 1234.0]),
        (["9223372036854775807", "-9223372036854775808"], [2**63 - 1, -(2**63)]),
        (["9223372036854775809", "1"], [2**63 + 1, 1]),
        (["0x1F", "1_000"], ["0x1F", "1_000"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["yes", "no"], ["yes", "no"]),
        (["yes", "YES", "No"], ["yes", "yes", "no"]),
        (["T", "F"], ["T", "F"]),
        (["1", "2", "many"], ["1", "2", "many"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["9:30", "10:15:20"], [time(9, 30), time(10, 15, 20)]),
        (["[1, 2]", "[0.5, -1e-3]"], [[1.0, 2.0], [0.5, -0.001]]),
        (["2024-01-31", "2024-02-01 10:30:00"], [datetime(2024, 1, 31), datetime(2024, 2, 1, 10, 30)]),
        (["31/01/2024 10:30", "1/2/2024 9:05"], [datetime(2024, 1, 31, 10, 30), datetime(2024, 2, 1, 9, 5)]),
        (["1/31/2024 1:30 PM"], [datetime(2024, 1, 31, 13, 30)]),
        (["01/01/2024", "02/02/2024", "?"], [date(2024, 1, 1), date(2024, 2, 2), None]),
    ],
)
def test_cells_are_read_as_what_they_are(column, cells, values):
    read = column(cells)
    assert [(value, type(value)) for value in read] == [(value, type(value)) for value in values]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024/01/31", "2024/2/1"],
        ["2024.01.31", "2024.02.01"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/2024", "2/1/2024"],
        ["31-01-24", "01-02-24"],
        ["31.01.2024", "01.02.2024"],
        ["31 Jan 2024", "1 February 2024"],
        ["31-Jan-24", "01-Feb-24"],
        ["Jan 31, 2024", "February 1, 2024"],
        ["31/01/2024", "2024-02-01"],
    ],
)
def test_dates_in_other_spellings(column, cells):
    assert column(cells) == [JANUARY_31, FEBRUARY_1]


def test_a_time_zone_is_kept(load_text):
    assert load_text("t\n1970-01-01T01:00:00+01:00\n").select("epoch(t)").fetchall() == [(0.0,)]


@pytest.mark.parametrize(
    ("cells", "delimiter", "shown", "read", "values"),
    [
        (["1,234", "950"], ",", "1,234", {"decimal_separator": "."}, [1234, 950]),
        (["1,234", "950"], ";", "1,234", {"decimal_separator": ","}, [1.234, 950]),
        (["1.234", "950"], ";", "1.234", {"decimal_separator": ","}, [1234, 950]),
        (["01/02/2024"], ",", "01/02/2024", {"dateformat": "%d/%m/%Y"}, [FEBRUARY_1]),
        (["02-01-24"], ",", "02-01-24", {"dateformat": "%m-%d-%y"}, [FEBRUARY_1]),
    ],
)
def test_an_ambiguous_form_is_refused_and_its_remedy_works(column, cells, delimiter, shown, read, values):
    with pytest.raises(KnnSqlError, match=f"column \"x\".*'{shown}'") as refusal:
        column(cells, delimiter)
    assert repr(read) in str(refusal.value)
    assert column(cells, delimiter, **read) == values


def test_thousands_and_unusual_date_formats_can_be_stated(column):
    assert column(["1,234"], thousands=",") == [1234]
    assert column(["1,234"], thousands=",", types={"x": "DOUBLE"}) == [1234]
    assert column(["1,234"], decimal_separator=",") == [1.234]
    assert column(["20240131", "20240201"], dateformat="%Y%m%d") == [JANUARY_31, FEBRUARY_1]
    assert column(["31 de 01 de 2024"], dateformat="%d de %m de %Y") == [JANUARY_31]
    assert column(["7", "8"], dateformat="%Y%m%d") == [7, 8]


def test_another_column_settles_the_decimal_mark_and_the_order_of_day_and_month(load_text):
    table = load_text("a;b;c;d\n0,5;1,234;31/01/2024;01/02/2024\n")
    assert table.fetchall() == [(0.5, 1.234, JANUARY_31, FEBRUARY_1)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2,5"], "'1.5' and '2,5', with two decimal marks"),
        (["31/01/2024", "01/31/2024"], "no one format fits"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30'"),
        (["2024-01-31"] * 9 + ["Q1 2024"], "'Q1 2024'"),
    ],
)
def test_cells_that_contradict_each_other_are_refused(column, cells, message):
    with pytest.raises(KnnSqlError, match=message):
        column(cells)


def test_a_stray_word_far_down_is_missing_and_reported(column):
    with pytest.warns(UserWarning, match="column \"x\".*'pending'"):
        assert column(["1.5"] * 30_000 + ["pending", "2"])[-3:] == [1.5, None, 2.0]


@pytest.mark.parametrize("odd", [["12 kg"], ["POST"] * 3], ids=["holds a number", "may be a label"])
def test_other_cells_among_numbers_are_never_dropped(column, odd):
    assert column(["15"] * 3000 + odd)[-2:] == ["15", *odd][-2:]


@pytest.mark.parametrize(
    ("usual", "last", "value"),
    [
        ("1", "1.5", 1.5),
        ("1", "007", "007"),
        ("1", "NA", None),
        ("1", " 2 ", 2),
        ("1.5", "1,234.5", 1234.5),
        ("1,5", "1.234,5", 1234.5),
        ("", "1.5", 1.5),
        ("NA", "3", 3),
        ("NA", "BR", "BR"),
        ("red", " blue ", "blue"),
        ("true", "maybe", "maybe"),
        ("2024-01-31", "2024-02-01 10:30:00", datetime(2024, 2, 1, 10, 30)),
        ("01/02/2024", "31/01/2024", JANUARY_31),
    ],
)
def test_the_last_row_of_a_long_file_counts_like_the_first(column, usual, last, value):
    assert column([usual] * 3000 + [last])[-1] == value


def test_an_empty_row_far_down_is_no_row(load_text):
    assert len(load_text("a,b\n" + "1,x\n" * 3000 + ",\n \n2,y\n")) == 3001
