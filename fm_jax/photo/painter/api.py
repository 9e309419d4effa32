"""Decides which parts of an edit are warped and which are painted, and renders it."""

from pathlib import Path

import jax
import numpy as np

from face_core.errors import InputError
from face_core.io import bundle, images, masks
from face_core.io.stored_model import StoredModel
from face_core.nn import precision
from face_core.parts import FACE
from face_core.photo import regions
from face_core.photo.crops import Photo
from face_core.photo.face import CANVAS, CANVASES, MARGIN, SIDE, Face, inset
from face_core.photo.regions import ids
from fm_jax.photo.interface import Donor, Edit
from fm_jax.photo.painter import donors, model, pasting, runner, wigs
from fm_jax.photo.painter.model import KIND, REPAIR
from fm_jax.photo.painter.repair import Draft
from fm_jax.photo.painter.scenes import UNCOVERED
from fm_jax.photo.painter.wigs import HAIR
from fm_jax.photo.warp import outlines
from fm_jax.photo.warp import shapes as warp
from fm_jax.photo.warp.outlines import INNER_MOUTH

_GLASSES = FACE.names.index("glasses")
_WORN = ids("hair", "hat", "glasses", "earring", "necklace", "cloth")  # These take their donor's colours too.
_MISFIT = 5  # The radius of a mismatch between two masks that is more than a warp's imprecision.
_HAIRLINE = 22  # Skin shows through this much of it, and would lend its colour to new hair.
_FINEST_HINT = 2304  # Pixels. It bounds the memory that a large photo takes.


def _borrowed(edit: Edit, added: set[int]) -> dict[int, Donor]:
    """The donor of each class that comes with its colours. So do teeth and eyes that the target does not show."""
    if others := sorted(edit.styles.keys() - _WORN):
        worn = ", ".join(FACE.names[label] for label in sorted(_WORN))
        raise InputError(f"The painter takes styles for {worn}. For {FACE.names[others[0]]}, use the SEAN renderer.")
    swapped = {label: donor for label, donor in edit.donors.items() if label in _WORN and donor.share > 0}
    for label in sorted(added & outlines.FEATURES):
        own_first = [*filter(None, [edit.donors.get(label)]), *edit.donors.values()]
        if donor := next((donor for donor in own_first if (donor.face.mask == label).any()), None):
            swapped[label] = Donor(donor.face)
    return swapped | {label: Donor(face) for label, face in edit.styles.items()}


def _without_wig(edit: Edit) -> tuple[Edit, Face | None]:
    """Takes out a plain swap of hair, and gives its donor. Bent to a mask, hair gets lumps and a pointed crown."""
    if edit.mask_with_own_hair is None or HAIR in edit.styles:
        return edit, None
    others = {label: donor for label, donor in edit.donors.items() if label != HAIR}
    return edit._replace(mask=edit.mask_with_own_hair, donors=others), edit.donors[HAIR].face


