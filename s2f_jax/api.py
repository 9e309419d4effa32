"""Turns sketches into faces, and shifts their attributes."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from face_core.errors import InputError, PictureError, check_choice
from face_core.io import PathLike, batching, bundle, images, torch_files
from face_core.io.stored_model import StoredModel
from face_core.nn import precision
from face_core.photo.crops import Crop
from face_core.photo.detector.api import Detector
from face_core.photo.face import Face
from face_core.photo.finishing import finished
from face_core.photo.parser.api import Parser, PhotoLike
from face_core.runtime import parallel
from face_core.runtime.caches import LRUCache
from face_core.sketches import drawings, tracing
from s2f_jax import from_torch
from s2f_jax.architecture import DISCRIMINATORS, KIND, Architecture
from s2f_jax.editing import carry
from s2f_jax.editing.runner import Runner
from s2f_jax.model import S2FGANNet

Picture = np.ndarray | PathLike | Image.Image
Pictures = Picture | Sequence[Picture]
MAX_SHIFT = 100
_REMEMBERED_SKETCHES, _REMEMBERED_PHOTOS = 256, 4


class S2FGAN(StoredModel):
    """Turns sketches into faces, and shifts their `attributes`. `module` is its Flax network.

    A picture is a uint8 array, a path or a PIL image, of any size. A list or a leading axis makes a batch, and so
    does a list of strengths for an attribute. Faces come back as uint8 RGB at the model's resolution.
    """

    kind, shipped = KIND, Path(__file__).with_name("weights")
    worn = "bangs", "eyeglasses"  # The generator draws these too coarsely to lay them on a photo.

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        self.architecture, self.params = Architecture(**stored.description["model"]), _inferring(stored.networks)
        self.attributes, self.resolution = self.architecture.attributes, self.architecture.resolution
        self.module = S2FGANNet(self.architecture, precision.compute_dtype(dtype))
        if not stored.is_checked:
            bundle.check_weights(self.params, lambda key: _inferring(self.module.first_weights(key)), "The model")
        self._run, self._cached_codes = Runner(self.module, self.params), LRUCache[np.ndarray](_REMEMBERED_SKETCHES)
        self._likenesses = LRUCache[tuple[np.ndarray, np.ndarray]](_REMEMBERED_PHOTOS)  # A code, and its face.
        super().__init__(stored._replace(networks=self.params), dtype)

    @classmethod
    def from_torch(
        cls, path: PathLike | Mapping[str, np.ndarray], dtype: str = "auto", attributes: Sequence[str] | None = None
    ) -> Self:
        """Returns the model in the authors' checkpoint or state dict. `attributes` default to the paper's twelve."""
        state = path if isinstance(path, Mapping) else torch_files.read_state(path)
        arch, params = from_torch.convert(state, attributes)
        description = {"kind": KIND, "model": dataclasses.asdict(arch), "attributes": arch.attributes, "data": None}
        return cls(bundle.Bundle(description, params), dtype)

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        """The float32 weights, without the discriminators', for `module.apply(variables, ink)`."""
        return bundle.as_variables(self.params)

    @functools.cached_property
    def _detector(self) -> Detector:
        return Detector.load(dtype=self.dtype)

    @functools.cached_property
    def _parser(self) -> Parser:
        return Parser.load(dtype=self.dtype, detector=self._detector)

    def __call__(
        self, sketch: Pictures, /, refine: float = 0.0, colours: Pictures | None = None, **shifts: ArrayLike
    ) -> np.ndarray:
        """Returns the face of a sketch, as in `s2f(sketch, smiling=2)`.

        Args:
            sketch: A drawing in any pen and frame.
            refine: From 0, as drawn, to 1, the nearest usual face.
            colours: An aligned photo, or its code, for the fine layers to follow.
            shifts: What to add to each attribute's score, from -100 to 100. A shift of 2 turns one on.
        """
        self._shifts(shifts)
        return self.decode(self.edit(self.refine(self.encode_sketch(sketch), refine), **shifts), colours)

    def encode_sketch(self, sketch: Pictures) -> np.ndarray:
        """Returns the code of `sketch`. Recent sketches are remembered, so that moving a slider only decodes."""
        given = batching.pictures(sketch, "The sketch")

        def look_up(row: int) -> tuple[bytes, np.ndarray]:
            """Gives the code of a known sketch, and the lines of a new one."""
            picture = images.open_any(given.items[row], given.names[row])
            code = self._cached_codes.get(key := _digest(picture))
            return key, self.read(picture, given.names[row]) if code is None else code

        found = parallel.each(look_up, range(len(given.items)))
        codes, new = dict(found), {key: lines for key, lines in found if lines.ndim == 2}
        for key, code in zip(new, self._run("encode_sketch", list(new.values())) if new else (), strict=True):
            codes[key] = self._cached_codes.put(key, code.copy())
        return _unbatch(np.stack([codes[key] for key, _ in found]), given.batched)

    def encode_prepared(self, sketches: np.ndarray) -> np.ndarray:
        """Returns the codes of a batch of sketches that need no reading: those of prepared data, or from `read`."""
        return self._run("encode_sketch", sketches)

    def encode_photo(self, photo: Pictures) -> np.ndarray:
        """Returns the code of a photo's middle square, which should frame the face as CelebA-HQ does."""
        if self.architecture.variant == "ndis":
            raise InputError("An ndis model has no photo encoder. Trace the photo into a sketch instead.")
        photos, batched = batching.squares(photo, self.resolution)
        codes, size = self._run("encode_photo", photos), self.architecture.code_size
        if self.architecture.layout_channels:  # Only lines give a layout.
            codes[:, size:] = self._run("encode_sketch", self.trace(photos))[:, size:]
        return _unbatch(codes, batched)

    def edit_photo(
        self, photo: PhotoLike, /, face: int | None = None, colours: Picture | None = None, **shifts: ArrayLike
    ) -> np.ndarray:
        """Returns the whole `photo` at its own size, with only the attributes changed, or a frame for each strength.

        It is RGB, or RGBA if it has alpha. `face` counts from 1, the largest. The rest is as in a call of the model.
        """
        self._shifts(shifts)
        if worn := [name for name in self.worn if np.any(shifts.get(name, 0))]:
            raise InputError(f"{worn[0]} needs new pixels, which fm_jax.PhotoEditor().edit paints into a photo.")
        found = photo if isinstance(photo, Face) else self._parser.find(photo, face)
        crop = found.aligned(self.resolution)
        if (known := self._likenesses.get(key := crop.tobytes())) is None:
            known = self._likenesses.put(key, (code := self.encode_photo(crop), self.decode(code)))
        code, before = known
        after = self.decode(self.edit(code, **shifts), colours)
        found.check_frames(count := len(after) if after.ndim == 4 else 1)
        frames = (finished(found, carry.carried(found, before, frame)) for frame in after.reshape(count, *before.shape))
        return _unbatch(np.fromiter(frames, np.dtype((np.uint8, found.shape)), count), after.ndim == 4)

    def edit(self, code: ArrayLike, /, **shifts: ArrayLike) -> np.ndarray:
        """Returns `code` with `shifts` added to its scores, which are about -1 without an attribute and 1 with it."""
        codes, moves = self._codes(code), self._shifts(shifts)
        edited = self._run("edit", *_aligned(codes, moves)) if moves.any() else _aligned(codes, moves)[0].copy()
        return _unbatch(edited, max(codes.ndim, moves.ndim) > 1)

    def decode(self, code: ArrayLike, colours: Pictures | None = None) -> np.ndarray:
        """Returns the face of `code`. With `colours`, a photo or its code, the fine layers follow that instead."""
        codes = fine = self._codes(code)
        if colours is not None:
            is_code = isinstance(colours, np.ndarray | jax.Array) and colours.dtype.kind == "f"
            fine = self._codes(colours) if is_code else self.encode_photo(colours)
        return _unbatch(self._run("decode", *_aligned(codes, fine)), max(codes.ndim, fine.ndim) > 1)

    def refine(self, code: ArrayLike, strength: float = 1.0) -> np.ndarray:
        """Returns a rough sketch's `code`, moved towards the training sketches' by a `strength` from 0 to 1."""
        codes = self._codes(code)
        if not 0 <= strength <= 1:
            raise InputError(f"refine must be from 0 to 1, not {strength}.")
        if not strength:
            return codes
        if not self.architecture.centres:
            raise InputError("Refining needs cluster centres. Fit some: faces import CHECKPOINT OUT --data DATA")
        return _unbatch(self._run("refine", *_aligned(codes, np.full(1, strength, np.float32))), codes.ndim > 1)

    def scores(self, code: ArrayLike) -> np.ndarray:
        """Returns how much `code` has of each of `attributes`."""
        codes = self._codes(code)
        return _unbatch(self._run("scores", np.atleast_2d(codes)), codes.ndim > 1)

    def head_box(self, sketch: Picture, name: str = "The sketch") -> tuple[float, float, float, float]:
        """Returns the `box` that `read` finds for a drawing."""
        return drawings.head_frame(images.open_any(sketch, name), name, self._detector.largest).placement

    def read(
        self, sketch: Picture, name: str = "The sketch", keep_frame: bool = False, box: Sequence[float] | None = None
    ) -> np.ndarray:
        """Returns a drawing as this model reads it: thin black lines on white, 256 px square.

        Messages call it `name`. Unless `keep_frame`, a small, turned or off-centre head is framed as in a photo.
        A `box` gives that frame: its centre's x and y and its side, in pixels, and perhaps its clockwise degrees.
        """
        picture = images.open_any(sketch, name)
        if box is not None:
            return drawings.tidy_within(picture, name, _checked_frame(box, picture, name))
        if self.description["data"] is None and drawings.is_clean(picture):  # An import gives its authors' result.
            return np.asarray(picture.convert("L"))
        return drawings.tidy(picture, name, not keep_frame, self._detector.largest)

    @staticmethod
    def trace(photo: Pictures) -> np.ndarray:
        """Returns a sketch of a photo's middle square, made as `faces prepare` makes them."""
        photos, batched = batching.squares(photo, drawings.SIDE)
        lines = np.stack(parallel.each(lambda square: tracing.trace(Image.fromarray(square)), photos))
        return _unbatch(np.where(lines < drawings.INK, np.uint8(0), np.uint8(255)), batched)

    def with_centres(self, data: PathLike) -> "S2FGAN":
        """Returns this model with cluster centres of the training sketches in `data`, which an import lacks."""
        from s2f_jax.editing import calibrate  # The data libraries are slow to import, and editing does not need them.

        centres = calibrate.centres(self._run, data, self.description["data"] or {})
        description = self.description | {"model": self.description["model"] | {"centres": len(centres)}}
        return S2FGAN(bundle.Bundle(description, self.params | {"centres": {"codes": centres}}), self.dtype)

    def calibrated(self, data: PathLike) -> "S2FGAN":
        """Returns this model with stronger and more natural edits, fitted to the training faces in `data`."""
        from s2f_jax.editing import calibrate

        params = calibrate.follow_faces(self._run, data, self.description["data"] or {})
        return S2FGAN(bundle.Bundle(self.description | {"calibrated": True}, params), self.dtype)

    def evaluate(
        self, data: PathLike | None, classifier: PathLike, split: str | None = None, shift: float = 3.0
    ) -> dict[str, Any]:
        """Returns each attribute's edit accuracy and leakage under `shift`, by `classifier`, on `split` of `data`."""
        from s2f_jax.evaluation import edit_scores

        return edit_scores.edit_accuracy(self, data, classifier, split, shift, self.dtype)

    def _codes(self, value: Any) -> np.ndarray:
        codes, size = np.asarray(value), self.architecture.code_size + self.architecture.layout_size
        if codes.dtype.kind != "f" or codes.shape[-1:] != (size,) or codes.ndim > 2 or not codes.size:
            raise InputError(f"A code is {size} floats, as encode_sketch gives, not {codes.dtype} {codes.shape}.")
        if not np.isfinite(codes).all():
            raise InputError("Codes must be finite.")
        return codes.astype(np.float32, copy=False)

    def _shifts(self, named: Mapping[str, Any]) -> np.ndarray:
        """Returns (attributes,), or (rows, attributes) if any strength is a list."""
        columns = {}
        for name, strength in named.items():
            check_choice("The attribute", name, self.attributes)
            values = np.asarray(strength)
            is_numbers = values.dtype.kind in "iuf" and values.ndim <= 1 and values.size
            if not (is_numbers and (abs(values) <= MAX_SHIFT).all()):
                raise InputError(
                    f"{name} must be a number from -{MAX_SHIFT} to {MAX_SHIFT} or a list, not {strength!r}."
                )
            columns[self.attributes.index(name)] = values
        count = batching.common_count(*(values.size for values in columns.values()))
        shifts = np.zeros((count, len(self.attributes)), np.float32)
        for column, values in columns.items():
            shifts[:, column] = values
        return _unbatch(shifts, any(values.ndim for values in columns.values()))


