"""Runs each notebook from top to bottom in IPython, with a stand-in for Colab's own module."""

import ast
import json
import re

import nbformat
import numpy as np
import pytest
from PIL import Image

import fm_jax
import s2f_jax
from tests import processes, samples

COLAB = """
import pathlib, sys, types
chosen = {uploads!r}
sys.modules["google.colab"] = types.SimpleNamespace(
    output=types.SimpleNamespace(
        eval_js=lambda _: "https://proxy.example/",
        serve_kernel_port_as_iframe=lambda port, height: print(f"The studio's frame shows {{port}}"),
    ),
    files=types.SimpleNamespace(
        upload=lambda: dict.fromkeys(chosen.pop(0), b""),
        download=lambda name: pathlib.Path(name).rename(f"downloaded-{{name}}"),
    ),
    drive=types.SimpleNamespace(
        mount=lambda folder: pathlib.Path(folder, "MyDrive").mkdir(parents=True, exist_ok=True),
        flush_and_unmount=lambda: None,
    ),
)
"""
PUBLIC = {"fm_jax", "s2f_jax", "face_app.studio", "face_core.examples", "face_core.configs.fm", "face_core.configs.s2f"}


def read(name):
    return nbformat.read(samples.ROOT / f"notebooks/{name}.ipynb", 4)


# A kernel's sockets can lose a message, and would then hang the test. A slider's error is only printed.
RUN_CELLS = """
import json, pathlib
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance()
for source in json.loads(pathlib.Path("cells.json").read_text()):
    with capture_output() as shown:
        result = shell.run_cell(source)
    print(shown.stdout)
    assert result.success and "Traceback" not in shown.stdout
    assert "@widgets.interact" not in source or any("image/png" in own.data for own in shown.outputs), source
"""


def execute(name, folder, uploads, before_download=""):
    sources = []
    for cell in (cell for cell in read(name).cells if cell.cell_type == "code"):
        sources += [before_download] * ("files.download" in cell.source) + [cell.source]
        if "parameters" in cell.metadata.get("tags", ()):
            sources += [COLAB.format(uploads=uploads), "DRIVE, PRESET, STEPS = 'drive', 'tiny', 2"]
    (folder / "cells.json").write_text(json.dumps(sources))
    [printed] = processes.run("-c", RUN_CELLS, cwd=folder, IPYTHONDIR=folder / "ipython", XLA_FLAGS="")
    assert "studio's frame shows" in printed


def test_frankenmask(tmp_path):
    samples.save(samples.portrait(), tmp_path / "my photo.png")
    execute("frankenmask", tmp_path, [["my photo.png"], []])
    changed = (np.asarray(Image.open(tmp_path / "downloaded-swapped.png")) != samples.portrait()).any(-1)
    assert 0 < changed.mean() < 0.1
    assert fm_jax.FrankenMask.load(tmp_path / "drive/MyDrive/frankenface/fm_tiny").description["step"] == 2


def test_s2fgan(tmp_path):
    drawing = samples.save(255 - samples.sketch(7), tmp_path / "drawing.png")
    execute("s2fgan", tmp_path, [["drawing.png"]], before_download="sliders['smiling'].value = 2")
    expected = s2f_jax.S2FGAN.load()(drawing, smiling=2)
    np.testing.assert_allclose(Image.open(tmp_path / "downloaded-face.png"), expected.astype(int), atol=1)
    assert s2f_jax.S2FGAN.load(tmp_path / "drive/MyDrive/frankenface/s2f_tiny").description["step"] == 2


@pytest.mark.parametrize("name", ["frankenmask", "s2fgan"])
def test_a_notebook_uses_public_names_and_stores_no_output(name):
    cells = [cell for cell in read(name).cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    nodes = list(ast.walk(ast.parse("\n".join(cell.source for cell in cells))))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {f"{getattr(node, 'module', '')}.{own.name}".strip(".") for node in imports for own in node.names}
    assert {own for own in names if re.match("face_|fm_jax|s2f_jax", own)} <= PUBLIC
    assert not [node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")]