def _is_recut(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether the hair gets a new outline, as with bangs. Stretching it there would smear it."""
    return bool(regions.thick((old == HAIR) != (new == HAIR), _MISFIT).any())


def _without_margin(canvas: np.ndarray) -> np.ndarray:
    inside = slice(margin := round(len(canvas) * MARGIN / CANVAS), -margin)
    return canvas[inside, inside]


class Painter(StoredModel):
    """A renderer that warps the parts that only change shape, and paints what the photo does not show."""

    kind, classes, shipped = KIND, FACE, Path(__file__).with_name("weights")

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        width, self.resolution = (stored.description["model"][size] for size in ("width", "resolution"))
        params = {name: stored.networks.get(name, {}) for name in (KIND, REPAIR)}
        if not stored.is_checked:
            bundle.check_weights(params, lambda key: model.first_weights(width, key), "The painter")
        super().__init__(stored._replace(networks=params), dtype)
        self._painter, self._repairer = model.networks(width, precision.compute_dtype(dtype))
        self._params = jax.device_put(bundle.in_float32(params))

    def render(self, edit: Edit) -> np.ndarray:
        """Returns the target's whole photo, in RGB. Pixels away from the edit are its own."""
        return self.draw(edit)[0]

    @warp.with_one_blas_thread
    def draw(self, edit: Edit) -> tuple[np.ndarray, np.ndarray | None]:
        """Returns what `render` does and, if it has placed the hair in its own way, the labels of a canvas."""
        edit, wearer = _without_wig(edit)
        pixels, labels = self._with_parts(edit, keeps_hair=bool(wearer))
        return pixels, self._put_on_wig(pixels, edit.target, labels, wearer) if wearer else None

    def compile(self) -> None:
        """Runs the networks once for each size of canvas, so that no later edit waits for that."""
        for side in CANVASES:
            labels = self._reduced(np.zeros((side, side), np.uint8))
            picture, nowhere = np.dstack([labels] * 3), labels > 0
            draft = Draft._make([labels, *[nowhere] * 3])
            runner.repaired(self._repairer, self._params[REPAIR], jax.device_put(draft))
            request = runner.Request(picture, picture, runner.Regions(labels, *[nowhere] * 4), False)
            runner.painted(self._painter, self._params[KIND], request)

    def _with_parts(self, edit: Edit, keeps_hair: bool) -> warp.Warped:
        target, added = edit.target, warp.lacking(edit.target.mask, edit.mask)
        borrowed = _borrowed(edit, added)
        replaced = borrowed.keys() | added | warp.lacking(edit.mask, target.mask)
        # The margin costs a second parse, and only what is worn reaches it.
        old = target.canvas_mask if keeps_hair or replaced & _WORN else target.padded_mask
        is_still = keeps_hair or _is_recut(target.mask, edit.mask)
        pixels, shown = warp.warp(edit, old, replaced | ({HAIR} if is_still else set()))
        misfit = regions.thick(inset(edit.mask, shown) != shown, _MISFIT)
        if not (replaced or misfit.any()):
            return warp.Warped(pixels, shown)
        hint = target.photo.cut(target.canvas, self._hint_side(target, CANVAS))
        labels = inset(edit.mask, regions.nearest_labels(shown, ~masks.plane(shown, replaced | outlines.FACE)))
        given = donors.gather(target, labels, borrowed, hint)
        labels = inset(edit.mask, np.where(given > 0, given, labels))
        stale, covered = (masks.plane(mask, replaced) | misfit for mask in (shown, labels))
        labels = np.where(stale | covered, labels, shown)
        is_inner_hair = (labels == HAIR) & ~regions.grown(labels == 0, _HAIRLINE)
        covered |= regions.grown(misfit & (labels == HAIR), _HAIRLINE) & is_inner_hair
        is_donorless = _GLASSES in replaced and not (given == _GLASSES).any()
        glasses = ((shown == _GLASSES) | (labels == _GLASSES)) & is_donorless
        planes = map(self._reduced, (labels, stale, covered, given > 0, glasses))
        self._paint(pixels, target, hint, runner.Regions._make(planes), INNER_MOUTH in added)
        return warp.Warped(pixels, labels)

    def _put_on_wig(self, pixels: np.ndarray, target: Face, shown: np.ndarray, wearer: Face) -> np.ndarray:
        """Works on a canvas that holds both heads of hair, and gives its new labels. `shown` labels the usual one."""
        side = CANVAS if target.is_whole_photo else max(target.head_side, wearer.head_side)
        stray = self._reduced(np.pad(target.stray_hair & (shown == target.canvas_mask), (side - CANVAS) // 2))
        shown, canvas = inset(shown, target.mask_of(side)), target.canvas_of(side)
        wig = wigs.place(target, shown, wearer, self._hint_side(target, side))
        wig = wig._replace(labels=self._reduced(wig.labels), is_seen=self._reduced(wig.is_seen))
        old = self._reduced(shown)
        draft = wigs.draft(old, wig, target.photo.covers(canvas, len(old)))
        draft = draft._replace(removed=draft.removed | stray & (draft.labels == old))
        labels = np.asarray(runner.repaired(self._repairer, self._params[REPAIR], jax.device_put(draft)))
        stale = draft.removed | (old == HAIR)
        is_lent = (labels == wig.labels) & masks.plane(labels, ids(*UNCOVERED)) & (stale | (labels != old))
        covered, placed = is_lent | (labels == HAIR), is_lent | draft.hair
        self._paint(pixels, target, wig.colours, runner.Regions(labels, stale, covered, placed, np.zeros_like(stale)))
        new, is_new = (images.resize_labels(x.view(np.uint8), side, side) for x in (labels, stale | (labels != old)))
        return np.where(is_new, new, shown)

    def _hint_side(self, target: Face, canvas: int) -> int:
        """As fine as the photo, and no coarser than the network."""
        return min(max(round(target.canvas_of(canvas).side), self.resolution * canvas // SIDE), _FINEST_HINT)

    def _reduced(self, labels: np.ndarray) -> np.ndarray:
        side = self.resolution * len(labels) // SIDE
        return images.resize_labels(labels.view(np.uint8), side, side).view(labels.dtype)

    def _paint(
        self, pixels: np.ndarray, target: Face, hint: np.ndarray, where: runner.Regions, moves_cheeks: bool = False
    ) -> None:
        """Changes `pixels` in place."""
        if target.is_whole_photo:  # Its margin is only a reflection.
            where, hint = jax.tree.map(_without_margin, (where, hint))
        frame = target.crop.widened((side := len(where.labels)) / self.resolution)
        pictures = Photo(pixels).cut(frame, side), pasting.resized(hint, side)
        request = runner.Request(*pictures, where, moves_cheeks, self.resolution / side)
        painting = runner.painted(self._painter, self._params[KIND], request)
        pasting.paste(pixels, frame, request, painting, pasting.resized(hint, min(len(hint), round(frame.side))))
