"""The ways in which `prepare` gets each face's sketch."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image

from face_core.data import pairing
from face_core.data.raw import Files, RawData
from face_core.errors import InputError
from face_core.io import images
from face_core.sketches import drawings, tracing

TRACE, NONE = "trace", "none"


class Sketcher:
    """Traces photos. `source` names the method and its inputs, and `unused` says which files were left out."""

    source, is_supplied = TRACE, False
    unused: tuple[str, ...] = ()

    def sketch(self, face_id: str, photo: Image.Image) -> np.ndarray:
        return tracing.trace(photo)


class _Hed(Sketcher):
    def __init__(self, path: Path) -> None:
        from face_core.nn.pretrained import hed  # The other methods need no JAX.

        params = hed.load(str(path))
        self._edges = lambda photo: np.asarray(hed.edges(params, photo))
        self.source = "hed-" + hashlib.sha256(path.read_bytes()).hexdigest()[:16]

    def sketch(self, face_id: str, photo: Image.Image) -> np.ndarray:
        return tracing.simplify(self._edges(tracing.fit(photo)))


class _Supplied(Sketcher):
    """Pictures named as their photos are, in any folder of `files`."""

    is_supplied = True

    def __init__(self, raw: RawData, files: Files, folder: str = "") -> None:
        pictures = [name for name in files.names if name.startswith(folder) and images.is_picture(name)]
        photos = {face.id for face in raw.faces if face.image}
        self._files, self._names, unused = files, dict[str, str](), []
        steps = {name: name.removeprefix(folder).split("/") for name in pictures}
        endings = {name: [raw.face_id("/".join(path[i:])) for i in range(len(path))] for name, path in steps.items()}
        pairing.check_numbering([forms[-1] for forms in endings.values()], photos, "The sketches")
        spellings = pairing.match([form for forms in endings.values() for form in forms], photos)
        for name, forms in endings.items():
            if (face_id := next((spellings[form] for form in forms if spellings[form] in photos), None)) is None:
                unused.append(f"The sketch {name} has no photo of that name.")
            elif self._names.setdefault(face_id, name) != name:
                unused.append(f"The sketch {name} has the same name as {self._names[face_id]}.")
        if not self._names:
            raise InputError(f"{files.path / folder} holds no sketch that is named as one of the photos is.")
        self.source, self.unused = "supplied-" + files.fingerprint(pictures)[:16], tuple(unused)

    def sketch(self, face_id: str, photo: Image.Image) -> np.ndarray:
        if face_id not in self._names:
            raise InputError(f"The photo {face_id} has no sketch.")
        name = self._names[face_id]
        return drawings.tidy(images.open_picture(self._files.read(name), name), name, reframe=False)


def choose(raw: RawData, sketches: str | None, hed_weights: str | None) -> Sketcher | None:
    """By default, sketches come from a folder `sketches/` beside the photos, or else are traced."""
    if hed_weights is not None:
        if sketches is not None:
            raise InputError("Give sketches or HED weights, not both.")
        if not (path := Path(hed_weights).expanduser()).is_file():
            raise InputError(f"The HED weights file {hed_weights} does not exist.")
        return _Hed(path)
    if sketches is None and raw.sketch_folder:
        return _Supplied(raw, raw.files, raw.sketch_folder)
    if sketches is None or sketches == TRACE:
        return Sketcher() if any(face.image for face in raw.faces) else None
    return None if sketches == NONE else _Supplied(raw, Files(Path(sketches).expanduser()))
