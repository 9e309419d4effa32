"""The `faces` and `python -m fm_jax.main` commands, as users type them."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import fm_jax
from configs import fm
from face_app.commands import jobs
from face_core import InputError, PictureError
from tests import samples

FACES = [samples.face_with("l_eye", "hair", without=["glasses"], skip=index) for index in range(3)]


@pytest.fixture
def faces(tmp_path, command):
    """Runs a `faces` command in a folder that holds a.png, b.png, c.png and the hard-swap model `m`."""
    samples.hard_swap().save("m")
    for name, mask in zip("abc", FACES, strict=True):
        samples.save(mask, tmp_path / f"{name}.png")
        samples.save(mask, tmp_path / f"in/{name}.png")
    return command


def pixels(path):
    with Image.open(path) as image:
        assert image.mode == "P"
        return np.asarray(image)


def test_editing_commands_equal_the_python_calls(faces):
    model, (a, b, c) = samples.hard_swap(), FACES
    for line, expected in {
        "swap a.png hair=b.png -m m nose,eyes=c.png": model.swap(a, hair=b, nose=c, eyes=c),
        "swap skin=a.png hair=b.png -m m": model.compose(skin=a, hair=b),
        "compose skin=a.png hair=b.png -m m": model.compose(skin=a, hair=b),
        "reconstruct a.png -m m": a,
        "interpolate a.png b.png --parts hair nose --steps 3 -m m": np.hstack(model.interpolate(a, b, "hair,nose", 3)),
    }.items():
        faces(f"{line} -o new/out.png")
        np.testing.assert_array_equal(pixels("new/out.png"), expected)
    faces("interpolate a.png b.png --parts hair --steps 3 -m m -o out.gif")
    with Image.open("out.gif") as film:
        assert film.n_frames == 3
        film.seek(2)
        np.testing.assert_array_equal(film.convert("RGB"), model.classes.palette()[model.swap(a, hair=b)])
    assert "note: b.png has no glasses" in faces("swap a.png glasses=b.png -m m -o out.png")


def test_folders(faces, tmp_path):
    samples.save(FACES[0].repeat(2, 1), tmp_path / "in/wide one.bmp")
    (tmp_path / "in/notes.txt").write_text("not a mask")
    assert "Wrote 4 files" in faces("swap in hair=b.png nose=in -m m -o out")
    np.testing.assert_array_equal(pixels("out/c.png"), samples.hard_swap().swap(FACES[2], hair=FACES[1]))
    assert pixels("out/wide one.png").shape == (128, 256)
    faces("interpolate in b.png --steps 2 -m m -o films")
    assert len(list(tmp_path.glob("films/*.gif"))) == 4
    (tmp_path / "in/b.png").write_bytes(b"broken")
    printed = faces("reconstruct in -m m -o rest", 1)
    assert "b.png is not a picture" in printed and "1 of 4 files" in printed
    assert sorted(path.stem for path in tmp_path.glob("rest/*")) == ["a", "c", "wide one"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("swap a.png hair=b.png -m m -o a.png", "one of the inputs"),
        ("swap a.png hair=b.png -m m -o new/../b.png", "one of the inputs"),
        ("swap a.png hair=b.png -m m -o link.png", "one of the inputs"),
        ("swap a.png hair=b.png -m m -o .", "one of the inputs"),
        ("reconstruct in -m m -o in", "one of the inputs"),
        ("swap in hair=b.png -m m -o .", "one of the inputs"),
        ("export m m", "one of the inputs"),
        ("export m in", "not an export"),
        ("swap a.png hair=b.png -m m -o out.jpg", "must end in .png"),
        ("swap in hair=b.png -m m -o out.png", "must be a folder too"),
        ("swap in beard=b.png -m m -o out", "no part 'beard'"),
        ("swap a.png hair=b.png hair=c.png -m m -o out.png", "Both hair and hair"),
        ("swap a.png b.png -m m -o out.png", "PART=DONOR"),
        ("swap a.png hair=z.png -m m -o out.png", "z.png does not exist"),
        ("interpolate in b.png --steps 1 -m m -o out", "steps must be"),
        ("evaluate m", "--data"),
    ],
)
def test_mistakes_are_one_line_and_change_nothing(faces, tmp_path, line, message):
    (tmp_path / "link.png").symlink_to("a.png")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    printed = faces(line, 1)
    assert message in printed and len(printed.splitlines()) == 1
    assert contents() == before


@pytest.mark.slow
def test_prepare_train_export_evaluate_with_a_users_own_classes(faces, tmp_path):
    for seed in range(30):
        samples.save(
            np.searchsorted([1, 2, 13, 14], samples.face(seed, 64), "right").astype("u1"),
            tmp_path / f"raw/labels/{seed}.png",
        )
    assert "classes (5): none, skin" in faces("prepare raw data --size 64 --classes none,skin,features,hair,body")
    config = fm.get_config("tiny")
    config.update(num_train_steps=40, checkpoint_every_steps=40)
    config.data.dir, config.model.network, config.optimizer.learning_rate = "data", "autoencoder", 0.01
    fm_jax.train(config, "run")
    log = samples.metrics(tmp_path / "run")
    assert log[-1]["loss"] < 0.75 * log[0]["loss"]
    faces("export run small --half")
    result = json.loads(faces("evaluate small --data data --json"))
    assert result["size"] == 64 and result["pixel_accuracy"] == pytest.approx(log[-1]["eval/pixel_accuracy"], abs=0.05)
    assert "features" in faces("evaluate run --data data")
    faces("swap raw/labels/0.png body=raw/labels/1.png -m small -o out.png")
    assert pixels("out.png").shape == (64, 64)
    assert "are not the data's" in faces("evaluate m --data data", 1)


def test_test_faces_that_the_model_trained_on_are_refused(tmp_path):
    raw = samples.plain_folder(tmp_path / "raw", [0, 1, 20, 28_000, 28_001])
    (raw / "CelebAMask-HQ-pose-anno.txt").write_text("Yaw Pitch Raw\n0.jpg 0 0 0\n")
    config = fm.get_config("tiny")
    config.data.dir, config.model.network, config.model.resolution = str(raw), "hard_swap", 256
    fm_jax.train(config, tmp_path / "run")
    model = fm_jax.FrankenMask.load(tmp_path / "run")
    result = model.evaluate(raw)
    assert (result["split"], result["masks"], result["miou"]) == ("frankenmask", 2, 1)
    with pytest.raises(InputError, match="2 test faces of the s2fgan split are training faces"):
        model.evaluate(raw, "s2fgan")
    model.save(tmp_path / "out")
    assert "non-commercial" in json.loads((tmp_path / "out/config.json").read_text())["notice"]


@pytest.mark.slow
def test_main_trains_from_any_folder_and_names_a_command_that_works(faces, tmp_path):
    result = samples.python("-m", "fm_jax.main", "--config=configs/fm.py:tiny", "--workdir=my run", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    first, *_, picture, _, command = result.stdout.splitlines()
    assert "procedural" in first and (tmp_path / picture.removeprefix("Swap picture: ")).exists()
    faces(command.strip().removeprefix("faces "))
    assert pixels("swapped.png").shape == (32, 32)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--config=configs/fm.py:tiny config.seed=1", "Unexpected arguments: config.seed=1"),
        ("--config=configs/fm.py:tiny --config.augment.flip false", "Unexpected arguments: false"),
        ("--config=configs/fm.py:tiny --config.batchsize=1", "batchsize"),
        ("--config configs/fm.py:huge", "demo, paper, small, compact, tiny"),
        ("--config=configs/fm.py:paper", "needs real data"),
        ("--config=mine.py", "mine.py does not exist"),
    ],
)
def test_main_refuses_what_it_would_ignore(tmp_path, arguments, message):
    result = samples.python("-m", "fm_jax.main", *arguments.split(), cwd=tmp_path)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr, result.stderr
    assert not list(tmp_path.iterdir())


def test_a_tilde_neither_hides_an_input_nor_breaks_a_name(command, workdir, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    samples.save(samples.face(0), tmp_path / "own.png")
    assert "is one of the inputs" in command(f"reconstruct own.png -m {workdir} --output=~/own.png", 1)
    command(f"reconstruct own.png -m {workdir} -o ~draft.png")
    assert (tmp_path / "~draft.png").exists()


def test_pictures_in_a_format_that_cannot_be_read_are_named(command, workdir, tmp_path):
    samples.save(samples.face(0), tmp_path / "in/a.png")
    for name in "a.cr2", "b.DNG", "notes.txt":
        (tmp_path / "in" / name).write_text("raw")
    assert "left out: b.DNG. Save" in command(f"reconstruct in -m {workdir} -o out")
    (samples.plain_folder(tmp_path / "raw", "a") / "images/b.DNG").write_text("raw")
    assert "images/b.DNG is in a format that cannot be read" in command("prepare raw data")


def test_a_reader_that_leaves_early_causes_no_error(workdir, tmp_path):
    line = [sys.executable, "-m", "face_app", "export", workdir, tmp_path / "out"]
    with subprocess.Popen(line, cwd=samples.ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 141
    assert (tmp_path / "out/config.json").exists()


def test_only_a_files_own_fault_is_passed_over(tmp_path, capsys):
    """The message of a fault that all share may name any file."""
    paths = [samples.save(FACES[0], tmp_path / f"{name}.png") for name in ("a", "b", "donor")]
    planned = [jobs.Job((path, paths[2]), path.with_suffix(".gif")) for path in paths[:2]]

    def run(error):
        def edit(targets, _):
            if paths[0] in targets:
                raise error
            return targets

        with pytest.raises(InputError) as raised:
            jobs.run(planned, edit, lambda *_: None, 2)
        return str(raised.value)

    assert "1 of 2 files" in run(PictureError("No face", str(paths[0])))
    for shared in InputError(f"Not for {paths[0]}"), PictureError(f"Not for {paths[0]}", str(paths[2])):
        assert run(shared) == str(shared)


def test_large_pictures_are_edited_a_few_at_a_time(tmp_path):
    small, large = (samples.save(np.ones((side, side), np.uint8), tmp_path / f"{side}.png") for side in (64, 2500))
    planned = [jobs.Job((path,), tmp_path) for path in [*[small] * 40, *[large] * 5, tmp_path / "missing.png"]]
    groups = jobs._groups(planned, 32)
    assert list(map(len, groups)) == [32, 10, 2, 2] and [job for group in groups for job in group] == planned
