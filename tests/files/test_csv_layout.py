"""However a file is laid out, it gives the clean file's table or a refusal that names the cause."""

import csv
import gzip
import io
import itertools
import random
from datetime import date
from pathlib import Path

import pytest

from knnsql import KnnSqlError

CLEAN = "id,city,fee,joined\n1,Porto,1.5,2024-01-31\n2,São Luís,,2024-02-01\n3,NA,20.25,2024-03-02\n"
NAMES = ["id", "city", "fee", "joined"]
ROWS = [
    (1, "Porto", 1.5, date(2024, 1, 31)),
    (2, "São Luís", None, date(2024, 2, 1)),
    (3, "NA", 20.25, date(2024, 3, 2)),
]
BRAZILIAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "semicolons and decimal commas": BRAZILIAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "title": "Customers, first quarter\n" + CLEAN,
    "title and blank lines": "\nCustomers\n\n\nExported today\n\n" + CLEAN,
    "title and blank lines with CRLF": ("Customers\n\n" + CLEAN).replace("\n", "\r\n"),
    "blank lines on top": "\n\n" + CLEAN,
    "padded title": "Clientes;;;\n;;;\n" + BRAZILIAN,
    "Excel's sep line": "sep=;\n" + BRAZILIAN,
    "empty rows": CLEAN.replace("\n2", "\n\n,,,\n   \n,,\n2") + ",,,\n\n",
    "spaces around names": CLEAN.replace("id,city,fee", " id ,city\u00a0, fee"),
    "space after each comma": CLEAN.replace(",", ", "),
    "delimiter ends each line": CLEAN.replace("\n", ",\n"),
    "delimiter ends the header": CLEAN.replace("\n", ",\n", 1),
    "decomposed accents": CLEAN.replace("ã", "a\u0303"),
    "no-break space": CLEAN.replace("o L", "o\u00a0L"),
    "everything quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_messy_file_gives_the_clean_table(load_text, form):
    table = load_text(SAME_TABLE[form])
    assert (table.columns, table.fetchall()) == (NAMES, ROWS)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"], [(1.5, 2.5), (3.5, 4.5)]),
        ("size, m2;fee, R$\n1,5;2,5\n", ["size, m2", "fee, R$"], [(1.5, 2.5)]),
        ("a,tags\n1,x;y\n2,y;z\n", ["a", "tags"], [(1, "x;y"), (2, "y;z")]),
        ("a,b\n#1,2\nx,4\ny,6\n", ["a", "b"], [("#1", 2), ("x", 4), ("y", 6)]),
        ("a,b\n'x',1\n'y',2\n", ["a", "b"], [("'x'", 1), ("'y'", 2)]),
        ("name\nfoo bar\nx|y\nz\n", ["name"], [("foo bar",), ("x|y",), ("z",)]),
        ('a,b\n"x\ny",1\n"say ""hi"", ok",2\n', ["a", "b"], [("x\ny", 1), ('say "hi", ok', 2)]),
        (",a\n0,x\n1,y\n", ["column0", "a"], [(0, "x"), (1, "y")]),
        ("country,2023,2024\nPT,1,2\n", ["country", "2023", "2024"], [("PT", 1, 2)]),
        ("a\n1\n\n2\n", ["a"], [(1,), (None,), (2,)]),
        ('"a\nx",b\r\n1,2\r\n', ["a\nx", "b"], [(1, 2)]),
        ('"a\nx",b\n1,2\n', ["a\nx", "b"], [(1, 2)]),
        ("a,b\n", ["a", "b"], []),
        ("Title\na,b", ["a", "b"], []),
        ("Title,,\n,,\na,b,c\n", ["a", "b", "c"], []),
    ],
)
def test_no_row_is_lost_or_split_wrongly(load_text, text, names, rows):
    table = load_text(text)
    assert (table.columns, table.fetchall()) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4,5\n6,7,8\n", "line 3 .*'3,4,5', has more cells"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,9,9\n", "line 3 .*'3,4,5', has more cells"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 .*'4,5', has too few cells.*null_padding"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2 .*quote that is not closed"),
        ("a\n1,5\n2,5\n", "data.csv"),
        ("a,b\n1,é\n".encode("latin-1"), "not UTF-8.*encoding"),
        (("a,b\n" + "1,e\n" * 5000 + "2,é\n").encode("latin-1"), "not UTF-8.*encoding"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8.*encoding"),
        ("a,b\r\n1,2\n3,4\r\n", "line ends.*strict_mode"),
        ("a,b\r\n1,2\n3,4\n", "line ends.*strict_mode"),
        ("a,b\n1,2\r\n3,4\r\n", "line ends.*strict_mode"),
        ("a,b,,,\nx,y,z,w,v\nq,r,s,t,u\n", r"header .* may be \['a', 'b'.*skip"),
        ("Report,2025\na,b,c\n1,2,3\n", "line 2 .*skip"),
        ("", "is empty"),
        ("a,A\n1,2\n", '2 columns named "a"'),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "number '5.1'.*header=false"),
        ("shop,sales\nnorth,1\nsouth,2\nTotal,3\n", "\"shop\".*'Total'.*row of totals"),
    ],
)
def test_a_broken_file_is_refused_in_one_line(load_text, text, message):
    with pytest.raises(KnnSqlError, match=message) as refusal:
        load_text(text)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "read", "rows"),
    [
        ("a,b,c\n1,2,3\n4,5\n", {"null_padding": True}, [(1, 2, 3), (4, 5, None)]),
        ("a,b\n1,2\n3,4,5\n", {"ignore_errors": "true"}, [(1, 2)]),
        ("a,b\n1,é\n".encode("latin-1"), {"encoding": "latin-1"}, [(1, "é")]),
        ("a\tb\n1\té\n".encode("utf-16"), {"encoding": "utf-16"}, [(1, "é")]),
        ("a,b\r\n1,2\n3,4\r\n", {"strict_mode": False}, [(1, 2), (3, 4)]),
        ("5.1,x\n4.9,y\n", {"header": False}, [(5.1, "x"), (4.9, "y")]),
        ("a:b\n1:2\n", {"sep": ":"}, [(1, 2)]),
        ("x,y\na,b\n1,2\n", {"skip": "1"}, [(1, 2)]),
        ("x\ny\n1,2\n3,4\n", {"skip": 2, "header": False, "names": ["a", "b"]}, [(1, 2), (3, 4)]),
        ("a,b\n# note\n1,2\n", {"comment": "#"}, [(1, 2)]),
        ("a,b\n'x,y',2\n", {"quote": "'"}, [("x,y", 2)]),
        ('a,b\n"x,2\n', {"quote": ""}, [('"x', 2)]),
        ("a,b\n-99,\n1,2\n3,-99\n", {"nullstr": "-99"}, [(1, 2), (3, None)]),
        ("a,b\n1,2\n", {"types": {"A": "VARCHAR"}}, [("1", 2)]),
        ("a,b\n1,2\n", {"all_varchar": True}, [("1", "2")]),
        ("a,b\nx,1\nTotal,1\n", {"types": {"a": "VARCHAR"}}, [("x", 1), ("Total", 1)]),
        ("a,b\n1,2\n", {"filename": True}, [(1, 2, "data.csv")]),
    ],
)
def test_reader_options_pass_through(load_text, text, read, rows):
    assert load_text(text, **read).fetchall() == rows


