"""--plot FILE on the command line."""

import shlex
from pathlib import Path

import pytest
from everyday.tables import people

from knnsql.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(60).drop(columns="spend").to_csv("people.csv", index=False)


@pytest.mark.parametrize(
    ("command", "title"),
    [
        ("choose-k people.csv -t left", "Error against k"),
        ("weights people.csv -t left", "Feature weights"),
        ("describe people.csv -t left", "Feature weights"),
        ("evaluate people.csv -t left --confusion", "Confusion matrix"),
        ("explain people.csv -t left --prefix n_", "Who voted"),
        ("rules people.csv --min-support 0.1", "Rules ("),
    ],
)
def test_the_picture_comes_beside_the_same_result(capsys, command, title):
    assert main(shlex.split(command)) == 0
    plain = capsys.readouterr().out
    assert main([*shlex.split(command), "--plot", "picture.svg"]) == 0
    assert capsys.readouterr().out == plain
    assert title in Path("picture.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("choose-k people.csv -t left --plot people.csv", "does not end in one of .png"),
        ("choose-k people.csv -t left --plot nowhere/k.png", "does not exist"),
        ("evaluate people.csv -t left --plot k.png", "add --confusion"),
    ],
)
def test_a_plot_that_cannot_be_made_is_refused_before_any_output(capsys, command, message):
    assert main(shlex.split(command)) != 0
    out, err = capsys.readouterr()
    assert (out, [file.name for file in Path().iterdir()]) == ("", ["people.csv"])
    assert message in err
