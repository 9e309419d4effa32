"""Runs the compact network, and keeps what an edit does not touch."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from face_core import batching, images, sharding
from fm_jax.compact import codes, mixing
from fm_jax.compact.anatomy import HAT, PARTS, SIDE, SKIN
from fm_jax.compact.fitting import Bend
from fm_jax.compact.network import CompactNetwork
from fm_jax.inference import Runner

_MARGIN = 2  # Pixels around a change that are drawn afresh with it, so that no crack is left.


@jax.jit(static_argnums=0)
def _bend(network: CompactNetwork, params: Any, rows: jax.Array, bend: Bend) -> jax.Array:
    with sharding.matmul_precision(network.dtype):
        return network.using(params).bend(rows, bend)


def _grown(marked: np.ndarray) -> np.ndarray:
    for _ in range(_MARGIN):
        for plane in marked, marked.T:
            plane[1:] |= plane[:-1].copy()
            plane[:-1] |= plane[1:].copy()
    return marked


class CompactRunner(Runner):
    # A CPU gains nothing from batches here, and would compile everything twice.
    _groups = staticmethod(functools.partial(batching.groups, on_cpu=1))

    def mix(self, target: np.ndarray, donor: np.ndarray, share: np.ndarray) -> np.ndarray:
        return mixing.mix(target, donor, share)

    def blank(self, like: np.ndarray) -> np.ndarray:
        empty = np.zeros_like(like)
        empty[..., codes.ANCHOR] = like[..., codes.ANCHOR]
        return empty

    def bend(self, rows: np.ndarray, bend: Bend) -> np.ndarray:
        results = []
        for (batch, count), *bends in zip(*map(self._groups, (rows, *bend)), strict=True):
            results.append(
                np.asarray(_bend(self.network, self._working, batch, Bend(*(own for own, _ in bends))))[:count]
            )
        return np.concatenate(results)

    def redraw(
        self, edited: np.ndarray, before: np.ndarray, masks: Sequence[np.ndarray], replaced: np.ndarray
    ) -> list[np.ndarray]:
        """Only the replaced parts, and whatever else the edit moves, are drawn. Other pixels stay the target's own."""
        replaced = np.broadcast_to(replaced, (len(edited), PARTS)) > 0
        results = self.draw_twice(edited, [masks[row % len(masks)].shape for row in range(len(edited))])
        # An outline, a hat and a bend move their neighbours too, which shows only beside the unedited drawing.
        moves_others = replaced[:, [SKIN - 1, HAT - 1]].any() or not replaced.any()
        unedited = self.draw(before, [(SIDE, SIDE)] * len(before)) if moves_others else []
        kept = []
        for row, (small, drawn) in enumerate(results):
            mask, is_new = masks[row % len(masks)], np.r_[False, replaced[row]]
            is_new[SKIN] = False  # Most of a new skin lies where the old one did.
            old = is_new.take(mask)
            touched = is_new.take(small) | images.resize_labels(old, SIDE, SIDE)
            if unedited:
                touched |= small != unedited[row % len(unedited)]
            kept.append(np.where(old | images.resize_labels(_grown(touched), *mask.shape), drawn, mask))
        return kept
