"""Inputs that tests make for themselves."""

import dataclasses
import functools
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data, morphology

import fm_jax
import s2f_jax
from face_core.data import procedural
from face_core.io import bundle
from face_core.parts import FACE
from fm_jax import networks
from fm_jax.architecture import KIND, Architecture

ROOT = Path(__file__).parents[1]
DRAWN = {"name": procedural.NAME, "digest": f"{procedural.NAME}-200", "is_celeba": False}
DRAWN |= {"split": "seeded", "split_seed": 0}


def face(seed, size=256):
    return procedural.generate(seed, size, ["mask"])["mask"]


def face_with(*wanted, without=(), size=128, skip=0):
    """The first drawn face that has some classes and lacks others."""
    for seed in range(2000):
        present = {FACE.names[label] for label in np.unique(face(seed, size))}
        if present >= set(wanted) and not present & set(without) and (skip := skip - 1) < 0:
            return face(seed, size)
    raise AssertionError("No such face")


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def plain_folder(root, names, size=96):
    for seed, name in enumerate(names):
        drawn = procedural.generate(seed, size)
        save(drawn["image"], root / "images" / f"{name}.jpg")
        save(drawn["mask"], root / "labels" / f"{name}.png")
    return root


def weight_shapes(net):
    return jax.eval_shape(functools.partial(networks.first_weights, net), jax.random.key(0))


def random_weights(net, seed=0):
    """Quicker than compiling the real initialiser."""
    rng = np.random.default_rng(seed)
    shapes = weight_shapes(net)
    return jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype(np.float32), shapes)


def untrained(arch, params=None):
    description = {"kind": KIND, "model": dataclasses.asdict(arch), "classes": FACE.names, "data": None}
    return fm_jax.FrankenMask(
        bundle.Bundle(description, {KIND: params or random_weights(networks.build(dataclasses.asdict(arch)))})
    )


def hard_swap(size=128):
    """A model whose right answers are known exactly."""
    return untrained(Architecture(network="hard_swap", resolution=size, stages=3))


def on_drawn_faces(model, **changes):
    return fm_jax.FrankenMask(bundle.Bundle(model.description | {"data": DRAWN | changes}, {KIND: model.params}))


def metrics(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]


def python(*arguments, cwd=ROOT, **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )


def sketch(seed):
    return procedural.generate(seed, fields=["sketch"])["sketch"]


def _thick(drawn, scale, pen):
    large = np.kron(drawn, np.ones((scale, scale), np.uint8))
    return ndimage.gaussian_filter(ndimage.minimum_filter(large, pen), 0.6)


def _on_glass(drawn, ink):
    return Image.fromarray(np.dstack([np.full((*drawn.shape, 3), ink, np.uint8), 255 - drawn]))


def _sticker(drawn):
    return np.dstack([drawn, drawn, drawn, 255 - ndimage.minimum_filter(drawn, 13)])


def _saved(pixels, format, **options):
    buffer = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(buffer, format, **options)
    return Image.open(buffer)


def _photographed(drawn):
    light = np.linspace(0.55, 0.95, 1536)[:, None, None] * np.array([1, 0.96, 0.88])
    grain = np.random.default_rng(0).normal(0, 4, (1536, 1536, 3))
    return _saved(((110 + 0.57 * _thick(drawn, 6, 1))[..., None] * light + grain).clip(0, 255).astype(np.uint8), "JPEG")


def _turned(drawn):
    exif = Image.Exif()
    exif[0x0112] = 6
    return _saved(np.rot90(_thick(drawn, 2, 1)), "JPEG", exif=exif)


WAYS_TO_DRAW = {
    "white on black": lambda drawn: 255 - drawn,
    "black on a transparent canvas": lambda drawn: _on_glass(drawn, 0),
    "white on a transparent canvas": lambda drawn: _on_glass(drawn, 255),
    "a palette with transparent paper": lambda drawn: _saved(
        Image.fromarray(drawn).convert("P"), "GIF", transparency=255, optimize=False
    ),
    "a white sticker on a transparent canvas": _sticker,
    "thick pen": lambda drawn: _thick(drawn, 1, 3),
    "thick pen, large": lambda drawn: _thick(drawn, 4, 9),
    "a hairline, large": lambda drawn: np.where(morphology.skeletonize(_thick(drawn, 8, 3) < 128), 0, 255).astype(
        np.uint8
    ),
    "grey pencil": lambda drawn: (175 + 0.28 * drawn).astype(np.uint8),
    "yellow pen": lambda drawn: np.dstack([np.full_like(drawn, 255)] * 2 + [drawn]),
    "chalk on green": lambda drawn: np.where(drawn[..., None], (20, 80, 40), 230).astype(np.uint8),
    "JPEG": lambda drawn: _saved(drawn, "JPEG", quality=50),
    "16-bit": lambda drawn: _saved(drawn.astype(np.uint16) * 200 + 9000, "PNG"),
    "wide": lambda drawn: np.pad(drawn, ((0, 0), (90, 90)), constant_values=255),
    "tall": lambda drawn: np.pad(drawn, ((60, 60), (0, 0)), constant_values=255),
    "photographed under uneven light": _photographed,
    "turned by EXIF": _turned,
}


@functools.cache
def portrait():
    """scikit-image's public-domain portrait, 512 px. Its face is at about x 224, y 118."""
    return data.astronaut()


def cut_out():
    """A generated man with short hair, on a clear backdrop."""
    pixels = np.asarray(Image.open(ROOT / "face_app/studio/static/examples/face-3.jpg"))
    return np.dstack([pixels, np.uint8(255) * (fm_jax.Parser.load()(pixels) > 0)])


@functools.cache
def generated_face(seed=0):
    """An aligned face from the shipped S2FGAN."""
    return s2f_jax.S2FGAN.load()(sketch(seed), refine=0.8, smiling=-2.0, male=2.0, eyeglasses=-1.0)
