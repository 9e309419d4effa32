"""What the compact model knows of CelebAMask-HQ's classes."""

import numpy as np

from face_core.parts import FACE_NAMES

SIDE = 256  # Positions are in pixels of a mask of this side, as (y, x).
PARTS = len(FACE_NAMES) - 1


def ids(*names: str) -> np.ndarray:
    return np.array([FACE_NAMES.index(name) for name in names])


def among(*names: str) -> np.ndarray:
    """For each class, whether it is one of these."""
    return np.isin(np.arange(len(FACE_NAMES)), ids(*names))


BACKGROUND, SKIN, GLASSES, HAIR, HAT = map(int, ids("background", "skin", "glasses", "hair", "hat"))
EYES, MOUTH = ("l_eye", "r_eye"), ("mouth", "l_lip", "u_lip")
FEATURES = ("nose", *EYES, "l_brow", "r_brow", *MOUTH)
COVERS = ("earring", "glasses", "hair", "hat")
# What may lie under a cover.
BODY = ("background", "skin", "nose", *EYES, "l_brow", "r_brow", "l_ear", "r_ear", "neck", "cloth")
