"""Finds faces in a photo and labels their parts."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from face_core.errors import InputError, NoFaceError, PictureError, notify
from face_core.io import PathLike, batching, bundle, images, masks, profiles
from face_core.io.stored_model import StoredModel
from face_core.nn import pictures, precision
from face_core.parts import FACE, Classes
from face_core.photo.crops import Crop, Photo
from face_core.photo.detector.api import SMALLEST_FACE, Detector
from face_core.photo.face import CANVASES, SIDE, Face
from face_core.photo.parser.model import FIELDS, KIND, ParserNet, labels_at
from face_core.runtime import parallel
from face_core.runtime.caches import LRUCache

PhotoLike = np.ndarray | Image.Image | PathLike | Face
_TILE, _REMEMBERED_VIEWS = 256, 16
_LEAST_HAIR_ODDS = 0.05  # Ponytails and frizz that the labels miss reach this, and most backdrops do not.
# From near, large hair can pass for a backdrop or a neighbour's. One view is mirrored, so that their errors differ.
_WIDER_VIEWS = dict(zip((SIDE, *CANVASES), [CANVASES[:2], CANVASES[1:2], CANVASES[2:], ()], strict=True))
_MIRRORED_CANVAS = CANVASES[1]
# Where CelebA-HQ's crop puts a face's features, as shares of its side, and the least share of its area that each takes.
_ALIGNED_ROWS = {("eyes", "glasses"): 0.48, ("brows", "glasses"): 0.44, ("nose",): 0.59, ("mouth",): 0.74}
_ROW_LEEWAY, _LEAST_FEATURE = 0.06, 0.0008
_IN_FACE = np.isin(range(len(FACE)), FACE.select_distinct(["skin", "nose", "eyes", "brows", "mouth", "glasses"]))


def _is_aligned_face(mask: np.ndarray) -> bool:
    rows = (masks.plane(mask, FACE.select_distinct(parts)).nonzero()[0] / len(mask) for parts in _ALIGNED_ROWS)
    return all(
        len(found) > _LEAST_FEATURE * mask.size and abs(found.mean() - wanted) < _ROW_LEEWAY
        for found, wanted in zip(rows, _ALIGNED_ROWS.values(), strict=True)
    )


@jax.jit
def _outline_votes(logits: jax.Array, zoom: float) -> jax.Array:
    """A wider view's logits for its middle. It is too coarse to have a say among the parts of the face."""
    logits = jnp.where(_IN_FACE, logits.max(-1, keepdims=True, where=_IN_FACE, initial=-jnp.inf), logits)
    scale, shift = jnp.full(2, zoom), jnp.full(2, (1 - zoom) * len(logits) / 2)
    return jax.image.scale_and_translate(logits, logits.shape, (0, 1), scale, shift, "linear")


@jax.jit
def _tile(logits: jax.Array, side: int, corner: jax.Array) -> jax.Array:
    return labels_at(logits[None], side, _TILE, corner)[0]


def _labels_at(logits: np.ndarray, side: int) -> np.ndarray:
    """In tiles, so that one program serves every side."""
    starts = range(0, side, _TILE)
    return np.block([[np.asarray(_tile(logits, side, np.array([y, x]))) for x in starts] for y in starts])[:side, :side]


@jax.jit(static_argnums=0)
def _logits(network: ParserNet, params: Any, photo: jax.Array) -> jax.Array:
    with precision.matmul_precision(network.dtype):
        return network.bind({"params": params})(pictures.to_signed(photo[None], network.resolution))[0]


