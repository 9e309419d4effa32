"""The renderer that only changes shapes."""

import numpy as np

from face_core.errors import InputError, PictureError, notify
from face_core.parts import FACE
from face_core.photo import regions
from face_core.photo.face import INSIDE
from fm_jax.photo.interface import Edit
from fm_jax.photo.warp import mouths, shapes
from fm_jax.photo.warp.outlines import COVERS, INNER_MOUTH

_MISFIT = 14  # The radius of a patch that a warp has plainly failed to cover.
_USE_PAINTER = "The default renderer, the painter, can draw that."


class WarpRenderer:
    """Moves the photo's own pixels, and so needs no weights. It refuses an edit that needs new ones."""

    @shapes.with_one_blas_thread
    def render(self, edit: Edit) -> np.ndarray:
        """Returns the target's whole photo, in RGB. Pixels away from the edit are its own."""
        if edit.styles:
            raise InputError(f"The warp renderer takes no styles. {_USE_PAINTER}")
        old, added = edit.target.mask, shapes.lacking(edit.target.mask, edit.mask)
        if INNER_MOUTH in added and np.count_nonzero(old == INNER_MOUTH) < shapes.SLIVER:
            notify(f"{edit.target.name} shows no teeth, so the lips stay shut. {_USE_PAINTER}")
            edit = edit._replace(mask=mouths.shut(edit.mask))
        pixels, shown = shapes.warp(edit, edit.target.padded_mask)
        missed = [
            label for label in COVERS if regions.thick((edit.mask == label) != (shown[INSIDE] == label), _MISFIT).any()
        ]
        removed = shapes.lacking(edit.mask, old)
        if np.count_nonzero(edit.mask == INNER_MOUTH) >= shapes.SLIVER:  # Teeth can be narrowed, but not hidden.
            removed.discard(INNER_MOUTH)
        if undrawn := missed or added - {INNER_MOUTH} | removed:
            part, name = FACE.names[min(undrawn)], edit.target.name
            raise PictureError(f"The warp cannot add or remove {part} in {name}. {_USE_PAINTER}", name)
        return pixels
