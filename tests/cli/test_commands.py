"""Each command gives what the facade gives for the same options."""

import csv
import io
import re
from pathlib import Path

import duckdb
import pytest

from knnsql import outputs
from knnsql.cli.app import commands
from knnsql.facade.options import ModelOptions

HOUSES = {"target": "price", "exclude": ["door_colour", "sold_on"]}
SAME_AS_FACADE = {
    "predict houses.csv new_houses.csv -t price --exclude door_colour,sold_on -k 3 --metric minkowski -p 3"
    " --scale zscore --vote uniform --feature-weights area_m2=4,kind=0.5 --match-on district --prefix p_": (
        lambda db: db.fit(
            "houses.csv",
            **HOUSES,
            k=3,
            metric="minkowski",
            p=3,
            scale="zscore",
            vote="uniform",
            feature_weights={"area_m2": 4, "kind": 0.5},
            match_on="district",
        ).predict("new_houses.csv", prefix="p_")
    ),
    "predict houses.csv -t bedrooms --task classify --features area_m2 --features year_built --balanced"
    " --categorical year_built --key id": lambda db: db.fit(
        "houses.csv",
        target="bedrooms",
        task="classify",
        features=["area_m2", "year_built"],
        categorical="year_built",
        balanced=True,
    ).predict(),
    "predict houses.csv new_houses.csv -t price --tune --scoring mae": lambda db: db.tune(
        "houses.csv", target="price", scoring="mae"
    ).predict("new_houses.csv"),
    "neighbors patients.csv -k 2 --max-distance 0.5": lambda db: db.fit("patients.csv").neighbors(
        k=2, max_distance=0.5
    ),
    "explain patients.csv new.csv -t disease": lambda db: db.fit("patients.csv", "disease").explain("new.csv"),
    "outliers patients.csv -k 3": lambda db: db.fit("patients.csv", k=3).outliers(),
    "describe patients.csv -t disease": lambda db: db.fit("patients.csv", "disease").describe(),
    "evaluate patients.csv -t disease": lambda db: db.fit("patients.csv", "disease").evaluate(),
    "evaluate patients.csv patients.csv -t disease --confusion": lambda db: db.fit("patients.csv", "disease").confusion(
        "patients.csv"
    ),
    "evaluate patients.csv -t disease -k 3 --folds 2 --seed 4": lambda db: db.cross_validate(
        "patients.csv", target="disease", k=3, folds=2, seed=4
    ),
    "evaluate patients.csv -t disease --feature-weights chi2": lambda db: db.cross_validate(
        "patients.csv", target="disease", feature_weights="chi2"
    ),
    "choose-k patients.csv -t disease --max-k 4 --scoring error": lambda db: db.fit("patients.csv", "disease").choose_k(
        max_k=4, scoring="error"
    ),
    "weights customers.csv -t churned --min-support 0.2 --exclude age": lambda db: db.feature_weights(
        "customers.csv", target="churned", min_support=0.2, exclude="age"
    ),
    "impute new_customers.csv --fit-on customers.csv --exclude churned -k 2": lambda db: db.impute(
        "new_customers.csv", fit_on="customers.csv", exclude="churned", k=2
    ),
}


@pytest.mark.parametrize("command", SAME_AS_FACADE, ids=lambda command: command[:40])
def test_a_command_equals_the_facade(run, db, command):
    assert outputs.write(SAME_AS_FACADE[command](db), "expected.csv") > 0
    assert run(command).rows == list(csv.DictReader(io.StringIO(Path("expected.csv").read_text())))


def test_every_model_option_has_a_flag():
    assert ModelOptions.__optional_keys__ <= {option.name for option in commands.commands["fit"].params}


def test_the_textbook_example(run):
    [row] = run("predict patients.csv new.csv --target disease -k 3").rows
    assert (row["id"], row["prediction"], float(row["probability"])) == ("11", "V", pytest.approx(2 / 3))


def test_a_model_in_a_file(run):
    assert run("fit patients.csv -t disease -k 3 -o model.parquet").rows == []
    assert run("predict model.parquet new.csv -t DISEASE").rows[0]["prediction"] == "V"
    assert [row["neighbor_key"] for row in run("neighbors model.parquet new.csv -k 4").rows] == list("5364")
    assert "--metric cannot change" in run("predict model.parquet new.csv --metric cosine").refusal
    assert "cross-validation refits" in run("evaluate model.parquet --folds 2").refusal
    assert "--overwrite" in run("fit patients.csv -t disease -o model.parquet").refusal
    assert run("fit patients.csv -t disease -k 1 -o model.parquet --overwrite").rows == []
    assert run("predict model.parquet new.csv").rows[0]["prediction"] == "F"


