"""Edits photos: the parser labels a face, FrankenMask edits the mask, and a renderer draws the change."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from face_core.errors import InputError, PictureError, collected_notices
from face_core.io import batching, images, masks
from face_core.parts import FACE
from face_core.photo import regions
from face_core.photo.detector.api import Detector as Detector
from face_core.photo.face import Face, inset
from face_core.photo.finishing import finished
from face_core.photo.parser.api import Parser, PhotoLike
from fm_jax.api import FrankenMask
from fm_jax.editing.arguments import part_names, taken_parts
from fm_jax.photo.interface import Donor, Edit, Renders
from fm_jax.photo.painter.api import Painter
from fm_jax.photo.warp.api import WarpRenderer

Source = Face | masks.Named
_HAIR = FACE.names.index("hair")
_RESHAPED = 4  # The radius of a change that no other part's swap makes in the hair.


class PhotoEditor:
    """FrankenMask's edits on photos. Each returns the target's whole photo, upright, as RGB or, if it has alpha, RGBA.

    A photo is an array, a path, a PIL image, or a face from `Parser.find`. A donor may be a mask, which gives only a
    shape. A target that is a mask, or none, gives a mask. Lists make batches. The defaults are the shipped weights,
    with the painter as the renderer. `styles` names photos for some parts' colour and texture.
    """

    def __init__(
        self,
        model: FrankenMask | None = None,
        parser: Parser | None = None,
        renderer: Renders | None = None,
        styles: Mapping[str, PhotoLike] | None = None,
    ) -> None:
        self.model, self.parser = model or FrankenMask.load(), parser or Parser.load()
        is_face, self.attributes = self.model.classes == Painter.classes, self.model.attributes
        self.renderer: Renders = renderer or (Painter.load(dtype=self.model.dtype) if is_face else WarpRenderer())
        for name, other in ("parser", self.parser), ("renderer", self.renderer):
            if (theirs := getattr(other, "classes", self.model.classes)) != self.model.classes:
                ours = ", ".join(self.model.classes.names)
                raise InputError(f"The model's classes ({ours}) are not the {name}'s ({', '.join(theirs.names)}).")
        self.model.classes.select_distinct(styles or {})
        self._styles: dict[int, Face] = {}
        for part, photo in (styles or {}).items():
            face, labels = self.parser.find(photo), self.model.classes.select(part)
            if not masks.plane(face.mask, labels).any():
                raise InputError(f"{face.name} shows no {part} to take the style of.")
            self._styles |= dict.fromkeys(labels, face)

    def swap(self, target: Any = None, /, **donors: Any) -> Any:
        """Returns `target` with each named part of its `donors`, as in `swap("me.jpg", nose="friend.jpg")`."""
        self.model.classes.select_distinct(donors)
        if target is None and not donors:
            raise InputError("Name a target, or at least one part and its donor.")

        def edit_one(*sources: Source) -> np.ndarray:
            given, base = dict(zip(donors, sources, strict=False)), None if target is None else sources[-1]
            named = {part: masks.Named.of(source) for part, source in given.items()}
            mask = self.model.for_target(base).swap(None if base is None else masks.Named.of(base), **named)
            return self._render(base, mask, self._donors(given.items(), 1))

        arguments = {f"The donor of {part}": donor for part, donor in donors.items()}
        return self._map_rows(arguments if target is None else arguments | {"The target": target}, edit_one)

    def interpolate(self, a: Any, b: Any, parts: str | Sequence[str] | None = None, steps: int = 8) -> Any:
        """Returns `steps` photos, from `a` to `a` with the `parts` of `b`. The default is every part."""
        named = part_names(parts) or self.model.classes.names[1:]

        def edit_one(start: Source, end: Source) -> np.ndarray:
            frames = self.model.for_target(start).interpolate(masks.Named.of(start), masks.Named.of(end), parts, steps)
            donors = [self._donors(((part, end) for part in named), step / (steps - 1)) for step in range(steps)]
            return self._render_frames(start, frames, donors)

        return self._map_rows({"The first photo": a, "The second photo": b}, edit_one)

    def edit(
        self,
        target: Any,
        /,
        vary: str | Sequence[str] | None = None,
        seed: int = 0,
        variation: ArrayLike = 1.0,
        **strengths: ArrayLike,
    ) -> Any:
        """Returns the reshaped photo, or a frame for each of a list of strengths. See `FrankenMask.edit`."""

        def edit_one(base: Source) -> np.ndarray:
            edited = self.model.edit(masks.Named.of(base), vary, seed, variation, **strengths)
            return (
                self._render(base, edited, {})
                if edited.ndim == 2
                else self._render_frames(base, edited, [{}] * len(edited))
            )

        return self._map_rows({"The target": target}, edit_one)

    def render(
        self, target: Any, mask: Any, donors: Mapping[str, Any] = {}, shares: Mapping[str, float] = {}
    ) -> np.ndarray:
        """Returns the `target` photo with `mask`, an edit of its mask, drawn in. The rest is as in `blend`.

        The mask may be the aligned one, or lie over the whole photo.
        """
        return finished((edit := self._read_edit(target, mask, donors, shares)).target, self.renderer.render(edit))

    def render_with_mask(
        self, target: Any, mask: Any, donors: Mapping[str, Any] = {}, shares: Mapping[str, float] = {}
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns what `render` does, and the mask that lies over it. That has the hair where it was really drawn."""
        face, renderer = (edit := self._read_edit(target, mask, donors, shares)).target, self.renderer
        pixels, labels = renderer.draw(edit) if isinstance(renderer, Painter) else (renderer.render(edit), None)
        labels = inset(edit.mask, face.mask_of(face.head_side)) if labels is None else labels
        return finished(face, pixels), face.to_photo(labels)

    def _read_edit(self, target: Any, mask: Any, donors: Mapping[str, Any], shares: Mapping[str, float]) -> Edit:
        if not isinstance(face := self.read(target, name="The target"), Face):
            raise PictureError(f"{face.name} is a mask, and there is no photo to draw into.", face.name)
        labels = masks.read_mask(mask, self.model.classes, batching.name_of(mask, "The mask"), "official").labels
        donor_by_class: dict[int, Donor] = {}
        for part, share in taken_parts(donors, shares).items():
            donor_by_class |= self._donors([(part, self.read(donors[part], name=f"The donor of {part}"))], share)
        return self._edit_of(face, face.as_aligned(labels), donor_by_class)

    def read(self, source: Any, face: int | None = None, name: str = "The picture", mask: Any = None) -> Source:
        """Returns face number `face` of the photo `source`, or else its mask. It may stand for `source` later.

        A true `mask`, over the whole photo or of its aligned crop, takes the place of the parser's.
        """
        if mask is not None:
            if not isinstance(found := self.read(source, face, name), Face):
                raise PictureError(f"{found.name} is a mask already, so it takes no other.", found.name)
            return found.with_mask(self.model.read(mask, batching.name_of(mask, "The mask")))
        if isinstance(source, Face | masks.Named):
            return source
        name = batching.name_of(source, name)
        is_ids = isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype != np.uint8
        picture = source if is_ids else images.open_any(source, name)
        if not is_ids and masks.is_photo(picture, self.model.classes):
            return self.parser.find(picture, face, name)
        return masks.Named(name, self.model.read(source if isinstance(source, np.ndarray) else picture, name))

    def _map_rows(self, arguments: Mapping[str, Any], edit_one: Callable[..., np.ndarray]) -> Any:
        """Reads a row at a time, since photos are large. What serves several rows or parts is read once."""
        columns = [batching.pictures(value, name) for name, value in arguments.items()]
        results, read = [], dict[str, Source]()
        for row in range(batching.common_count(*(len(column.items) for column in columns))):
            cells = [(items[row % len(items)], names[row % len(items)]) for items, names, _ in columns]
            keys = [batching.name_of(item, str(id(item))) for item, _ in cells]
            distinct = dict(zip(keys, cells, strict=True))
            read = {key: read.get(key) or self.read(item, name=name) for key, (item, name) in distinct.items()}
            results.append(edit_one(*(read[key] for key in keys)))
        return batching.collect(results, any(column.batched for column in columns), copy=False)

    def _donors(self, sources: Iterable[tuple[str, Source]], share: float) -> dict[int, Donor]:
        faces = ((part, source) for part, source in sources if isinstance(source, Face))
        return {label: Donor(face, share) for part, face in faces for label in self.model.classes.select(part)}

    def _render(self, target: Source | None, mask: np.ndarray, donors: Mapping[int, Donor]) -> np.ndarray:
        if not isinstance(target, Face):
            return mask
        return finished(target, self.renderer.render(self._edit_of(target, mask, donors)))

    def _edit_of(self, target: Face, mask: np.ndarray, donors: Mapping[int, Donor]) -> Edit:
        matched = functools.cache(lambda face: face.in_profile(target.profile))
        donors = {label: donor._replace(face=matched(donor.face)) for label, donor in donors.items()}
        styles = {label: matched(face) for label, face in self._styles.items()}
        return Edit(target, mask, donors, styles, self._with_own_hair(target, mask, donors))

    def _with_own_hair(self, target: Face, mask: np.ndarray, donors: Mapping[int, Donor]) -> np.ndarray | None:
        """Undoes a swap of hair in `mask`, unless there was none or the hair has been reshaped since."""
        if not self.model.classes.is_face or _HAIR not in donors or donors[_HAIR].share != 1:
            return None
        with collected_notices():  # They were given when the mask was made.
            swapped = self.model.for_target(target).swap(
                masks.Named.of(target), hair=masks.Named.of(donors[_HAIR].face)
            )
        is_reshaped = regions.thick((swapped == _HAIR) != (mask == _HAIR), _RESHAPED).any()
        return None if is_reshaped else np.where((mask == swapped) | (mask == _HAIR), target.mask, mask)

    def _render_frames(self, target: Source, frames: np.ndarray, donors: Sequence[Mapping[int, Donor]]) -> np.ndarray:
        if not isinstance(target, Face):
            return frames
        target.check_frames(len(frames))
        rendered = (self._render(target, mask, by_class) for mask, by_class in zip(frames, donors, strict=True))
        return np.fromiter(rendered, np.dtype((np.uint8, target.shape)), len(frames))  # A stack would hold each twice.
