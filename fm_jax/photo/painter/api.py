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
from face_core.photo.face import CANVAS, MARGIN, SIDE, Face
from face_core.photo.regions import ids
from fm_jax.photo.interface import Donor, Edit
from fm_jax.photo.painter import donors, model, pasting, runner
from fm_jax.photo.painter.model import KIND, REPAIR
from fm_jax.photo.painter.repair import Draft
from fm_jax.photo.warp import outlines
from fm_jax.photo.warp import shapes as warp
from fm_jax.photo.warp.outlines import INNER_MOUTH

_HAIR, _GLASSES = FACE.names.index("hair"), FACE.names.index("glasses")
_WORN = ids("hair", "hat", "glasses", "earring", "necklace", "cloth")  # These take their donor's colours too.
_MISFIT = 5  # The radius of a mismatch between two masks that is more than a warp's imprecision.
_FINEST_HINT = 3 * CANVAS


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


def _is_recut(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether the hair gets a new outline, as with bangs. Stretching it there would smear it."""
    return bool(regions.thick((old == _HAIR) != (new == _HAIR), _MISFIT).any())


def _without_margin(canvas: np.ndarray) -> np.ndarray:
    if not canvas.ndim:
        return canvas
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
        self._params, self._side = jax.device_put(bundle.in_float32(params)), self.resolution * CANVAS // SIDE

    @warp.with_one_blas_thread
    def render(self, edit: Edit) -> np.ndarray:
        """Returns the target's whole photo, in RGB. Pixels away from the edit are its own."""
        target, added = edit.target, warp.lacking(edit.target.mask, edit.mask)
        borrowed = _borrowed(edit, added)
        replaced = borrowed.keys() | added | warp.lacking(edit.mask, target.mask)
        # The margin costs a second parse, and only what is worn reaches it.
        old = target.canvas_mask if replaced & _WORN else target.padded_mask
        pixels, shown = warp.warp(edit, old, replaced | ({_HAIR} if _is_recut(target.mask, edit.mask) else set()))
        labels = warp.on_canvas(edit.mask, regions.nearest_labels(shown, ~masks.plane(shown, replaced | outlines.FACE)))
        misfit = regions.thick(warp.on_canvas(edit.mask, shown) != shown, _MISFIT)
        if not (replaced or misfit.any()):
            return pixels
        hint = donors.gather(target, labels, borrowed, min(max(round(target.canvas.side), self._side), _FINEST_HINT))
        labels = warp.on_canvas(edit.mask, np.where(hint.labels > 0, hint.labels, labels))
        stale, covered = (masks.plane(mask, replaced) | misfit for mask in (shown, labels))
        labels = np.where(stale | covered, labels, shown)
        is_donorless = _GLASSES in replaced and not (hint.labels == _GLASSES).any()
        glasses = ((shown == _GLASSES) | (labels == _GLASSES)) & is_donorless
        planes = (self._reduced(plane) for plane in (labels, stale, covered, hint.labels > 0, glasses))
        pictures = Photo(pixels).cut(target.canvas, self._side), pasting.resized(hint.colours, self._side)
        request = runner.Request._make([*pictures, *planes, np.array(INNER_MOUTH in added)])
        if _HAIR in borrowed.keys() & edit.donors.keys():
            request = self._with_repaired_hair(request, target, shown, hint)
        self._paint(pixels, target, request, hint.colours)
        return pixels

    def _reduced(self, labels: np.ndarray) -> np.ndarray:
        return images.resize_labels(labels.view(np.uint8), self._side, self._side).view(labels.dtype)

    def _with_repaired_hair(
        self, request: runner.Request, target: Face, shown: np.ndarray, hint: donors.Hint
    ) -> runner.Request:
        shown, hair, is_seen = map(self._reduced, (shown, hint.labels == _HAIR, hint.is_seen))
        is_rough, in_photo = request.labels == _HAIR, target.photo.covers(target.canvas, self._side)
        planes = np.where(is_rough, shown, request.labels) * in_photo, shown == _HAIR, hair, is_seen & in_photo
        labels = np.asarray(runner.repaired(self._repairer, self._params[REPAIR], Draft(*map(jax.device_put, planes))))
        return request._replace(labels=labels, covered=request.covered & ~is_rough | (labels == _HAIR))

    def _paint(self, pixels: np.ndarray, target: Face, request: runner.Request, hint: np.ndarray) -> None:
        frame = target.canvas
        if target.is_whole_photo:  # Its margin is only a reflection.
            frame, request, hint = target.crop, jax.tree.map(_without_margin, request), _without_margin(hint)
        painting = runner.painted(self._painter, self._params[KIND], request)
        pasting.paste(pixels, frame, request, painting, pasting.resized(hint, min(len(hint), round(frame.side))))
