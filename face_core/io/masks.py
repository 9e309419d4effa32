"""Reads masks as people save them, and writes them as palette pictures of class ids."""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from face_core.errors import InputError, PictureError, check_choice, listed, notify
from face_core.io import PathLike, batching, colour_masks, images, label_orders
from face_core.io.files import staged
from face_core.parts import Classes

MaskLike = np.ndarray | Image.Image | PathLike
LABEL_ORDERS = ("auto", *label_orders.ORDERS)
_SAMPLED, _COARSE_STEP, _MOST_MASK_COLOURS = 192, 3, 48
_THICK = 0.4  # The share of an area that is not at its edge.
_FEWEST_SPECKLES, _SPECKLED = 32, 0.3  # The second is a share of all edges.
_SMALLEST_CHECKED = 96  # In a smaller mask, real parts are one pixel wide.


class Mask(NamedTuple):
    labels: np.ndarray
    order: str  # The order that it was stored in; `labels` is always in the classes' own.


@dataclasses.dataclass(frozen=True, eq=False)
class Named:
    """Class ids that have been read, and what messages call them."""

    name: str
    labels: np.ndarray

    @classmethod
    def of(cls, face: Any) -> Self:
        """Takes one of these, or anything with a `name` and a `mask`."""
        return face if isinstance(face, cls) else cls(face.name, face.mask)


def is_photo(image: Image.Image, classes: Classes) -> bool:
    """A photo has areas in colours that no mask uses, and they are shaded: in many colours, or in speckles of a few."""
    sample = image.resize((_SAMPLED, _SAMPLED), Image.Resampling.NEAREST)
    pixels = np.asarray(images.to_rgb(sample))
    packed = pixels @ np.array([1 << 16, 1 << 8, 1], np.int32)
    if len(np.unique(packed)) <= max(_MOST_MASK_COLOURS, len(classes)) and not _speckles(packed).size:
        return False
    coarse = pixels[::_COARSE_STEP, ::_COARSE_STEP]
    is_id = coarse.max(-1) <= len(classes) + colour_masks.TOLERANCE
    is_white = coarse.min(-1) >= 255 - colour_masks.TOLERANCE  # A mask of one part.
    is_class = colour_masks.is_near_palette(coarse.reshape(-1, 3), classes).reshape(is_id.shape)
    other = ~(is_id | is_white | is_class)
    # Blur leaves other colours only in thin seams between the parts.
    inside = other[1:-1, 1:-1] & other[:-2, 1:-1] & other[2:, 1:-1] & other[1:-1, :-2] & other[1:-1, 2:]
    return bool(inside.sum() > _THICK * other.sum())


def read_and_tell(source: MaskLike, classes: Classes, name: str, order: str) -> np.ndarray:
    """As `read_mask`, and says so if it converted the label order unasked."""
    name = batching.name_of(source, name)
    labels, found = read_mask(source, classes, name, order)
    if found != "official" and order == "auto":
        notify(f"{name} is in {found} label order and was converted. Results are in the official order.")
    return labels


def read_mask(
    source: MaskLike | bytes, classes: Classes, name: str, order: str = "auto", usual_order: str | None = None
) -> Mask:
    """Returns uint8 class ids at the mask's own size, or raises an error that says why not.

    With `order` at auto, the mask is taken to be in `usual_order` (or the official one) unless its layout says no.
    A mask that is no plausible face in any order is refused.
    """
    check_choice("The label order", order, LABEL_ORDERS)
    if isinstance(source, np.ndarray):
        labels = _from_array(source, classes, name)
    else:
        labels = _from_picture(images.open_picture(source, name), classes, name)
    if not classes.is_face:
        if order not in ("auto", "official"):
            raise InputError(f"The label order {order} applies only to the 19 face classes.")
        return Mask(labels, "official")
    if order == "auto":
        order = _detect_order(labels, name, usual_order or "official")
    if order == "official":
        return Mask(labels, order)
    if labels.max() >= len(official_ids := label_orders.ORDERS[order]):
        raise PictureError(
            f"{name} holds the id {labels.max()}, but the {order} label order ends at {len(official_ids) - 1}.", name
        )
    return Mask(official_ids[labels], order)


def _detect_order(labels: np.ndarray, name: str, usual_order: str) -> str:
    likely = label_orders.likely_orders(labels, usual_order)
    if usual_order in likely:
        return usual_order
    if len(likely) == 1:
        return likely[0]
    if likely:
        raise PictureError(
            f"{name} is not in the {usual_order} label order.", name, f"Pass --label-order {' or '.join(likely)}."
        )
    raise PictureError(
        f"{name} does not look like a face in any known label order. Renumber its classes.",
        name,
        f"If it is in one of these, name it with --label-order: {', '.join(label_orders.ORDERS)}.",
    )


def _from_array(pixels: np.ndarray, classes: Classes, name: str) -> np.ndarray:
    if pixels.dtype.kind not in "uib" or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise PictureError(f"{name} must hold integer class ids in 2D, not {pixels.dtype} {pixels.shape}.", name)
    images.check_size(pixels.shape[1], pixels.shape[0], name)
    if pixels.ndim == 3:
        return _from_picture(Image.fromarray(pixels.astype(np.uint8)), classes, name)
    return _from_values(pixels, classes, name)