@pytest.mark.parametrize(
    ("read", "named"),
    [
        ({"delimeter": ";"}, "delimeter"),
        ({"a := 1); DROP TABLE t; --": 1}, "(?i)drop table"),
        ({"types": {"fees": "DOUBLE"}}, "fees"),
        ({"skip": "two"}, "two"),
    ],
)
def test_a_wrong_reader_option_is_named(load_text, read, named):
    with pytest.raises(KnnSqlError, match=named):
        load_text(CLEAN, **read)


def test_a_compressed_file_and_any_extension(load):
    Path("data.csv.gz").write_bytes(gzip.compress(BRAZILIAN.encode()))
    Path("data.TXT").write_bytes(BRAZILIAN.encode())
    assert load("data.csv.gz").fetchall() == load("data.TXT").fetchall() == ROWS


def test_files_of_a_glob_may_differ_in_layout_and_column_order(load):
    Path("1.csv").write_text("a,b\n1,x\n")
    Path("2.csv").write_text("Title;\nB;A\ny;2.5\n")
    Path("3.csv").write_text("\na,b\n3,z\n")
    assert load("*.csv").fetchall() == [(1.0, "x"), (2.5, "y"), (3.0, "z")]
    Path("4.csv").write_text("a\n4\n")
    with pytest.raises(KnnSqlError, match=r"4\.csv' has no column \"b\""):
        load("*.csv")
    assert load("*.csv", union_by_name=True).fetchall()[-1] == (4.0, None)


@pytest.mark.parametrize("ends", ["".join(ends) for ends in itertools.product("wu", repeat=4)])
def test_mixed_line_ends_never_lose_a_row_in_silence(load_text, ends):
    lines = zip(["a,b", "1,x", "2,y", "3,z"], ends, strict=True)
    text = "".join(line + {"w": "\r\n", "u": "\n"}[end] for line, end in lines)
    try:
        rows = load_text(text).fetchall()
    except KnnSqlError as refusal:
        assert "strict_mode" in str(refusal)
        rows = load_text(text, strict_mode=False).fetchall()
    assert rows == [(1, "x"), (2, "y"), (3, "z")]


def test_two_thousand_columns(load_text):
    table = load_text(",".join(f"c{i}" for i in range(2000)) + "\n" + ",".join(map(str, range(2000))) + "\n")
    assert table.fetchall() == [tuple(range(2000))]


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_survive_any_dialect(load_text, seed):
    rng = random.Random(seed)
    delimiter = rng.choice(",;\t|")
    words = ["a,b", "x;y", 'say "hi"', "o'hare", "two\nlines", "تهران", "#7", "NA", "a|b", "); DROP TABLE t"]
    kinds = [
        lambda: rng.randint(-(10**12), 10**12),
        lambda: rng.randint(-999, 999) + 0.25,
        lambda: rng.choice(words) + "!",
        lambda: date.fromordinal(rng.randint(700_000, 750_000)),
        lambda: rng.random() < 0.5,
    ]
    columns = rng.choices(kinds, k=rng.randint(2, 6))
    names = [f"{rng.choice(words)} {position}" for position in range(len(columns))]
    rows = [
        tuple(None if position and rng.random() < 0.2 else make() for position, make in enumerate(columns))
        for _ in range(rng.randint(3, 80))
    ]
    mark = "," if delimiter == ";" else "."
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerows([["Report"]] * rng.randint(0, 2) + [names])
    writer.writerows([str(v).replace(".", mark) if isinstance(v, float) else v for v in row] for row in rows)
    table = load_text(text.getvalue())
    assert (table.columns, table.fetchall()) == (names, rows)
