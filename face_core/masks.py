"""Reads masks as people save them, and writes them as palette pictures of class ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import einops
import numpy as np
from PIL import Image
from scipy import ndimage

from face_core import images, label_orders
from face_core.errors import InputError, check_choice
from face_core.files import PathLike, staged
from face_core.parts import Classes

MaskLike = np.ndarray | Image.Image | PathLike
LABEL_ORDERS = ("auto", *label_orders.ORDERS)

_SECOND_COLOUR_OF_R_BROW = 0xFFCCCC
_COLOUR_TOLERANCE = 20
_FRAME_MILLISECONDS = 120


class Mask(NamedTuple):
    labels: np.ndarray
    order: str  # The order that it was stored in; `labels` is always in the classes' own.


def read_mask(
    source: MaskLike | bytes, classes: Classes, name: str, order: str = "auto", usual_order: str | None = None
) -> Mask:
    """Returns uint8 class ids at the mask's own size, or raises an error that says why not.

    With `order` at auto, the mask is taken to be in `usual_order` (or the official one) unless its layout says no.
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
        likely = label_orders.likely_orders(labels)
        order = usual_order or "official"
        if likely and order not in likely:
            if len(likely) > 1:
                raise InputError(f"{name} is not in the {order} label order. Pass --label-order {' or '.join(likely)}.")
            order = likely[0]
    return Mask(labels if order == "official" else label_orders.ORDERS[order][labels], order)


def _from_array(pixels: np.ndarray, classes: Classes, name: str) -> np.ndarray:
    if pixels.dtype.kind not in "uib" or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise InputError(f"{name} must hold integer class ids as (height, width), not {pixels.dtype} {pixels.shape}.")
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
        labels = _from_grey(colours[..., 0], classes, name) if is_grey else _from_colours(colours, classes, name)
    if not labels.any():
        raise InputError(f"{name} holds only background.")
    return labels


def _from_palette(image: Image.Image, classes: Classes, name: str) -> np.ndarray:
    """Indices are ids, unless the colours say otherwise: optimisers and GIF writers renumber palettes."""
    indices = np.asarray(image)
    used = np.flatnonzero(image.histogram())
    palette = np.resize(np.array(image.getpalette() or [0], np.uint8), (256, 3))
    ids = _exact_classes(palette, classes)
    if len(np.unique(palette[used], axis=0)) == len(used):
        if (ids[used] >= 0).all():
            return _checked_sharp(ids.astype(np.uint8)[indices], name)
        if (palette[used] == palette[used, :1]).all() and palette[used].max() < len(classes):
            return _from_grey(palette[:, 0][indices], classes, name)
    distances = np.abs(palette[used, None].astype(int) - classes.palette()).max(-1)
    if np.array(image.histogram())[used][distances.min(1) <= _COLOUR_TOLERANCE].sum() > 0.8 * indices.size:
        nearest = distances.argmin(1)
        if (nearest != used).any() and len(set(nearest[distances.min(1) <= _COLOUR_TOLERANCE])) > 3:
            return _from_colours(palette[indices], classes, name)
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
    raise InputError(
        f"{name} holds values that are not class ids (0 to {len(classes) - 1}): {_listed(beyond)}. "
        "Save the class ids as a PNG, and resize masks only by nearest neighbour."
    )


def _checked_sharp(labels: np.ndarray, name: str) -> np.ndarray:
    """Refuses ids that were interpolated: between hair and background they would read as eyes and lips."""
    lines = [view[:: max(1, len(view) // 128)] for view in (labels, labels.T)]
    steps = [line[:, 1:] != line[:, :-1] for line in lines]
    thin = np.concatenate([line[:, 1:-1][step[:, 1:] & step[:, :-1]] for line, step in zip(lines, steps, strict=True)])
    if len(thin) > 32 and len(thin) > 0.3 * sum(step.sum() for step in steps) and min(labels.shape) >= 96:
        raise InputError(
            f"{name} was blurred by JPEG or smooth resizing: its edges hold the values {_listed(np.unique(thin))}, "
            "which would read as other classes. Use the original PNG, and resize only by nearest neighbour."
        )
    return labels


def _exact_classes(colours: np.ndarray, classes: Classes) -> np.ndarray:
    """Each colour's class, or -1."""
    packed = colours.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    ids = np.full(packed.shape, -1, np.int16)
    for colour, label in zip(*_colour_table(classes), strict=True):
        ids[packed == int.from_bytes(colour.tobytes())] = label
    return ids


def _colour_table(classes: Classes) -> tuple[np.ndarray, np.ndarray]:
    colours, ids = classes.palette(), np.arange(len(classes))
    if not classes.is_face:
        return colours, ids
    second = np.frombuffer(_SECOND_COLOUR_OF_R_BROW.to_bytes(3), np.uint8)
    return np.vstack([colours, second]), np.append(ids, classes.select("r_brow"))


def _from_colours(colours: np.ndarray, classes: Classes, name: str) -> np.ndarray:
    exact = _exact_classes(colours, classes)
    if exact.min() >= 0:
        return exact.astype(np.uint8)
    table, ids = _colour_table(classes)
    planes = np.ascontiguousarray(einops.rearrange(colours, "y x c -> c y x"), np.int16)

    def nearest(allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        best, entries = np.full(exact.shape, np.inf, np.float32), np.zeros(exact.shape, np.uint8)
        for entry, colour in enumerate(table):
            distance = np.square(planes - colour[:, None, None], dtype=np.float32).sum(0)
            if allowed is not None:
                distance[~ndimage.maximum_filter(allowed == entry, 2 * reach + 1)] = np.inf
            entries[distance < best] = entry
            best = np.minimum(best, distance)
        return entries, np.sqrt(best)

    # A blend of two colours can equal a third. So trust only flat areas, and let the rest choose among those nearby.
    reach = max(4, min(exact.shape) // 64)
    entries, distance = nearest(None)
    flat = ndimage.minimum_filter(entries, 3) == ndimage.maximum_filter(entries, 3)
    trusted = flat & (distance <= 2 * _COLOUR_TOLERANCE)
    settled, remaining = nearest(np.where(trusted, entries.astype(np.int16), -1))
    if (distance <= _COLOUR_TOLERANCE).mean() < 0.6 or np.isinf(remaining).mean() > 0.002:
        strange, counts = np.unique(colours[distance > _COLOUR_TOLERANCE][::7], axis=0, return_counts=True)
        listed = _listed([f"#{colour.tobytes().hex()}" for colour in strange[np.argsort(-counts)]])
        raise InputError(f"{name} is a photo, or a mask in colours that name no class: {listed}.")
    return ids[np.where(np.isinf(remaining), entries, settled)].astype(np.uint8)


def _listed(values: Sequence[object] | np.ndarray, most: int = 10) -> str:
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(str, values[:most])) + more


def to_picture(labels: np.ndarray, classes: Classes) -> Image.Image:
    image = Image.fromarray(labels)
    image.putpalette(classes.palette().tobytes())
    return image


def save_mask(labels: np.ndarray, classes: Classes, path: PathLike) -> None:
    """Saves a mask as a PNG. Several masks become a strip, or as a GIF, an animation."""
    frames = labels.reshape(-1, *labels.shape[-2:])
    with staged(Path(path)) as partial:
        if Path(path).suffix.lower() == ".gif":
            first, *rest = (to_picture(frame, classes) for frame in frames)
            first.save(partial, "GIF", append_images=rest, duration=_FRAME_MILLISECONDS, loop=0, optimize=False)
        else:
            to_picture(np.hstack(list(frames)), classes).save(partial, "PNG")
