"""A file is written whole or not at all, and no cell becomes a formula unasked."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

from knnsql import KnnSqlError
from knnsql.outputs import write
from knnsql.quoting import identifier, literal

FORMULAS = ["=1+1", " =cmd|' /C calc'!A0", "+SUM(A1:A9)", "-2+3+cmd|' /C calc'!A0", "@SUM(1)", "\t=1"]


def cells(path):
    with Path(path).open(newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["out.csv", "out.CSV", "out.csv.gz", "out.tsv", "o'ut.parquet"])
def test_what_is_written_reads_back(session, load, name):
    rows = session.relation("""FROM (VALUES (-1.5, 'a,"b"\nc'), (NULL, 'تهران')) AS t("x y", "a""b")""")
    assert write(rows, name) == 2
    assert (load(name).columns, load(name).fetchall()) == (rows.columns, rows.fetchall())
    assert [file.name for file in Path().iterdir()] == [name]


def test_parquet_keeps_every_digit_of_a_huge_integer(session, load):
    write(session.relation(f"SELECT {10**30 + 1}::HUGEINT AS x"), "out.parquet")
    assert load("out.parquet").fetchall() == [(10**30 + 1,)]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.xlsx", "format"),
        ("no/out.csv", "does not exist"),
        ("old.csv", "overwrite"),
        ("dir.csv", "ordinary"),
    ],
)
def test_a_bad_destination_is_refused(session, name, message):
    Path("old.csv").write_text("old")
    Path("dir.csv").mkdir()
    with pytest.raises(KnnSqlError, match=message):
        write(session.relation("SELECT 1"), name)
    assert Path("old.csv").read_text() == "old"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(session, name):
    Path(name).write_text("old")
    failing = session.relation("SELECT if(i < 300000, i, error('late')) FROM range(300001) AS t(i)")
    with pytest.raises(KnnSqlError, match="late"):
        write(failing, name, overwrite=True)
    assert {file.name: file.read_text() for file in Path().iterdir()} == {name: "old"}


def test_a_killed_write_leaves_the_old_file(session):
    Path("out.csv").write_text("old")
    program = """if True:
        import duckdb, os, knnsql.outputs
        con = duckdb.connect(config={"threads": 1})
        con.create_function("die", lambda status: os._exit(status), ["INT"], "INT", side_effects=True)
        rows = con.sql("SELECT CASE WHEN i < 500000 THEN i ELSE die(9) END FROM range(500001) AS t(i)")
        knnsql.outputs.write(rows, "out.csv", overwrite=True)"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 9
    assert [(file.name, file.read_text()) for file in Path().glob("*.csv")] == [("out.csv", "old")]


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_result_may_replace_the_file_that_it_reads(session, load, name):
    write(session.relation("FROM range(200000) AS t(x)"), name)
    write(load(name).select("x, x + 1 AS y"), name, overwrite=True)
    assert load(name).aggregate("count(*), max(y)").fetchall() == [(200000, 200000)]


def test_replacing_keeps_a_link_and_the_permissions(session):
    Path("real.csv").touch(mode=0o600)
    Path("link.csv").symlink_to("real.csv")
    write(session.relation("SELECT 1 AS x"), "link.csv", overwrite=True)
    assert Path("link.csv").is_symlink()
    assert (Path("real.csv").stat().st_mode & 0o777, cells("real.csv")) == (0o600, [["x"], ["1"]])


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("place", ["cell", "enum", "heading"])
def test_a_formula_is_refused_until_the_user_chooses(session, formula, place):
    column = {
        "cell": f"{literal(formula)} AS note",
        "enum": f"{literal(formula)}::ENUM({literal(formula)}) AS note",
        "heading": f"1 AS {identifier(formula)}",
    }
    rows, line = session.relation(f"SELECT {column[place]}"), 0 if place == "heading" else 1
    with pytest.raises(KnnSqlError, match="would run as a formula"):
        write(rows, "out.csv")
    assert not list(Path().iterdir())
    write(rows, "kept.csv", formulas="keep")
    write(rows, "escaped.csv", formulas="escape")
    assert (cells("kept.csv")[line], cells("escaped.csv")[line]) == ([formula], ["'" + formula])


def test_text_that_only_resembles_a_formula_is_written_as_it_is(session):
    texts = ["-1.5", "-", "+55 (11) 5555-0100", "@handle", "<=50K", "a=b", "="]
    write(session.relation(f"SELECT unnest({literal(texts)}) AS x"), "out.csv")
    assert [text for (text,) in cells("out.csv")[1:]] == texts
