"""Class names, the groups that name several at once, and their colours."""

import colorsys
import dataclasses
import re
from collections.abc import Iterable
from typing import Self

import numpy as np

from face_core.errors import InputError

FACE_NAMES = (
    *("background", "skin", "nose", "glasses", "l_eye", "r_eye", "l_brow", "r_brow", "l_ear", "r_ear"),
    *("mouth", "u_lip", "l_lip", "hair", "hat", "earring", "necklace", "neck", "cloth"),
)
# CelebAMask-HQ's own names for three of the classes.
FILE_NAMES = {"eye_g": "glasses", "ear_r": "earring", "neck_l": "necklace"}
_GROUPS = {
    "eyes": ("l_eye", "r_eye"),
    "brows": ("l_brow", "r_brow"),
    "ears": ("l_ear", "r_ear"),
    "lips": ("u_lip", "l_lip"),
    "mouth": ("mouth", "u_lip", "l_lip"),
    "inner_mouth": ("mouth",),
}
_FACE_COLOURS = bytes.fromhex(
    "000000 cc0000 4c9900 cccc00 3333ff cc00cc 00ffff 33ffff 663300 ff0000 "
    "66cc00 ffff00 000099 0000cc ff3399 00cccc 003300 ff9933 00cc00"
)
_OTHER_SIDE = {"l": "r", "r": "l", "left": "right", "right": "left"}
MAX_CLASSES = 255


@dataclasses.dataclass(frozen=True)
class Classes:
    """A data set's classes, in the order of their ids. The first is the background."""

    names: tuple[str, ...]

    def __post_init__(self) -> None:
        if not 2 <= len(self) <= MAX_CLASSES:
            raise InputError(f"There must be 2 to {MAX_CLASSES} classes, background first, not {len(self)}.")
        if repeated := sorted({name for name in self.names if self.names.count(name) > 1}):
            raise InputError(f"Class names must differ, but these repeat: {', '.join(repeated)}.")

    @classmethod
    def named(cls, names: Iterable[str]) -> Self:
        """Takes names as people type them: `Left Eye` becomes `left_eye`."""
        tidy = (re.sub(r"\W+", "_", name.strip().lower()) for name in names if name.strip())
        return cls(tuple(FILE_NAMES.get(name, name) for name in tidy))

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls(("background", *(f"class_{index}" for index in range(1, count))))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_face(self) -> bool:
        return self.names == FACE_NAMES

    @property
    def is_numbered(self) -> bool:
        return self == Classes.numbered(len(self))

    def select(self, name: str) -> tuple[int, ...]:
        """Returns the ids of a part or of a group of parts."""
        choices: dict[str, tuple[int, ...]] = {part: (index,) for index, part in enumerate(self.names) if index}
        for group, members in _GROUPS.items():
            if set(members) <= set(self.names) and (self.is_face or group not in choices):
                choices[group] = tuple(map(self.names.index, members))
        if (key := FILE_NAMES.get(name.lower(), name.lower())) not in choices:
            raise InputError(f"There is no part {name!r}. The parts are: {', '.join(choices)}.")
        return choices[key]

    def select_distinct(self, names: Iterable[str]) -> list[int]:
        """Returns the ids of several parts or groups, which must not overlap."""
        owners: dict[int, str] = {}
        for name in names:
            for label in self.select(name):
                if label in owners:
                    raise InputError(f"Both {owners[label]} and {name} name the part {self.names[label]}. Keep one.")
                owners[label] = name
        return list(owners)

    def mirrored(self) -> np.ndarray:
        """Each class's id in a mirror: names that differ by l and r, or left and right, change places."""
        ids = np.arange(len(self), dtype=np.uint8)
        for index, name in enumerate(self.names):
            words = name.split("_")
            for position, word in enumerate(words):
                other = "_".join([*words[:position], _OTHER_SIDE.get(word, word), *words[position + 1 :]])
                if other != name and other in self.names:
                    ids[index] = self.names.index(other)
        return ids

    def palette(self) -> np.ndarray:
        """CelebAMask-HQ's colours, then further hues: one RGB row for each class."""
        further = [colorsys.hsv_to_rgb(index * 0.618 % 1, 0.6, 230) for index in range(len(self) - len(FACE_NAMES))]
        colours = np.frombuffer(_FACE_COLOURS, np.uint8).reshape(-1, 3)
        return np.concatenate([colours, np.array(further, np.uint8).reshape(-1, 3)])[: len(self)]


FACE = Classes(FACE_NAMES)
BARE_HEAD = range(FACE_NAMES.index("skin"), FACE_NAMES.index("hair"))  # Skin, features, glasses and ears.