def _inferring(networks: Mapping[str, Any]) -> dict[str, Any]:
    return {name: weights for name, weights in networks.items() if name not in DISCRIMINATORS}


def _checked_frame(box: Sequence[float], picture: Image.Image, name: str) -> Crop:
    if len(box) not in (3, 4) or not np.isfinite(box).all():
        raise InputError(f"A box is its centre's x and y, its side, and perhaps its degrees, not {box!r}.")
    if not (0 <= box[0] <= picture.width and 0 <= box[1] <= picture.height and 1 <= box[2] <= 4 * max(picture.size)):
        raise PictureError(f"The box does not lie on {name}, which is {picture.width} x {picture.height} px.", name)
    return Crop.of(*box)


def _digest(picture: Image.Image) -> bytes:
    header = picture.mode, picture.size, picture.getpalette("RGBA"), picture.info.get("transparency")
    return hashlib.sha256(ascii(header).encode() + picture.tobytes()).digest()


def _aligned(*arrays: np.ndarray) -> list[np.ndarray]:
    """Repeats single rows to the length of the others."""
    tables = [np.atleast_2d(array) for array in arrays]
    count = batching.common_count(*map(len, tables))
    return [np.broadcast_to(table, (count, table.shape[1])) for table in tables]


def _unbatch(rows: np.ndarray, batched: bool) -> np.ndarray:
    return rows if batched else rows[0]
