"""Searches a picture for faces from coarse to fine, and looks again at each one, upright and close."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from face_core.io import bundle
from face_core.io.stored_model import StoredModel
from face_core.nn import precision
from face_core.photo.crops import Crop, Photo
from face_core.photo.detector.model import KIND, USUAL_RADIUS, DetectorNet, cell_centres
from face_core.runtime import parallel

SMALLEST_FACE = 40  # Pixels across.
_TILE, _OVERLAP = 256, 40
_SMALLEST_RADIUS, _SURE_RADIUS = 16, 32  # In a tile. From the second on, a finer search would find nothing more.
_MOST_ZOOM = 3  # From one search to the next.
_CLOSE_SIDE, _CLOSE_MARGIN = 128, 1.25
_CANDIDATE, _CONFIRMED = 0.3, 0.9  # Probabilities of a face, in a tile and from close.
_NOSE = Crop(0.2j, 0.1)  # Within a face's crop. If this is outside the photo, most of the face is.
_MIRRORED_FRAMING = np.array([-1, 1, 1, 1, -1])
_NEIGHBOURHOOD = 3  # Times as wide as a crop, which is a little more than an edit reaches.
_SAME_FACE = 0.35  # Two crops are of one face if their centres are this near, in radii.


class Detection(NamedTuple):
    crop: Crop
    probability: float
    is_drawn: bool


@jax.jit(static_argnums=0)
def _cells(net: DetectorNet, params: Any, pixels: jax.Array) -> tuple[jax.Array, ...]:
    with precision.matmul_precision(net.dtype):
        is_face, is_drawn, framing = net.bind({"params": params})(pixels[None] / 127.5 - 1)
    return jax.nn.sigmoid(is_face[0]), is_drawn[0], framing[0]


def _is_same(first: Crop, second: Crop) -> bool:
    smaller, larger = sorted((abs(first.axis), abs(second.axis)))
    return abs(first.centre - second.centre) < _SAME_FACE * larger and larger < 2.5 * smaller


def _tiles(height: int, width: int, reduction: float) -> list[Crop]:
    def centres(length: int) -> np.ndarray:
        count = max(1, math.ceil((length / reduction - _OVERLAP) / (_TILE - _OVERLAP) - 1e-6))
        return length / 2 + (np.arange(count) - (count - 1) / 2) * (_TILE - _OVERLAP) * reduction

    return [Crop(complex(x, y), _TILE * reduction / 2) for y in centres(height) for x in centres(width)]


def _reductions(height: int, width: int) -> list[float]:
    """From the one at which a tile holds the whole picture, to the one at which it shows the smallest face."""
    coarsest, finest = max(height, width) / _TILE, SMALLEST_FACE / _SMALLEST_RADIUS
    return np.geomspace(coarsest, finest, 1 + max(0, math.ceil(math.log(coarsest / finest, _MOST_ZOOM)))).tolist()


class Detector(StoredModel):
    """Finds the faces of a photo or a drawing, and frames each as CelebA-HQ does."""

    kind, shipped = KIND, Path(__file__).with_name("weights")

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        super().__init__(stored, dtype)
        self._net = DetectorNet(dtype=precision.compute_dtype(dtype), **self.description["model"])
        if not stored.is_checked:
            bundle.check_weights(stored.networks.get(KIND, {}), self._net.first_weights, "The detector")
        self._params, self._threads = jax.device_put(bundle.in_float32(stored.networks[KIND])), parallel.JitPool()

    def search(self, photo: Photo) -> Iterator[list[Detection]]:
        """Yields the faces in batches, largest first. Later batches cost more, and are sought only on demand."""
        height, width = photo.pixels.shape[:2]
        reductions, found, given, largest = _reductions(height, width), list[Detection](), 0, math.inf
        photo.at_least(2 * reductions[0] * _TILE / _CLOSE_SIDE)  # So that threads only read the halved copies.
        for reduction in reductions:
            seen = self._threads.each(
                "tile", lambda tile: self._look(photo, tile, _TILE), _tiles(height, width, reduction)
            )
            guesses = [face.crop for face in found]
            likeliest = sorted(itertools.chain(*seen), key=lambda face: -face.probability)
            whole = [Crop.middle(height, width)] * (reduction == reductions[0])  # A tile may miss a face that fills it.
            for guess in *(face.crop for face in likeliest), *whole:
                if not any(_is_same(guess, other) for other in guesses):
                    guesses.append(guess)
            for face in self._threads.each("close", lambda crop: self._confirm(photo, crop), guesses[len(found) :]):
                if (
                    face
                    and abs(face.crop.axis) < largest
                    and not any(_is_same(face.crop, other.crop) for other in found)
                ):
                    found.append(face)
            found.sort(key=lambda face: -face.crop.side)
            largest = 0 if reduction == reductions[-1] else _SURE_RADIUS * reduction
            if found[given:] and abs(found[-1].crop.axis) >= largest:  # Or a finer search may find larger ones.
                yield found[given:]
                given = len(found)

    def largest(self, photo: Photo, expected: Crop) -> Detection | None:
        """Much quicker than a search, if the face is about where it is `expected`."""
        (faces,) = self._threads.each("close", lambda view: self._look(photo, view, _CLOSE_SIDE), [expected])
        near = (face for face in faces if face.crop.is_near(expected))
        found = itertools.chain(near, itertools.chain.from_iterable(self.search(photo)))
        return next((face for face in found if face.probability >= _CONFIRMED), None)

    def beside(self, photo: Photo, crop: Crop) -> list[Crop]:
        """The other faces around a face, in one look."""
        seen = (face.crop for face in self._look(photo, crop.widened(_NEIGHBOURHOOD), _TILE))
        confirmed = (self._confirm(photo, guess) for guess in seen if not _is_same(guess, crop))
        return [face.crop for face in confirmed if face and not _is_same(face.crop, crop)]

    def _confirm(self, photo: Photo, crop: Crop) -> Detection | None:
        """The second look is from where the first one points, and in a mirror, so that their errors differ."""
        looks = []
        for is_mirrored in False, True:
            faces = self._look(photo, crop.widened(_CLOSE_MARGIN), _CLOSE_SIDE, is_mirrored)
            if not (same := [face for face in faces if _is_same(face.crop, crop)]):
                return None
            looks.append(same[0])
            crop = same[0].crop
        first, second = looks
        crop = Crop(*((ours + theirs) / 2 for ours, theirs in zip(first.crop, second.crop, strict=True)))
        probability = max(first.probability, second.probability)
        is_face = probability >= _CONFIRMED and photo.covers(crop.within(_NOSE), 1).all()
        return Detection(crop, probability, first.is_drawn and second.is_drawn) if is_face else None

    def _look(self, photo: Photo, view: Crop, side: int, is_mirrored: bool = False) -> list[Detection]:
        """The faces in a view, from the likeliest. The cells that see one face vote on its crop."""
        columns = np.s_[:, :: -1 if is_mirrored else 1]
        cells = jax.device_get(_cells(self._net, self._params, photo.cut(view, side)[columns]))
        is_face, is_drawn, framing = (field[columns] for field in cells)
        framing = framing * (_MIRRORED_FRAMING if is_mirrored else 1)
        is_likely = (is_face > _CANDIDATE) & photo.covers(view, len(is_face))
        weights, is_drawn, (x, y, log_radius, cos, sin) = is_face[is_likely], is_drawn[is_likely], framing[is_likely].T
        radii, turns = USUAL_RADIUS * np.exp(log_radius), cos + 1j * sin
        centres, faces = cell_centres(side, side)[is_likely] + radii * (x + 1j * y), []
        while weights.any():
            best = weights.argmax()
            votes = weights * (abs(centres - centres[best]) < _SAME_FACE * radii[best])
            centre, radius, turn, drawn = (np.average(v, weights=votes) for v in (centres, radii, turns, is_drawn))
            crop = Crop(complex(2 * centre / side - (1 + 1j)), complex(2 * radius / side * turn / abs(turn)))
            faces.append(Detection(view.within(crop), float(weights[best]), bool(drawn > 0)))
            weights = weights - votes
        return faces
