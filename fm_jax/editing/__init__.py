"""Editing is arithmetic on part codes, before the transformer."""

from collections.abc import Iterable

import jax
import numpy as np

from face_core.parts import Classes


def part_weights(classes: Classes, names: Iterable[str]) -> np.ndarray:
    """1 for each named part and 0 for the rest. Codes leave the background out, so part i is class i + 1."""
    weights = np.zeros(len(classes), np.float32)
    weights[classes.select_distinct(names)] = 1
    return weights[1:]


def mix[Codes: (np.ndarray, jax.Array)](target: Codes, donor: Codes, share: np.ndarray | Codes) -> Codes:
    """The paper's `a z1 + (1 - a) z2`, with a share of the donor for each part. A share of 1 is a swap."""
    return share[..., None] * donor + (1 - share[..., None]) * target