def test_tables_and_a_model_in_a_database(run):
    with duckdb.connect("shop.duckdb") as con:
        con.execute("CREATE TABLE patients AS FROM 'patients.csv'")
    assert run("fit patients -d shop.duckdb -t disease -k 3 -o model").rows == []
    # Reading takes no write lock.
    with duckdb.connect("shop.duckdb", read_only=True):
        assert run("predict model new.csv -d shop.duckdb").rows[0]["prediction"] == "V"
    assert "not a model" in run("fit patients -d shop.duckdb -t disease -o PATIENTS --overwrite").refusal
    assert "not a model" in run("fit patients -d shop.duckdb -t disease -o main.patients --overwrite").refusal


def test_messy_files_give_the_clean_files_predictions(run):
    def predictions(files):
        return [row["probabilities"] for row in run(f"predict {files} -t churned").rows]

    train, new = Path("customers.csv").read_text(), Path("new_customers.csv").read_text()
    brazilian = train.replace(",", ";").replace(".", ",")
    Path("train.csv").write_text("\ufeffClientes;;;\n" + brazilian + ";;;\n", encoding="utf-8", newline="\r\n")
    header, _, body = new.partition("\n")
    body = body.replace("true", "yes").replace("false", "no")
    Path("asked.csv").write_text(header.upper().replace(",", " \t") + "\n" + body.replace(",", "\t"))
    assert predictions("train.csv asked.csv") == predictions("customers.csv new_customers.csv")


@pytest.mark.parametrize("train", ["train.csv -t y -k 1", "model.parquet"])
def test_a_word_that_was_a_category_in_training_is_not_read_as_missing(run, train):
    Path("train.csv").write_text("pets,y\n1,a\nnone,b\nmany,c\n,d\n")
    Path("asked.csv").write_text("pets\n1\nnone\n")
    run("fit train.csv -t y -k 1 -o model.parquet")
    file, _, options = train.partition(" ")
    assert [row["prediction"] for row in run(f"predict {file} asked.csv {options}").rows] == ["a", "b"]


def test_reader_options_for_all_inputs_and_for_new_alone(run):
    Path("train.csv").write_text("day,y\n01/02/2024,february\n02/01/2024,january\n")
    Path("asked.csv").write_text("day\n01/03/2024\n")
    command = "predict train.csv asked.csv -t y -k 1"
    assert "--read 'dateformat=%d/%m/%Y'" in run(command).refusal
    command += " --read dateformat=%d/%m/%Y"
    assert run(command).rows[0]["prediction"] == "february"
    assert run(command + " --read-new dateformat=%m/%d/%Y").rows[0]["prediction"] == "january"


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("predict patients.csv new.csv", "--target"),
        ("predict patients.csv new.csv -t illness", "illness"),
        ("predict nope.csv -t disease", "nope.csv"),
        ("predict patients.csv houses.csv -t disease", "age"),
        ("predict patients.csv -t disease -k 50", "50"),
        ("predict patients.csv -t disease -k few", "few"),
        ("predict patients.csv -t disease --metric taxi", "taxi"),
        ("predict patients.csv -t disease --feature-weights age=heavy", "age=heavy"),
        ("predict patients.csv -t disease --scoring error", "--tune"),
        ("predict patients.csv -t disease --read delim", "NAME=VALUE"),
        ("predict patients.csv -t disease --read 'types={oops'", "JSON"),
        ("predict patients.csv -t disease --memory-limit lots", "(?i)memory"),
        ("predict patients.csv -t disease -o out.xlsx", "out.xlsx"),
        ("predict patients -t disease -d nope.duckdb", "nope.duckdb"),
        ("fit patients.csv -t disease -o model", "--database"),
        ("evaluate patients.csv new.csv -t disease --folds 2", "new.csv"),
        ("install patients.csv", "patients.csv"),
        ("forecast", "forecast"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(run, command, named):
    before = {file: file.read_bytes() for file in Path().glob("*.*")}
    assert re.search(named, run(command).refusal)
    assert {file: file.read_bytes() for file in Path().glob("*.*")} == before
