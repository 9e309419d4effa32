"""Draws aligned masks as photos, with SEAN."""

import functools
from collections.abc import Mapping
from typing import Any, Self

import cv2
import jax
import numpy as np

from face_core.errors import InputError, check_choice, notify
from face_core.io import PathLike, batching, bundle, images, masks, torch_files
from face_core.io.masks import MaskLike
from face_core.io.stored_model import StoredModel
from face_core.nn import convolution, pictures, precision
from face_core.nn.layers import DERIVED
from face_core.parts import Classes
from face_core.photo import regions
from face_core.photo.crops import paste
from face_core.photo.face import SIDE, Face
from face_core.photo.parser.api import Parser, PhotoLike
from fm_jax.photo.interface import Edit
from fm_jax.photo.sean import fast, from_torch, windows
from fm_jax.photo.sean.model import KIND, SeanNet, draw_noise, has_style

Style = PhotoLike | tuple[MaskLike, MaskLike]  # Also the array that `styles` returns.
_MARGIN, _FEATHER = 6, 14  # Pixels of the aligned mask around a change that are drawn, and over which that fades out.
_MOST_AVERAGED = 200


@jax.jit(static_argnums=0)
def _encode(network: SeanNet, variables: Any, photo: jax.Array, labels: jax.Array) -> Any:
    with precision.matmul_precision(network.dtype):
        return fast.bind(network, variables).encode(pictures.to_signed(photo[None], len(labels)), labels[None])[0]


@jax.jit(static_argnums=0)
def _noise(side: int, seed: int) -> Any:
    """A program of its own, or XLA would draw each value again for every channel."""
    return draw_noise(jax.random.key(seed), (1, side, side))


@jax.jit(static_argnums=0)
def _draw(network: SeanNet, variables: Any, labels: jax.Array, styles: jax.Array, noise: Any, tables: Any) -> jax.Array:
    with precision.matmul_precision(network.dtype):
        return pictures.to_bytes(fast.bind(network, variables, tables).draw(labels[None], styles[None], noise)[0])


@jax.jit(static_argnums=0)
def _derive(network: SeanNet, variables: Any) -> Any:
    labels = np.zeros((1, network.resolution, network.resolution), np.uint8)
    with precision.matmul_precision(np.float32):
        inputs = np.zeros((*labels.shape, 3), np.float32), labels, draw_noise(jax.random.key(0), labels.shape)
        return fast.bind(network, variables)(*inputs, mutable=DERIVED)[1]


