"""Run commands in a folder that holds a copy of the examples."""

import csv
import io
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from knnsql.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        """The CSV on stdout, as dicts, of a run that went well."""
        assert (self.status, self.err) == (0, "")
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def refusal(self):
        """The one line on stderr of a run that was refused."""
        assert self.status != 0
        assert self.out == ""
        [line] = self.err.splitlines()
        assert line.startswith("knnsql: ")
        return line


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    # The textbook's ten patients, and the one to classify.
    ages = [45, 41, 46, 48, 46, 48, 49, 41, 49, 43]
    cholesterol = [297, 172, 202, 193, 243, 256, 212, 289, 271, 315]
    lines = [",".join(map(str, row)) for row in zip(range(1, 11), ages, cholesterol, "FVVVFVVVFF", strict=True)]
    (tmp_path / "patients.csv").write_text("\n".join(["id,age,cholesterol,disease", *lines, ""]))
    (tmp_path / "new.csv").write_text("id,age,cholesterol\n11,45,225\n")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """The words after `knnsql` -> what happened."""
    return lambda command: Run(main(shlex.split(command)), *capsys.readouterr())
