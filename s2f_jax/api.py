"""The public face of S2FGAN."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from face_core import batching, bundle, compiling, images, parallel, torch_files
from face_core.errors import InputError, check_choice
from face_core.files import PathLike
from face_core.memory import Memory
from face_core.sketches import drawings, tracing
from s2f_jax import from_torch
from s2f_jax.inference import Runner
from s2f_jax.model import CRITICS, KIND, Architecture

Picture = np.ndarray | PathLike | Image.Image
Pictures = Picture | Sequence[Picture]
MAX_SHIFT = 100
_REMEMBERED_SKETCHES = 256
_SHIPPED = Path(__file__).with_name("weights")


class S2FGAN:
    """Turns sketches into faces, and shifts their attributes.

    A picture is a uint8 array, a path or a PIL image, of any size. A list or a leading axis makes a batch, and so
    does a list of strengths for an attribute. Faces come back as uint8 RGB at the model's resolution.
    """

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        self.description = stored.description
        self.architecture = Architecture(**self.description["model"])
        self.attributes, self.resolution = self.architecture.attributes, self.architecture.resolution
        params, expected = (
            {name: own for name, own in named.items() if name.partition("/")[0] not in CRITICS}
            for named in (stored.networks, compiling.weight_shapes(self.architecture))
        )
        bundle.check_weights(params, expected, "The model")
        self._run = Runner(self.architecture, params, dtype)
        self._seen = Memory[np.ndarray](_REMEMBERED_SKETCHES)

    @classmethod
    def load(cls, path: PathLike | None = None, dtype: str = "auto") -> "S2FGAN":
        """Opens an export or a workdir, or with no path, the shipped weights."""
        return cls(bundle.load(_SHIPPED if path is None else path, KIND), dtype)

    @classmethod
    def from_torch(
        cls, path: PathLike | Mapping[str, np.ndarray], dtype: str = "auto", attributes: Sequence[str] | None = None
    ) -> "S2FGAN":
        """Opens a checkpoint of the authors' code, or its state dict. The attributes default to the paper's."""
        arch, params = from_torch.convert(
            path if isinstance(path, Mapping) else torch_files.read_state(path), attributes
        )
        description = {"kind": KIND, "model": dataclasses.asdict(arch), "attributes": arch.attributes, "data": None}
        return cls(bundle.Bundle(description, params), dtype)

    @property
    def params(self) -> dict[str, Any]:
        return self._run.params

    def save(self, path: PathLike, half: bool = False) -> None:
        """Writes an export: `config.json` and `weights.safetensors`, in float16 if `half`. Critics are left out."""
        bundle.Bundle(self.description, self.params).save(path, half)

    def __call__(
        self, sketch: Pictures, /, refine: float = 0.0, colours: Pictures | None = None, **shifts: ArrayLike
    ) -> np.ndarray:
        """Draws a sketch's face, as in `s2f(sketch, smiling=2)`. See `refine` and `decode` for the options."""
        self._shifts(shifts)
        return self.decode(self.edit(self.refine(self.encode_sketch(sketch), refine), **shifts), colours)

    def encode_sketch(self, sketch: Pictures) -> np.ndarray:
        """Returns a sketch's code. Recent sketches are remembered, so that moving a slider only decodes."""
        given = batching.pictures(sketch, "The sketch")

        def look_up(row: int) -> tuple[bytes, np.ndarray]:
            """Gives the code of a known sketch, and the lines of a new one."""
            picture = images.open_any(given.items[row], given.names[row])
            code = self._seen.get(key := _digest(picture))
            return key, self.read(picture, given.names[row]) if code is None else code

        found = parallel.each(look_up, range(len(given.items)))
        codes, new = dict(found), {key: lines for key, lines in found if lines.ndim == 2}
        for key, code in zip(new, self._run("encode_sketch", list(new.values())) if new else (), strict=True):
            codes[key] = self._seen.keep(key, code.copy())
        return _unbatch(np.stack([codes[key] for key, _ in found]), given.batched)

    def encode_prepared(self, sketches: np.ndarray) -> np.ndarray:
        """Returns the codes of a batch of sketches that need no reading: those of prepared data, or from `read`."""
        return self._run("encode_sketch", sketches)

    def encode_photo(self, photo: Pictures) -> np.ndarray:
        """Returns the code of a photo's middle square, which should frame the face as CelebA-HQ does."""
        if self.architecture.variant == "ndis":
            raise InputError("An ndis model has no photo encoder. Trace the photo into a sketch instead.")
        photos, batched = batching.squares(photo, self.resolution)
        return _unbatch(self._run("encode_photo", photos), batched)

    def edit(self, code: ArrayLike, /, **shifts: ArrayLike) -> np.ndarray:
        """Shifts attributes. A score is about -1 without the attribute and 1 with it, so 2 or more turns one over."""
        codes, moves = self._codes(code), self._shifts(shifts)
        edited = self._run("edit", *_aligned(codes, moves)) if moves.any() else _aligned(codes, moves)[0].copy()
        return _unbatch(edited, max(codes.ndim, moves.ndim) > 1)

    def decode(self, code: ArrayLike, colours: Pictures | None = None) -> np.ndarray:
        """Draws a code. With `colours`, a photo or its code, the fine layers follow that instead."""
        codes = fine = self._codes(code)
        if colours is not None:
            is_code = isinstance(colours, np.ndarray | jax.Array) and colours.dtype.kind == "f"
            fine = self._codes(colours) if is_code else self.encode_photo(colours)
        return _unbatch(self._run("decode", *_aligned(codes, fine)), max(codes.ndim, fine.ndim) > 1)

    def refine(self, code: ArrayLike, strength: float = 1.0) -> np.ndarray:
        """Moves a rough sketch's code towards those of the training sketches, from not at all (0) to wholly (1)."""
        codes = self._codes(code)
        if not 0 <= strength <= 1:
            raise InputError(f"refine must be from 0 to 1, not {strength}.")
        if not strength:
            return codes
        if not self.architecture.centres:
            raise InputError(
                "This model has no cluster centres to refine with. Fit some: faces import CHECKPOINT OUT --data DATA"
            )
        return _unbatch(self._run("refine", *_aligned(codes, np.full(1, strength, np.float32))), codes.ndim > 1)

    def scores(self, code: ArrayLike) -> np.ndarray:
        """Returns how much a code has of each of `attributes`."""
        codes = self._codes(code)
        return _unbatch(self._run("scores", np.atleast_2d(codes)), codes.ndim > 1)

    def read(self, sketch: Picture, name: str = "The sketch", keep_frame: bool = False) -> np.ndarray:
        """Returns a drawing as this model reads it: thin black lines on white, 256 px square.

        With `keep_frame`, a small or off-centre drawing is not moved or enlarged.
        """
        picture = images.open_any(sketch, name)
        if self.description["data"] is None and drawings.is_clean(picture):  # An import gives its authors' result.
            return np.asarray(picture.convert("L"))
        return drawings.tidy(picture, name, not keep_frame)

    @staticmethod
    def trace(photo: Pictures) -> np.ndarray:
        """Returns a sketch of a photo's middle square, made as `faces prepare` makes them."""
        photos, batched = batching.squares(photo, drawings.SIDE)
        lines = np.stack(parallel.each(lambda square: tracing.trace(Image.fromarray(square)), photos))
        return _unbatch(np.where(lines < drawings.INK, np.uint8(0), np.uint8(255)), batched)

    def with_centres(self, data: PathLike) -> "S2FGAN":
        """Returns this model with cluster centres of the data's training sketches, which an import lacks."""
        from s2f_jax import calibrate  # The data libraries are slow to import, and editing does not need them.

        centres = calibrate.centres(self._run, data, self.description["data"] or {})
        description = self.description | {"model": self.description["model"] | {"centres": len(centres)}}
        return S2FGAN(bundle.Bundle(description, self.params | {"centres": {"codes": centres}}), str(self._run.dtype))

    def calibrated(self, data: PathLike) -> "S2FGAN":
        """Returns this model with stronger and more natural edits, fitted to the data's training faces."""
        from s2f_jax import calibrate

        params = calibrate.follow_faces(self._run, data, self.description["data"] or {})
        return S2FGAN(bundle.Bundle(self.description | {"calibrated": True}, params), str(self._run.dtype))

    def evaluate(
        self, data: PathLike | None, classifier: PathLike, split: str | None = None, shift: float = 3.0
    ) -> dict[str, Any]:
        """Turns each attribute of each test sketch over by `shift`, and counts how often a classifier sees that."""
        from s2f_jax import evaluate

        return evaluate.edit_accuracy(self, data, classifier, split, shift, str(self._run.dtype))

    def _codes(self, value: Any) -> np.ndarray:
        codes, size = np.asarray(value), self.architecture.code_size
        if codes.dtype.kind != "f" or codes.shape[-1:] != (size,) or codes.ndim > 2 or not codes.size:
            raise InputError(
                f"A code is {size} floats, as encode_sketch gives, not {codes.dtype} of shape {codes.shape}."
            )
        if not np.isfinite(codes).all():
            raise InputError("Codes must be finite.")
        return codes.astype(np.float32, copy=False)

    def _shifts(self, named: Mapping[str, Any]) -> np.ndarray:
        """Returns (attributes,), or (rows, attributes) if any strength is a list."""
        columns = {}
        for name, strength in named.items():
            check_choice("The attribute", name, self.attributes)
            values = np.asarray(strength)
            if (
                values.dtype.kind not in "iuf"
                or values.ndim > 1
                or not values.size
                or not (abs(values) <= MAX_SHIFT).all()
            ):
                raise InputError(
                    f"{name} must be a number from -{MAX_SHIFT} to {MAX_SHIFT}, or a list of them, not {strength!r}."
                )
            columns[self.attributes.index(name)] = values
        count = batching.common_count(*(values.size for values in columns.values()))
        shifts = np.zeros((count, len(self.attributes)), np.float32)
        for column, values in columns.items():
            shifts[:, column] = values
        return _unbatch(shifts, any(values.ndim for values in columns.values()))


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
