"""A folder's results never cost the user a file."""

import stat
from argparse import Namespace
from pathlib import Path

import pytest

from face_app.commands import jobs
from face_core import InputError, InputNotice
from face_core.errors import NoFaceError
from tests import samples


@pytest.fixture(autouse=True)
def _folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "in/a.png", "in/b.png", "other/a.png":
        samples.save(samples.face(0, 32), Path(name))


def run(source="in", output="album", text="edited", overwrite=False, edit=list):
    planned = jobs.plan([Path(source)], Namespace(output=Path(output), overwrite=overwrite), [".png"])
    Path("album").mkdir(exist_ok=True)
    jobs.run(planned, edit, lambda _, path: path.write_text(text), 1)


def album():
    return {path.name: path.read_text() for path in Path("album").iterdir()}


@pytest.mark.parametrize("source", ["in", "in/b.png"])
def test_an_unrelated_file_stops_the_command_before_it_writes(source):
    Path("album").mkdir()
    Path("album/b.png").write_text("mine")
    with pytest.raises(InputError, match=r"did not write: album.b.png.*--overwrite"):
        run(source)
    assert album() == {"b.png": "mine"}
    run(source, overwrite=True)
    assert album()["b.png"] == "edited"


def test_the_same_inputs_may_replace_their_own_results():
    run()
    run(text="again")
    assert album() == {"a.png": "again", "b.png": "again"}


def test_a_retouched_result_and_another_photos_are_kept():
    run()
    with pytest.raises(InputError, match=r"did not write: album.a.png"):
        run("other")
    Path("album/b.png").write_text("retouched")
    with pytest.raises(InputError, match=r"did not write: album.b.png"):
        run()


def test_a_named_file_is_replaced_unless_it_is_read_only():
    run("in/a.png", "album/x.png")
    run("in/b.png", "album/x.png", "second")
    Path("album/x.png").chmod(stat.S_IREAD)
    with pytest.raises(InputError, match="read-only"):
        run("in/a.png", "album/x.png")
    assert album() == {"x.png": "second"}


def test_a_picture_with_no_face_is_skipped_unless_none_has_one(capsys):
    def edit(paths):
        if paths[0].name == "a.png":
            raise NoFaceError("No face was found in a.png.", str(paths[0]))
        return paths

    run(edit=edit)
    assert "skipped: No face" in (printed := "".join(capsys.readouterr())) and "error" not in printed
    assert list(album()) == ["b.png"]
    with pytest.raises(InputError, match="No face"):
        run("other", edit=edit)


def test_every_jpeg_suffix_is_read_and_inner_folders_are_named():
    for name in "in/c.jfif", "in/d.JPE", "in/2019/e.png":
        samples.save(samples.face(0, 32), Path(name))
    with pytest.warns(InputNotice, match="left out: 2019"):
        assert list(jobs.pictures(Path("in"))) == ["a", "b", "c", "d"]