class Renderer(StoredModel):
    """Draws aligned masks as photos, with each part in the style of any photo.

    A style is a photo, which the shipped parser aligns and labels; an aligned photo with its mask, as a tuple; or the
    array that `styles` returns.
    """

    kind = KIND
    without_weights = (
        "No SEAN weights are shipped. Import the authors' (faces import latest_net_G.pth OUT), "
        "or train some with configs/renderer.py, and name that folder."
    )

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto", label_order: str = "auto") -> None:
        check_choice("The label order", label_order, masks.LABEL_ORDERS)
        self._weights, self.classes = stored.networks.get(KIND, {}), Classes(tuple(stored.description["classes"]))
        super().__init__(stored._replace(networks={KIND: self._weights}), dtype)
        self._network = SeanNet(len(self.classes), dtype=precision.compute_dtype(dtype), **self.description["model"])
        self.label_order, self.resolution = label_order, self._network.resolution
        bundle.check_weights(self._weights, self._network.first_weights, "SEAN")

    @classmethod
    def from_torch(cls, path: PathLike | Mapping[str, np.ndarray], dtype: str = "auto") -> Self:
        """Returns the renderer in the authors' checkpoint, or in its state dict."""
        network, variables = from_torch.convert(path if isinstance(path, Mapping) else torch_files.read_state(path))
        return cls(bundle.imported(KIND, network.sizes(), {KIND: variables}, network.classes), dtype)

    def with_mean_styles(self, data: PathLike) -> "Renderer":
        """Returns a copy with the mean styles of training faces in `data`. The authors' checkpoint has none."""
        from face_core.data import batches, sources  # Slow to import, and rendering does not need them.

        dataset, fields = sources.open_dataset(data, max(256, self.resolution)), ("image", "mask")
        if dataset.classes != self.classes:
            raise InputError(f"The classes of {data} are not the renderer's: {', '.join(self.classes.names)}.")
        rows, _ = dataset.rows(fields, dataset.choose_split("auto", "frankenmask"))
        read = batches.with_progress(dataset, rows[:_MOST_AVERAGED], fields, "Averaging styles")
        styles = np.stack([self._styles(*face) for batch in read for face in zip(*map(batch.get, fields), strict=True)])
        means = {"styles": {"mean": styles.sum(0) / np.maximum(1, has_style(styles).sum(0))}}
        return Renderer(bundle.Bundle(self.description, {KIND: self._weights | means}), self.dtype, self.label_order)

    def styles(self, style: Style) -> np.ndarray:
        """Returns a style for each class, as (classes, size). That of a part which the photo lacks is zeros."""
        if isinstance(style, np.ndarray) and style.dtype.kind == "f":
            if style.shape != (shape := self._weights["styles"]["mean"].shape) or not np.isfinite(style).all():
                raise InputError(f"Styles are finite floats of shape {shape}, and pictures are uint8.")
            return style.astype(np.float32)
        if isinstance(style, tuple):
            photo, mask = style
            picture = images.open_any(photo, batching.name_of(photo, "The photo"))
            return self._styles(images.square(picture, self.resolution), self._read(mask))
        if not isinstance(style, Face) and not self.classes.is_face:
            raise InputError("The shipped parser does not know this renderer's classes. Give each photo's mask too.")
        face = style if isinstance(style, Face) else self._parser.find(style, name="The style's photo")
        return self._styles(face.aligned(self.resolution), face.mask)

    def __call__(self, mask: Any, style: Style | None = None, /, seed: int = 0, **parts: Style) -> np.ndarray:
        """Returns a mask or a batch as uint8 RGB, as in `renderer(mask, photo, hair=other)`.

        `parts` have their own styles, and `style` serves the rest, or else their mean does. `seed` picks the noise.
        """
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
            raise InputError(f"seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")
        self.classes.select_distinct(parts)
        styles = np.zeros_like(self._weights["styles"]["mean"], np.float32) if style is None else self.styles(style)
        for part, source in parts.items():
            labels = list(self.classes.select(part))
            if not (taken := self.styles(source)[labels]).any():
                raise InputError(f"The photo for the style of {part} shows no {part}.")
            styles[labels] = np.where(has_style(taken), taken, styles[labels])
        items, names, batched = batching.pictures(mask, "The mask")
        drawn = [self._draw(self._read(item, name), styles, seed) for item, name in zip(items, names, strict=True)]
        return batching.collect(drawn, batched)

    def render(self, edit: Edit) -> np.ndarray:
        """Returns the target's photo, with what `edit` has changed drawn and blended in."""
        encode = functools.cache(self.styles)
        styles = encode(edit.target).copy()
        for label, donor in edit.donors.items():
            if not styles[label].any():
                styles[label] = encode(donor.face)[label]
        for label, face in edit.styles.items():
            if encode(face)[label].any():
                styles[label] = encode(face)[label]
        drawn = cv2.resize(self._draw(edit.mask, styles, 0), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        old, changed = edit.target.mask, regions.thick(edit.mask != edit.target.mask, 1)
        parts = {*edit.styles, *(label for label, donor in edit.donors.items() if donor.share)}
        changed |= masks.plane(edit.mask, parts) | masks.plane(old, parts)
        alpha = regions.faded(changed, _FEATHER, _MARGIN)
        # SEAN rebuilds colours only roughly, so its error around the change is carried inwards.
        error = regions.inpainted(edit.target.aligned().astype(np.float32) - drawn, (alpha < 1) & (old == edit.mask))
        pixels = edit.target.photo.pixels.copy()
        paste(pixels, edit.target.crop, drawn + error, alpha)
        return pixels

    @functools.cached_property
    def _parser(self) -> Parser:
        return Parser.load(dtype=self.dtype)

    @functools.cached_property
    def _variables(self) -> Any:
        variables = jax.device_put(bundle.in_float32(self._weights))
        return variables | _derive(self._network, variables)

    def _read(self, mask: MaskLike, name: str = "The mask") -> np.ndarray:
        return masks.read_and_tell(mask, self.classes, name, self.label_order)

    def _shrunk(self, labels: np.ndarray) -> np.ndarray:
        return images.resize_labels(labels, self.resolution, self.resolution)

    def _styles(self, photo: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.array(_encode(self._network, self._variables, photo, self._shrunk(labels)))

    def _draw(self, labels: np.ndarray, styles: np.ndarray, seed: int) -> np.ndarray:
        labels = self._shrunk(labels)
        styles = np.where(has_style(styles), styles, self._weights["styles"]["mean"].astype(np.float32))
        if lacking := [self.classes.names[label] for label in np.unique(labels[::2, ::2]) if not styles[label].any()]:
            notify(f"These weights have no mean style for {', '.join(lacking)}. Import them with data to fit some.")
        tables = windows.distinct(labels, len(self.classes)) if convolution.on_cpu() else {}
        return np.asarray(_draw(self._network, self._variables, labels, styles, _noise(self.resolution, seed), tables))
