"""The public face of the parser."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from face_core import batching, bundle, compiling, images, pictures, precision
from face_core.errors import InputError, notify
from face_core.files import PathLike
from face_core.memory import Memory
from face_core.parts import Classes
from fm_jax.parser import alignment
from fm_jax.parser.crops import Crop, Photo
from fm_jax.parser.face import SIDE, Face
from fm_jax.parser.model import KIND, Network, labels_at

PhotoLike = np.ndarray | Image.Image | PathLike | Face
_TILE, _REMEMBERED_VIEWS = 256, 8
_SHIPPED = Path(__file__).with_name("weights")


@compiling.program()
def _tile(logits: jax.Array, side: int, corner: jax.Array) -> jax.Array:
    return labels_at(logits[None], side, _TILE, corner)[0]


def _labels_at(logits: np.ndarray, side: int) -> np.ndarray:
    """In tiles, so that one program serves every side."""
    starts = range(0, side, _TILE)
    return np.block([[np.asarray(_tile(logits, side, np.array([y, x]))) for x in starts] for y in starts])[:side, :side]


@compiling.program(static=1)
def _logits(network: Network, params: Any, photo: jax.Array) -> tuple[jax.Array, jax.Array]:
    with precision.matmul_precision(network.dtype):
        logits = network.logits(params, pictures.to_signed(photo[None], network.resolution))[0]
    return logits, jax.nn.softmax(logits)


class Parser:
    """Finds the face in a photo and labels its parts. A photo is an array, a path or a PIL image, of any size."""

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        self.description, self.classes = stored.description, Classes(tuple(stored.description["classes"]))
        self._network = Network(len(self.classes), dtype=precision.compute_dtype(dtype), **self.description["model"])
        params = stored.networks.get(KIND, {})
        bundle.check_weights(params, compiling.weight_shapes(self._network), "The parser")
        self._params = jax.device_put(bundle.in_float32(params))
        self._seen = Memory[tuple[np.ndarray, np.ndarray]](_REMEMBERED_VIEWS)

    @classmethod
    def load(cls, path: PathLike | None = None, dtype: str = "auto") -> "Parser":
        """Opens an export or a workdir, or with no path, the shipped weights."""
        return cls(bundle.load(_SHIPPED if path is None else path, KIND), dtype)

    def save(self, path: PathLike, half: bool = False) -> None:
        bundle.Bundle(self.description, {KIND: self._params}).save(path, half)

    def __call__(self, photo: PhotoLike | list[PhotoLike], face: int | None = None, aligned: bool = False) -> Any:
        """Returns class ids in the photo's own frame, or if `aligned`, in its 512 px crop. Also takes a batch."""
        items, names, batched = batching.pictures(photo, "The photo")
        faces = (self.find(item, face, name) for item, name in zip(items, names, strict=True))
        masks = [found.mask if aligned else found.photo_mask() for found in faces]
        return batching.collect(masks, batched)

    def find(self, photo: PhotoLike, face: int | None = None, name: str = "The photo") -> Face:
        """Returns the largest face, or the one that `face` counts to from there. It may stand wherever a photo does.

        A parser of other classes than the 19 knows no eyes and mouth, and takes the photo's middle square.
        """
        if isinstance(photo, Face):
            return photo
        if face is not None and (not isinstance(face, int | np.integer) or face < 1):
            raise InputError(f"Faces are counted from 1, the largest, so {face!r} names none.")
        name = batching.name_of(photo, name)
        pixels, alpha = images.colours_and_alpha(images.open_any(photo, name))
        whole, number = Photo(pixels), face or 1
        crops = alignment.find(whole, self._look, number) if self.classes.is_face else [Crop.middle(*pixels.shape[:2])]
        if not crops:
            raise InputError(f"No face was found in {name}. It must be 40 px or wider, and not mostly hidden.")
        places = ", ".join(
            f"{count} at x {crop.centre.real:.0f}, y {crop.centre.imag:.0f}" for count, crop in enumerate(crops, 1)
        )
        if number > len(crops):
            raise InputError(f"{name} has no face {number}. Its faces are: {places}.")
        if face is None and len(crops) > 1:
            notify(f"{name} shows several faces: {places}. The largest is used; --face or --donor-face picks another.")
        crop = crops[number - 1]
        return Face(name, whole, crop, self._parse(whole, crop, SIDE), self._parse, alpha)

    def evaluate(self, data: PathLike | None = None, split: str | None = None) -> dict[str, Any]:
        """Scores a data set's test photos, as they are aligned there: pixel accuracy, IoU for each class and mIoU."""
        from fm_jax import evaluate  # The data libraries are slow to import, and parsing does not need them.

        return evaluate.parsing(self, evaluate.held_out(self, data, split))

    def as_framed(self, pixels: np.ndarray) -> np.ndarray:
        """Labels the square RGB pixels of an aligned face, without looking for the face."""
        return self._parse(Photo(pixels), Crop.middle(len(pixels), len(pixels)), len(pixels))

    @property
    def resolution(self) -> int:
        return self._network.resolution

    def _see(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits and chances. Finding an aligned face and labelling it, at any size, all see the same pixels."""
        seen = self._seen.get(key := pixels.tobytes())
        return seen or self._seen.keep(key, jax.device_get(_logits(self._network, self._params, pixels)))

    def _look(self, photo: Photo, crop: Crop) -> np.ndarray:
        """Each class's chances, but none outside the photo, where the parser would see parts in the reflection."""
        _, chances = self._see(photo.cut(crop, self.resolution))
        return chances * photo.covers(crop, len(chances))[..., None]

    def _parse(self, photo: Photo, crop: Crop, side: int) -> np.ndarray:
        """The mean of the photo's logits and its mirror image's, where the classes say what a mirror does."""
        logits, _ = self._see(pixels := photo.cut(crop, self.resolution))
        if not self.classes.is_numbered:
            logits = logits + self._see(pixels[:, ::-1])[0][:, ::-1].take(self.classes.mirrored(), -1)
        return np.ascontiguousarray(_labels_at(logits, side))