def _from_picture(image: Image.Image, classes: Classes, name: str) -> np.ndarray:
    if image.mode == "P":
        labels = _from_palette(image, classes, name)
    elif len(image.getbands()) == 1:
        labels = _from_grey(np.asarray(image), classes, name)
    else:
        pixels = np.asarray(image.convert("RGBA"))
        colours = pixels[..., :3] * (pixels[..., 3:] > 0)
        is_grey = (colours[..., 0] == colours[..., 1]).all() and (colours[..., 1] == colours[..., 2]).all()
        labels = _from_grey(colours[..., 0], classes, name) if is_grey else colour_masks.decode(colours, classes, name)
    if not labels.any():
        raise PictureError(f"{name} holds only background.", name)
    return labels


def _from_palette(image: Image.Image, classes: Classes, name: str) -> np.ndarray:
    """Indices are ids, unless the colours say otherwise: optimisers and GIF writers renumber palettes."""
    indices, counts = np.asarray(image), np.array(image.histogram())
    used = np.flatnonzero(counts)
    palette = np.resize(np.array(image.getpalette() or [0], np.uint8), (256, 3))
    if len(np.unique(palette[used], axis=0)) == len(used):
        ids = colour_masks.exact_classes(palette[used], classes)
        if (ids >= 0).all() and (ids != used).any():
            return colour_masks.decode(palette[indices], classes, name)
        if (palette[used] == palette[used, :1]).all() and palette[used].max() < len(classes):
            return _from_grey(palette[:, 0][indices], classes, name)
    # More entries than classes, mostly near the classes' colours, are a blurred colour mask that was quantised.
    near = colour_masks.is_near_palette(palette[used], classes)
    if len(used) > len(classes) and counts[used[near]].sum() > 0.8 * indices.size:
        return colour_masks.decode(palette[indices], classes, name)
    return _from_grey(indices, classes, name)


def _from_grey(values: np.ndarray, classes: Classes, name: str) -> np.ndarray:
    if values.dtype.itemsize > 1 and values.max() > 255 and not (values % 257).any():
        values = values // 257  # An editor stretched 8 bits to 16.
    return _checked_sharp(_from_values(values, classes, name), name)


def _from_values(values: np.ndarray, classes: Classes, name: str) -> np.ndarray:
    if values.min() >= 0 and values.max() < len(classes) and (values.dtype.kind != "f" or not (values % 1).any()):
        return values.astype(np.uint8, copy=False)
    present = np.unique(values)
    if len(classes) == 2 and set(present) <= {0, 255}:
        return (values > 0).astype(np.uint8)
    beyond = present[~np.isin(present, range(len(classes)))]
    raise PictureError(
        f"{name} holds values that are not class ids (0 to {len(classes) - 1}): {listed(beyond)}. "
        "Save the class ids as a PNG, and resize masks only by nearest neighbour.",
        name,
    )


def _speckles(values: np.ndarray) -> np.ndarray:
    """The values of runs that are one pixel long, or none if they are as rare as in a sharp mask."""
    lines = [view[:: max(1, len(view) // 128)] for view in (values, values.T)]
    steps = [line[:, 1:] != line[:, :-1] for line in lines]
    thin = np.concatenate([line[:, 1:-1][step[:, 1:] & step[:, :-1]] for line, step in zip(lines, steps, strict=True)])
    return thin if len(thin) > max(_FEWEST_SPECKLES, _SPECKLED * sum(step.sum() for step in steps)) else thin[:0]


def _checked_sharp(labels: np.ndarray, name: str) -> np.ndarray:
    """Refuses ids that were interpolated: between hair and background they would read as eyes and lips."""
    if min(labels.shape) >= _SMALLEST_CHECKED and (thin := _speckles(labels)).size:
        raise PictureError(
            f"{name} was blurred by JPEG or smooth resizing: its edges hold the values {listed(np.unique(thin))}, "
            "which would read as other classes. Use the original PNG, and resize only by nearest neighbour.",
            name,
        )
    return labels


def plane(mask: np.ndarray, labels: Iterable[int]) -> np.ndarray:
    """The pixels of any of a few classes."""
    return functools.reduce(operator.ior, (mask == int(label) for label in labels), np.zeros(mask.shape, bool))


def hard_swap(target: np.ndarray, labels: Sequence[int], donor: np.ndarray) -> np.ndarray:
    """Cuts the old part out, and pastes the donor's where the donor has it."""
    return np.where(plane(donor, labels), donor, np.where(plane(target, labels), 0, target))


def to_picture(labels: np.ndarray, classes: Classes) -> Image.Image:
    image = Image.fromarray(labels)
    image.putpalette(classes.palette().tobytes())
    return image


def save_mask(labels: np.ndarray, classes: Classes, path: PathLike) -> None:
    """Saves a mask as a PNG. Several masks become a strip, or as a GIF, an animation."""
    frames = labels.reshape(-1, *labels.shape[-2:])
    with staged(path) as partial:
        if Path(path).suffix.lower() == ".gif":
            first, *rest = (to_picture(frame, classes) for frame in frames)
            first.save(partial, "GIF", append_images=rest, duration=images.FRAME_MILLISECONDS, loop=0, optimize=False)
        else:
            images.write(to_picture(np.hstack(list(frames)), classes), partial, ".png")
