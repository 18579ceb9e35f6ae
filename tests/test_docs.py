"""Every example in the manual runs, and the manual names every macro, command and option.

A page runs from top to bottom in a scratch folder that holds a copy of ``examples/``. Its python blocks share
one namespace. Its sql blocks run on ``db``, if a python block has made one. A comment on the line before a
block changes what is asked of it: ``<!-- not run -->``, or ``<!-- fails -->`` for one that shows a refusal.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import duckdb
import pytest

import knnsql
from knnsql.cli.app import commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
BLOCK = re.compile(r"^(?:<!-- (?P<mark>.*) -->\n)?```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$", re.MULTILINE)
NOT_CODE = {"text", "json", "csv", "math", "mermaid"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


class ShellError(Exception):
    """A sh block ended with a non-zero status."""


def run_block(language, code, namespace, con):
    if language == "python":
        exec(code, namespace)
    elif language == "sql":
        con = namespace["db"].con if "db" in namespace else con
        for statement in con.extract_statements(code):
            con.execute(statement).fetchall()
    else:
        assert language == "sh", f"a block in {language!r} would never be run; use python, sql, sh or text"
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True, input="")
        if done.returncode:
            raise ShellError(done.stderr)


@each_page
def test_the_examples_run(page, db, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    assert text.count("```") == 2 * len(blocks), "a fence is indented or not closed"
    namespace = {"__name__": "example"}
    for block in blocks:
        mark, language, code = block["mark"] or "", block["language"], block["code"]
        if mark.startswith("not run") or language in NOT_CODE:
            continue
        print(code)  # pytest shows it if the block fails
        if mark.startswith("fails"):
            with pytest.raises((knnsql.KnnSqlError, duckdb.Error, ShellError), match="knnsql: "):
                run_block(language, code, namespace, db.con)
        else:
            run_block(language, code, namespace, db.con)


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_macro_has_a_comment_and_is_in_the_manual(con):
    macros = con.execute("""
        SELECT function_name, comment FROM duckdb_functions()
        WHERE function_type LIKE '%macro' AND NOT internal AND function_name[1] <> '_'""").fetchall()
    assert "knn_predict" in dict(macros)
    assert {name for name, comment in macros if not comment} == set()
    assert {name for name, _ in macros if not re.search(rf"\b{name}\b", MANUAL)} == set()


@pytest.mark.parametrize("name", commands.commands)
def test_every_command_and_option_is_in_the_manual(name):
    page = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    flags = [option.opts[-1] for option in commands.commands[name].params if isinstance(option, click.Option)]
    assert [word for word in [f"knnsql {name}", *flags] if not re.search(rf"{word}(?![\w-])", page)] == []
