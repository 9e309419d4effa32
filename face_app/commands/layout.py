"""Writes masks and style photos into the folders that other people's generators read."""

import csv
from argparse import Namespace
from pathlib import Path

import numpy as np
from tqdm import tqdm

import fm_jax
from face_app.commands import jobs
from face_core import InputError
from face_core.io import files, images, masks

_SIDE = 512
# For each generator, the folder of each thing that it reads. MaskGAN needs files numbered from 0, so all are.
_FOLDERS = {
    # SEAN pools a photo's styles under the label of the same name, which must therefore be the photo's own.
    "sean": {"mask": "test/edited_labels", "photo": "test/images", "photo_mask": "test/labels"},
    "inade": {"mask": "test/labels", "photo": "test/images", "instances": "test/instances"},
    "maskgan": {"mask": "test_label", "photo": "test_img", "photo_mask": "test_labelref"},
    "scgan": {"mask": "CelebAMaskHQ-mask", "photo": "CelebA-HQ-img"},
}


def layout(arguments: Namespace) -> None:
    if not files.is_vacant(arguments.output):
        raise InputError(f"{arguments.output} exists already. Name a new folder.")
    pairs = jobs.matched([arguments.masks, arguments.photos, *filter(None, [arguments.photo_masks])])
    parser = fm_jax.Parser.load()

    def read(path: Path) -> np.ndarray:
        return images.resize_labels(masks.read_and_tell(path, parser.classes, "", arguments.label_order), _SIDE, _SIDE)

    def aligned(path: Path, its_mask: Path | None = None) -> dict[str, np.ndarray]:
        if its_mask:
            return {"photo": images.square(images.open_picture(path, str(path)), _SIDE), "photo_mask": read(its_mask)}
        return {"photo": (face := parser.find(path)).aligned(_SIDE), "photo_mask": face.mask}

    with files.staged_folder(arguments.output) as folder:
        for number, (mask_path, *photo) in enumerate(tqdm(pairs, unit=" faces", leave=False, disable=None)):
            mask = read(mask_path)
            instances = (np.cumsum(np.bincount(mask.ravel()) > 0) - 1).astype(np.uint8)[mask]
            pictures = {"mask": mask, "instances": instances, **aligned(*photo)}
            for kind, place in _FOLDERS[arguments.generator].items():
                images.save(pictures[kind], Path(folder, place, f"{number}.{'jpg' if kind == 'photo' else 'png'}"))
        if arguments.generator == "scgan":
            (folder / "test_list.txt").write_text("".join(f"{number}.jpg\n" for number in range(len(pairs))))
        with (folder / "names.csv").open("w", encoding="utf-8", errors="surrogateescape", newline="") as table:
            rows = ((number, mask.name, photo.name) for number, (mask, photo, *_) in enumerate(pairs))
            csv.writer(table).writerows([("number", "mask", "photo"), *rows])
    print(f"Wrote {len(pairs):,} faces to {arguments.output}")
    if arguments.generator == "sean":
        print("SEAN's test.py saves styles from test/labels. Then draw with run_UI.py and test/edited_labels.")
