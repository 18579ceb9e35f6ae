"""The output folder replaces nothing but an earlier output, and appears only when finished."""

from pathlib import Path

import pytest

from knnsql import KnnSqlError
from knnsql.distributed.folder import OutputFolder


def publish(output, text, meanwhile=lambda: None, **options):
    folder = OutputFolder(output, **{"overwrite": True, **options})
    with folder.drafting() as draft:
        (draft / "kept.tmp").write_text(text)
        (draft / "repeated.tmp").write_text(text)
        meanwhile()
        folder.publish(draft, [draft / "kept.tmp"], 1)


def tree():
    return {str(path): path.is_file() and path.read_text() for path in Path().rglob("*")}


def test_only_the_chosen_parts_appear_and_only_at_the_end():
    seen = []
    publish("out", "new", lambda: seen.append(Path("out").exists()))
    assert seen == [False]
    assert sorted(tree()) == ["out", "out/_SUCCESS", "out/part-00000.parquet"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", "mine"),
        ("part-00001.parquet", "old"),
        ("part-00000.parquet", "edited"),
        ("_SUCCESS", ""),
    ],
)
def test_what_is_not_an_earlier_output_is_never_replaced(name, text):
    publish("out", "old")
    Path("out", name).write_text(text)
    before = tree()
    with pytest.raises(KnnSqlError, match="no part of an earlier output"):
        publish("out", "new")
    assert tree() == before


def test_a_file_that_arrives_during_the_job_is_spared():
    publish("out", "old")
    before = tree()
    with pytest.raises(KnnSqlError, match=r"notes\.txt"):
        publish("out", "new", lambda: Path("out/notes.txt").write_text("mine"))
    assert tree() == {**before, "out/notes.txt": "mine"}


def test_an_input_behind_a_link_is_spared():
    publish("out", "old")
    Path("link.parquet").symlink_to("out/part-00000.parquet")
    with pytest.raises(KnnSqlError, match="holds the input"):
        publish("out", "new", inputs=["link.parquet"])


def test_an_empty_folder_needs_overwrite_and_keeps_its_mode_and_links():
    Path("real").mkdir(mode=0o700)
    Path("out").symlink_to("real")
    with pytest.raises(KnnSqlError, match="overwrite=True"):
        publish("out", "new", overwrite=False)
    publish("out", "new")
    assert Path("real/part-00000.parquet").read_text() == "new"
    assert (Path("out").is_symlink(), Path("real").stat().st_mode & 0o777) == (True, 0o700)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("file", "is a file"),
        ("no/out", "does not exist"),
        ("", "name a folder"),
        (".", "no part of an earlier"),
    ],
)
def test_bad_places_are_refused(output, message):
    Path("file").write_text("mine")
    with pytest.raises(KnnSqlError, match=message):
        publish(output, "new")
    assert tree() == {"file": "mine"}
