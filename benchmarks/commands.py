"""Times each command in a process of its own, cold and warm, on small and large inputs, beside its floor."""

import contextlib
import csv
import io
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from benchmarks import floors, server
from benchmarks.rows import Row
from face_core.io import images

_POOL = 1000
_TURNS, _ENOUGH_SECONDS = 3, 8
_FILES = {"masks": ("mask", ".png"), "donors": ("mask", ".png"), "photos": ("image", ".jpg")}
_FILES |= {"friends": ("image", ".jpg"), "sketches": ("sketch", ".png")}
_PREPARED = 3000, 30_000
_FACES = "-m", "face_app"


class Edit(NamedTuple):
    """`{masks}` and the like stand for a file or a folder. The largest folder has `most` files."""

    line: str
    most: int
    suffix: str = ".png"


_EDITS = {
    "swap, masks": Edit("swap {masks} hair={donors}", 1000),
    "compose": Edit("compose skin={masks} hair={donors}", 100),
    "reconstruct": Edit("reconstruct {masks}", 100),
    "interpolate": Edit("interpolate {masks} {donors} --parts hair --strip", 100),
    "edit, masks": Edit("edit {masks} smiling=1", 100),
    "swap, photos": Edit("swap {photos} nose={friends}", 100, ".jpg"),
    "parse": Edit("parse {photos}", 100),
    "align": Edit("align {photos}", 100, ".jpg"),
    "render": Edit("render {masks} -m sean", 100),
    "sketch": Edit("sketch {sketches} smiling=2", 1000),
}


def _once(words: Sequence[str]) -> tuple[float, int]:
    """The seconds and the peak bytes of a Python process. Among real photos, some may show no face."""
    shutil.rmtree("out", ignore_errors=True)
    with tempfile.TemporaryFile() as printed:
        start, launcher = time.perf_counter(), [sys.executable, "-S", str(Path(__file__).with_name("peak.py"))]
        status = subprocess.run([*launcher, sys.executable, *words], stdout=printed, stderr=printed).returncode
        seconds, lines = time.perf_counter() - start, os.pread(printed.fileno(), 1 << 24, 0).decode().splitlines()
    if status and not any("files could not be edited" in line for line in lines):
        raise SystemExit("\n".join([f"{' '.join(words)} failed:", *lines[-20:]]))
    return seconds, int(lines[-1])


def _row(words: Sequence[str], floor: float, cold: bool = False) -> Row:
    """A cold command starts with an empty cache."""
    if cold:
        shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
    first, runs = _once(words)[0] if cold else None, [_once(words)]
    runs += [_once(words) for _ in range(_TURNS - 1 if runs[0][0] * _TURNS < _ENOUGH_SECONDS else 0)]
    return Row(first, statistics.median(seconds for seconds, _ in runs), floor, max(peak for _, peak in runs))


def _beside(row: Row, tenth: Row) -> Row:
    grown = f"{row.warm / tenth.warm:.1f}x the time, {(row.peak or 0) / (tenth.peak or 1):.2f}x the memory"
    return row._replace(note=f"{grown} of a tenth")


