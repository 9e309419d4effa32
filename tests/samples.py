"""Inputs that tests make for themselves."""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from PIL import Image

import fm_jax
from face_core import bundle
from face_core.data import procedural
from face_core.parts import FACE
from fm_jax.model import KIND, Architecture

ROOT = Path(__file__).parents[1]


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


def random_weights(arch, seed=0):
    """Quicker than compiling the real initialiser."""
    rng = np.random.default_rng(seed)
    shapes = jax.eval_shape(arch.init, jax.random.key(0))
    return jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype(np.float32), shapes)


def untrained(arch, params=None):
    description = {"kind": KIND, "model": dataclasses.asdict(arch), "classes": FACE.names, "data": None}
    return fm_jax.FrankenMask(bundle.Bundle(description, {KIND: params or random_weights(arch)}))


def hard_swap(size=128):
    """A model whose right answers are known exactly."""
    return untrained(Architecture(network="hard_swap", resolution=size, stages=3))


def metrics(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]


def python(*arguments, cwd=ROOT, **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
