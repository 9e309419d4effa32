"""How well the parser labels photos through its public call: by group, and beside other people.

python -m benchmarks.parsing [--data DATA] [--photos FOLDER ...] [--parser MODEL] [--detector MODEL] [--sheets OUT]
"""

import argparse
import itertools
from pathlib import Path

import cv2
import numpy as np

import fm_jax
from face_core.errors import NoFaceError
from face_core.io import images, masks
from face_core.metrics import mask_scores, segmentation
from face_core.parts import FACE

_GROUPS = "male", "young", "black_hair", "brown_hair", "blond_hair", "gray_hair"
_FACE_PARTS = FACE.select_distinct(["skin", "nose", "eyes", "brows", "mouth", "glasses"])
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


def beside_neighbours(parser: "fm_jax.Parser", paths: list[Path], sheets: Path | None) -> None:
    """A neighbour's face is what their own mask calls so, within their crop's middle."""
    shares = []
    for path in paths:
        faces = parser.faces(path)
        whole = [face.photo_mask() for face in faces]
        for one, other in itertools.permutations(range(len(faces)), 2):
            ours, theirs = faces[one].crop, faces[other].crop
            if abs(ours.centre - theirs.centre) < _TOUCHING * (ours.side + theirs.side) / 2:
                y, x = np.indices(whole[other].shape)
                is_near = abs(x + 1j * y - theirs.centre - 0.15j * theirs.axis) < theirs.side / 4
                shares.append((whole[one] > 0)[masks.plane(whole[other], _FACE_PARTS) & is_near].mean())
        for number, face in enumerate(faces if sheets else (), 1):
            photo = face.photo.cut(face.canvas, len(face.canvas_mask))
            shown = cv2.addWeighted(photo, 0.6, FACE.palette()[face.canvas_mask], 0.4, 0)
            images.save(shown, Path(str(sheets), f"{path.stem}-{number}.jpg"))
    print(
        f"{len(shares)} touching neighbours: {np.mean(shares):.1%} of their face is labelled, at most {max(shares):.1%}"
    )
    print(f"Over 1% in {np.count_nonzero(np.array(shares) > 0.01)}")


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
