"""How well the parser labels photos through its public call: by group, and beside other people.

python -m benchmarks.parsing [--data DATA] [--photos FOLDER ...] [--parser MODEL] [--detector MODEL] [--sheets OUT]
"""

import argparse
import itertools
from pathlib import Path

import cv2
import numpy as np

import fm_jax
from face_app.studio.warming import EXAMPLES
from face_core.errors import NoFaceError
from face_core.io import images, masks
from face_core.metrics import mask_scores, segmentation
from face_core.parts import FACE
from face_core.photo.face import SIDE, Face

_GROUPS = "male", "young", "black_hair", "brown_hair", "blond_hair", "gray_hair"
_FACE_PARTS = FACE.select_distinct(["skin", "nose", "eyes", "brows", "mouth", "glasses"])
_SHORT_HAIR, _VISIBLE = EXAMPLES / "face-3.jpg", 8  # A donor, and a change in levels.
_TOUCHING = 0.75  # The farthest that two touching faces' centres are apart, in crops' sides.


def by_group(parser: "fm_jax.Parser", data: Path) -> None:
    test, fields = mask_scores.held_out(parser, data, None), ["image", "mask", "attributes"]
    faces, refused, matrices = test.data.read(test.rows(fields).tolist(), fields), 0, []
    for photo, true in zip(faces["image"], faces["mask"], strict=True):
        try:
            labels = parser(photo, face=1)
        except NoFaceError:
            labels, refused = np.zeros_like(true), refused + 1
        matrices.append(np.asarray(segmentation.confusion(true[None], labels[None], len(FACE)))[0])
    groups = {"all": np.ones(len(matrices), bool)}
    for name in _GROUPS:
        has = faces["attributes"][:, test.data.attributes.index(name)] > 0
        groups |= {name: has} | ({} if "hair" in name else {f"not {name}": ~has})
    for name, rows in groups.items():
        scores = segmentation.scores(np.array(matrices)[rows].sum(0), FACE.names)
        print(f"{name}: {rows.sum()} faces, {scores['pixel_accuracy']:.2%} of pixels, mIoU {scores['miou']:.3f}")
    print(f"Refused, and scored as background: {refused}")


def _own_face(face: Face) -> np.ndarray:
    """What its own mask calls so, within its crop's middle."""
    y, x = np.indices(face.mask.shape) / SIDE - 0.5
    return face.to_photo((masks.plane(face.mask, _FACE_PARTS) & (np.hypot(x, y - 0.075) < 0.25)).view(np.uint8)) > 0


def beside_neighbours(parser: "fm_jax.Parser", paths: list[Path], sheets: Path | None) -> None:
    editor, shares = fm_jax.PhotoEditor(parser=parser), {"labelled": list[float](), "changed by a hair swap": []}
    for path in paths:
        faces = parser.faces(path)
        for ours, theirs in itertools.permutations(faces, 2):
            if abs(ours.crop.centre - theirs.crop.centre) < _TOUCHING * (ours.crop.side + theirs.crop.side) / 2:
                change = cv2.absdiff(editor.swap(ours, hair=_SHORT_HAIR)[..., :3].copy(), ours.photo.pixels).max(-1)
                for values, region in zip(shares.values(), (ours.photo_mask() > 0, change > _VISIBLE), strict=True):
                    values.append(region[_own_face(theirs)].mean())
        for number, face in enumerate(faces if sheets else (), 1):
            photo = face.photo.cut(face.canvas_of(side := face.head_side), side)
            shown = cv2.addWeighted(photo, 0.6, FACE.palette()[face.mask_of(side)], 0.4, 0)
            images.save(shown, Path(str(sheets), f"{path.stem}-{number}.jpg"))
    for name, values in shares.items():
        over = np.count_nonzero(np.array(values) > 0.01)
        print(
            f"{len(values)} neighbours' faces, {name}: {np.mean(values):.1%}, at most {max(values):.1%}; {over} over 1%"
        )


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "data", "parser", "detector", "sheets":
        command.add_argument(f"--{name}", type=Path)
    command.add_argument("--photos", type=Path, nargs="+", default=[])
    arguments = command.parse_args()
    parser = fm_jax.Parser.load(arguments.parser, detector=fm_jax.Detector.load(arguments.detector))
    if arguments.data:
        by_group(parser, arguments.data)
    if paths := [path for folder in arguments.photos for path in images.in_folder(folder).values()]:
        beside_neighbours(parser, paths, arguments.sheets)


if __name__ == "__main__":
    main()
