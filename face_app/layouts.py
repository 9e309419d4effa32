"""Writes masks and style photos into the folders that other people's generators read."""

import csv
from argparse import Namespace
from pathlib import Path

import numpy as np
from tqdm import tqdm

import fm_jax
from face_app import jobs
from face_core import InputError, files, images, masks

_SIDE = 512
# For each generator, the folder of each thing that it reads. MaskGAN needs files numbered from 0, so all are.
_FOLDERS = {
    "sean": {"mask": "test/labels", "photo": "test/images"},
    "inade": {"mask": "test/labels", "photo": "test/images", "instances": "test/instances"},
    "maskgan": {"mask": "test_label", "photo": "test_img", "photo_mask": "test_labelref"},
    "scgan": {"mask": "CelebAMaskHQ-mask", "photo": "CelebA-HQ-img"},
}


def layout(arguments: Namespace) -> None:
    if not files.is_vacant(arguments.output):
        raise InputError(f"{arguments.output} exists already. Name a new folder.")
    pairs, parser = jobs.matched([arguments.masks, arguments.photos]), fm_jax.Parser.load()
    with files.staged(arguments.output) as folder:
        for number, (mask_path, photo_path) in enumerate(tqdm(pairs, unit=" faces", leave=False, disable=None)):
            mask = masks.read_and_tell(mask_path, parser.classes, "", arguments.label_order)
            mask, face = images.resize_labels(mask, _SIDE, _SIDE), parser.find(photo_path)
            instances = (np.cumsum(np.bincount(mask.ravel()) > 0) - 1).astype(np.uint8)[mask]
            pictures = {"mask": mask, "photo": face.aligned(_SIDE), "photo_mask": face.mask, "instances": instances}
            for kind, place in _FOLDERS[arguments.generator].items():
                images.save(pictures[kind], Path(folder, place, f"{number}.{'jpg' if kind == 'photo' else 'png'}"))
        if arguments.generator == "scgan":
            (folder / "test_list.txt").write_text("".join(f"{number}.jpg\n" for number in range(len(pairs))))
        with (folder / "names.csv").open("w", encoding="utf-8", errors="surrogateescape", newline="") as table:
            rows = ((number, mask.name, photo.name) for number, (mask, photo) in enumerate(pairs))
            csv.writer(table).writerows([("number", "mask", "photo"), *rows])
    print(f"Wrote {len(pairs):,} faces to {arguments.output}")