class Parser(StoredModel):
    """Finds the face in a photo and labels its parts. A photo is an array, a path or a PIL image, of any size."""

    kind, shipped = KIND, Path(__file__).with_name("weights")

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto", detector: Detector | None = None) -> None:
        super().__init__(stored, dtype)
        self.detector = detector or Detector.load(dtype=dtype)
        self.classes, params = Classes(tuple(self.description["classes"])), stored.networks.get(KIND, {})
        self._network = ParserNet(len(self.classes), dtype=precision.compute_dtype(dtype), **self.description["model"])
        if not stored.is_checked:
            bundle.check_weights(params, self._network.first_weights, "The parser")
        self.resolution, self._params = self._network.resolution, jax.device_put(bundle.in_float32(params))
        self._cache, self._threads = LRUCache[np.ndarray](_REMEMBERED_VIEWS), parallel.JitPool()

    def __call__(self, photo: PhotoLike | list[PhotoLike], face: int | None = None, aligned: bool = False) -> Any:
        """Returns uint8 class ids, as (height, width).

        Args:
            photo: One photo, or a batch.
            face: Which face, counted from 1, the largest.
            aligned: Whether to label the face's 512 px crop instead of the whole photo.
        """
        items, names, batched = batching.pictures(photo, "The photo")
        faces = (self.find(item, face, name) for item, name in zip(items, names, strict=True))
        return batching.collect([found.mask if aligned else found.photo_mask() for found in faces], batched)

    def find(self, photo: PhotoLike, face: int | None = None, name: str = "The photo") -> Face:
        """Returns a `Face` of `photo`, which may stand wherever a photo does. `face` counts from 1, the largest.

        Messages call the photo `name`. A parser of other classes than the 19 takes the photo's middle square.
        """
        if isinstance(photo, Face):
            return photo
        if face is not None and (not isinstance(face, int | np.integer) or face < 1):
            raise InputError(f"Faces are counted from 1, the largest, so {face!r} names none.")
        name, number, seen = batching.name_of(photo, name), face or 1, list[Face]()
        for batch in self._search(photo, name):
            if len(seen := seen + batch) >= number:
                break
        if not seen:
            raise NoFaceError(
                f"No face was found in {name}. It must be {SMALLEST_FACE} px or wider, and not mostly hidden.", name
            )
        centres = (other.crop.centre for other in seen)
        places = ", ".join(f"{n} at x {c.real:.0f}, y {c.imag:.0f}" for n, c in enumerate(centres, 1))
        if number > len(seen):
            raise PictureError(f"{name} has no face {number}. Its faces are: {places}.", name)
        if face is None and len(seen) > 1:
            notify(f"{name} shows several faces: {places}. The largest is used; --face or --donor-face picks another.")
        return seen[number - 1]

    def faces(self, photo: PhotoLike, name: str = "The photo") -> list[Face]:
        """Returns every `Face` of `photo`, largest first, or none. Each is labelled when its mask is first read."""
        if isinstance(photo, Face):
            return [photo]
        return list(itertools.chain(*self._search(photo, batching.name_of(photo, name))))

    def _search(self, source: np.ndarray | Image.Image | PathLike, name: str) -> Iterator[list[Face]]:
        pixels, alpha = images.colours_and_alpha(picture := images.open_any(source, name))
        photo, middle = Photo(pixels), Crop.middle(*pixels.shape[:2])

        def framed(crop: Crop) -> Face:
            face = Face(name, photo, crop, None, self._parse, alpha, profiles.of_rgb(picture))
            if not self.classes.is_face:
                return face
            return dataclasses.replace(face, find_others=self.detector.beside, find_hair=self._possible_hair)

        if not self.classes.is_face:
            yield [framed(middle)]
            return
        batch = None
        for batch in self.detector.search(photo):
            crops = (face.crop for face in batch if not face.is_drawn)
            yield [framed(middle if photo.is_aligned_to(crop) else crop) for crop in crops]
        if batch is None and photo.is_aligned_to(middle) and middle.side >= 2 * SMALLEST_FACE:
            face = framed(middle)  # The detector misses some profiles that the parser labels well.
            yield [face] if _is_aligned_face(face.mask) else []

    def evaluate(self, data: PathLike | None = None, split: str | None = None) -> dict[str, Any]:
        """Returns pixel accuracy, each class's IoU and mIoU on the aligned test photos of `split` in `data`."""
        from face_core.metrics import mask_scores  # The data libraries are slow to import.

        return mask_scores.score(mask_scores.held_out(self, data, split), FIELDS, self.label_batch)

    def label_batch(self, batch: dict[str, np.ndarray]) -> np.ndarray:
        """Returns the masks of a data set's batch, whose photos are aligned."""
        return np.stack(self._threads.each("parse", self.as_framed, list(batch["image"])))

    def as_framed(self, pixels: np.ndarray) -> np.ndarray:
        """Labels the square RGB pixels of an aligned face, without looking for the face."""
        return self._parse(Photo(pixels), Crop.middle(len(pixels), len(pixels)), len(pixels))

    def as_face(self, pixels: np.ndarray, name: str = "The photo") -> Face:
        """Returns the `Face` of the square RGB pixels of an aligned face, without looking for it."""
        return Face(name, Photo(pixels), Crop.middle(len(pixels), len(pixels)), None, self._parse)

    def _cached_logits(self, pixels: np.ndarray) -> np.ndarray:
        """Labelling an aligned face at any size sees the same pixels."""
        seen = self._cache.get(key := pixels.tobytes())
        return self._cache.put(key, np.asarray(_logits(self._network, self._params, pixels))) if seen is None else seen

    def _view(self, photo: Photo, crop: Crop, is_mirrored: bool) -> np.ndarray:
        """The logits of a crop, or those that its mirror image gives."""
        pixels = photo.cut(crop, self.resolution)
        if is_mirrored:
            return self._cached_logits(pixels[:, ::-1])[:, ::-1].take(self.classes.mirrored(), -1)
        return self._cached_logits(pixels)

    def _voted_logits(self, photo: Photo, crop: Crop, side: int) -> np.ndarray | None:
        """The mean of several views: mirrored, where the classes say what a mirror does, and wider ones."""
        is_square = crop == Crop.middle(*photo.pixels.shape[:2])
        sees_wider = not is_square and self.description.get("sees_wide_views", False)  # If it was trained on them.
        if side > CANVASES[0] and not (is_square or sees_wider):
            return None
        votes = [self._view(photo, crop, sees_wider and side == _MIRRORED_CANVAS)]
        if (side == SIDE or not sees_wider) and not self.classes.is_numbered:
            votes.append(self._view(photo, crop, True))
        for wider in _WIDER_VIEWS[side] if sees_wider else ():
            view = self._view(photo, crop.widened(wider / side), wider == _MIRRORED_CANVAS)
            votes.append(np.asarray(_outline_votes(view, wider / side)))
        return sum(votes[1:], votes[0]) / len(votes)

    def _parse(self, photo: Photo, crop: Crop, side: int) -> np.ndarray:
        """Labels a photo's middle square at any `side`, or else a face's crop or canvas of that side."""
        logits = self._voted_logits(photo, crop, side)
        return np.zeros((side, side), np.uint8) if logits is None else np.ascontiguousarray(_labels_at(logits, side))

    def _possible_hair(self, photo: Photo, crop: Crop, side: int) -> np.ndarray:
        if (logits := self._voted_logits(photo, crop, side)) is None:
            return np.zeros((side, side), bool)
        return cv2.resize(logits[..., FACE.names.index("hair")] - logits.max(-1), (side, side)) > np.log(
            _LEAST_HAIR_ODDS
        )