def _programs(line: str, rates: floors.Rates) -> float:
    """The floor of the programs that a command runs."""
    from face_app import cli

    shutil.rmtree("out", ignore_errors=True)
    with (
        floors.counting() as work,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        cli.main(line.split())
    return work.seconds(rates)


def _write_inputs(data: Path | None) -> None:
    """Folders named as `masks-100`, single files as `masks-small.png` and `masks-large.png`, and raw data sets."""
    from benchmarks.faces import Faces
    from face_core.data.procedural import ATTRIBUTES

    faces = Faces.open(data, _POOL)
    for kind, (field, suffix) in _FILES.items():
        first = _POOL // 2 if kind in ("donors", "friends") else 0
        for size in "small", "large":
            images.write(faces.picture(field, first, size == "large"), Path(f"{kind}-{size}{suffix}"), suffix)
        for count in 10, 100, _POOL:
            Path(f"{kind}-{count}").mkdir()
            for row in range(count):
                images.write(faces.picture(field, first + row), Path(f"{kind}-{count}/{row}{suffix}"), suffix)
    tables = {"attributes.csv": (ATTRIBUTES, faces.attributes), "pose.csv": (("yaw", "pitch", "roll"), faces.pose)}
    for count in _PREPARED:
        for folder, kind in ("images", "photos"), ("labels", "masks"):
            (target := Path(f"raw-{count}", folder)).mkdir(parents=True)
            for row, suffix in enumerate([_FILES[kind][1]] * count):
                (target / f"{row}{suffix}").hardlink_to(f"{kind}-{_POOL}/{row % _POOL}{suffix}")
        for name, (columns, values) in tables.items():
            with Path(f"raw-{count}", name).open("w", newline="") as table:
                lines = ([f"{row}.jpg", *values[row % _POOL]] for row in range(count))
                csv.writer(table).writerows([["file", *columns], *lines])


def _edits(start: float, rates: floors.Rates) -> Iterator[tuple[str, Row]]:
    for name, edit in _EDITS.items():
        kinds, rows = [kind for kind in _FILES if f"{{{kind}}}" in edit.line], dict[str, Row]()
        for size in "small", "large":
            given, output = (
                {kind: Path(f"{kind}-{size}{_FILES[kind][1]}") for kind in kinds},
                Path(f"out/0{edit.suffix}"),
            )
            line = f"{edit.line.format(**given)} -o {output}"
            own = _programs(line, rates) + floors.coding(list(given.values()), [output])
            rows[size] = _row([*_FACES, *line.split()], start + own, cold=size == "small")
            yield f"faces {name}, {'256 px' if size == 'small' else '12 MP'}", rows[size]
        for count in edit.most // 10, edit.most:
            line = f"{edit.line.format(**{kind: f'{kind}-{count}' for kind in kinds})} -o out"
            if count < edit.most:
                _once([*_FACES, *line.split()])  # A batch may have a program of its own.
            rows[str(count)] = row = _row([*_FACES, *line.split()], start + count * (rows["small"].floor - start))
            yield f"faces {name}, {count:,} files", _beside(row, rows[str(count // 10)]) if count == edit.most else row


def _data(start: float, rates: floors.Rates) -> Iterator[tuple[str, Row]]:
    each = floors.coding([Path("photos-small.jpg"), Path("masks-small.png")], [Path("photos-small.jpg")])
    for options, name in (["--sketches", "none"], "prepare --sketches none"), ([], "prepare"):
        few, many = (_row([*_FACES, "prepare", f"raw-{n}", "out", *options], start + n * each) for n in _PREPARED)
        yield f"faces {name}, {_PREPARED[0]:,} faces", few
        yield f"faces {name}, {_PREPARED[1]:,} faces", _beside(many, few)
    _once([*_FACES, "prepare", f"raw-{_PREPARED[0]}", "data", "--sketches", "none"])
    for model in "compact", "frankenmask", "parser", "s2fgan --classifier classifier --table 1":
        line = f"evaluate {model} --data data --limit"
        few = _row([*_FACES, *line.split(), "20"], start + (own := _programs(f"{line} 20", rates)), cold=True)
        yield f"faces evaluate {model.split()[0]}, 20 faces", few
        many = _row([*_FACES, *line.split(), "200"], start + 10 * own)
        yield f"faces evaluate {model.split()[0]}, 200 faces", _beside(many, few)


def _others(start: float, rates: floors.Rates) -> Iterator[tuple[str, Row]]:
    import torch

    from reference import parity

    torch.save({key: torch.from_numpy(value) for key, value in parity.state_dict("fm_paper").items()}, "paper.pt")
    copying = start + Path("paper.pt").stat().st_size / rates.disk
    yield "faces import, the paper's FrankenMask", _row([*_FACES, "import", "paper.pt", "paper"], copying, cold=True)
    yield "faces export, the same", _row([*_FACES, "export", "paper", "out"], copying)
    line = "swap masks-small.png hair=donors-small.png -m paper -o out/0.png"
    yield "faces swap, the same", _row([*_FACES, *line.split()], start + _programs(line, rates), cold=True)
    line = "layout sean masks-100 photos-100 --photo-masks masks-100 -o out"
    yield (
        "faces layout, 100 files",
        _row(
            [*_FACES, *line.split()],
            start + 100 * floors.coding(*[[Path("photos-small.jpg"), Path("masks-small.png")]] * 2),
        ),
    )
    for module, config in ("fm_jax", "fm"), ("s2f_jax", "s2f"):
        words = ["-m", f"{module}.main", f"--config=configs/{config}.py", "--config.num_train_steps=1", "--workdir=out"]
        yield f"python -m {module}.main, one step of demo", _row(words, start, cold=True)
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    yield "faces studio, until it is ready", Row(_studio(), _studio(), start)


def _studio() -> float:
    start = time.perf_counter()
    with server.studio() as (_, url):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}api/setup").close()
        return time.perf_counter() - start


def run(data: Path | None, rates: floors.Rates) -> Iterator[tuple[str, Row]]:
    """A floor is the import of JAX and Flax, the programs' floor, and Pillow's time for the files."""
    floors.watch_programs()
    Image.MAX_IMAGE_PIXELS = None  # A strip of large frames is read back.
    from benchmarks import presets

    data, checkout = data and data.resolve(), str(Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.path.insert(0, checkout)
        _write_inputs(data)
        os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        yield "faces --help", _row([*_FACES, "--help"], _row(["-c", "pass"], 0).warm)
        yield "import jax, flax", (imports := _row(["-c", "import jax, flax"], 0))
        for name, preset in ("sean", "sean_compact"), ("classifier", "classifier"):
            presets.untrained(preset).save(name)
        for part in _edits, _data, _others:
            yield from part(imports.warm, rates)
