"""A data set of faces, whatever it is stored in, and its splits."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import psutil

from face_core.errors import InputError, check_choice
from face_core.parts import Classes
from face_core.sketches import SIDE

Batch = dict[str, np.ndarray]
FIELDS = ("mask", "image", "attributes", "pose", "sketch")
# The splits that come with the data, and what each needs.
_GIVEN = {"official": "CelebA-HQ-to-CelebA-mapping.txt", "folders": "the folders train/ and test/"}
SPLITS = ("frankenmask", "s2fgan", "seeded", *_GIVEN)
_SEEDED_TEST_SHARE = 0.1


@dataclasses.dataclass(frozen=True)
class Dataset:
    """`read(rows, fields)` gives a batch. `has[field]` says which rows have that field.

    A mask is uint8 (size, size); an image uint8 (size, size, 3); attributes are -1 or 1; pose is yaw,
    pitch and roll in degrees; a sketch is uint8 (256, 256) at any `size`, and `sketches` says how it was made.
    `subsets[split]` holds "train", "val" or "test" for each row, for the splits that came with the data.
    `is_parsed` says which masks are model-labelled.
    """

    name: str
    digest: str
    is_celeba: bool
    size: int
    classes: Classes
    attributes: tuple[str, ...]
    ids: Sequence[str]
    has: Mapping[str, np.ndarray]
    read: Callable[[Sequence[int], Sequence[str]], Batch]
    sketches: str = "trace"
    subsets: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    is_parsed: np.ndarray | np.bool = np.False_

    def in_memory(self) -> "Dataset":
        """The same faces, each decoded once and then kept, in at most a quarter of the machine's memory."""
        budget = psutil.virtual_memory().total // 4

        @functools.lru_cache(budget // (4 * self.size**2 + SIDE**2))
        def read_one(row: int, fields: tuple[str, ...]) -> Batch:
            return self.read([row], fields)

        def read(rows: Sequence[int], fields: Sequence[str]) -> Batch:
            faces = [read_one(int(row), tuple(fields)) for row in rows]
            return {field: np.concatenate([face[field] for face in faces]) for field in fields}

        return dataclasses.replace(self, read=read)

    def is_test(self, split: str, seed: int = 0) -> np.ndarray:
        """Which rows a split holds out. That depends on each face alone, so it stays when faces are added."""
        check_choice("The split", split, SPLITS)
        if split in _GIVEN:
            if split not in self.subsets:
                raise InputError(f"The {split} split needs {_GIVEN[split]}, and {self.name} was prepared without.")
            subsets = self.subsets[split]
            return np.asarray(subsets == ("val" if split == "folders" and "test" not in subsets else "test"))
        if split == "seeded":
            hashes = (hashlib.sha256(ascii((seed, face)).encode()).digest()[:4] for face in self.ids)
            return np.array([int.from_bytes(value) for value in hashes]) < _SEEDED_TEST_SHARE * 2**32
        if not self.is_celeba:
            raise InputError(f"The {split} split needs CelebAMask-HQ's ids, which {self.name} lacks. Use seeded.")
        numbers = np.array([int(face) for face in self.ids])
        return numbers >= 28_000 if split == "frankenmask" else numbers % 20 == 0

    def choose_split(self, split: str, paper: str) -> str:
        """Resolves `auto`: the data's own folders, else the paper's split on CelebAMask-HQ, else the seeded one."""
        check_choice("The split", split, ("auto", *SPLITS))
        if split != "auto":
            return split
        if "folders" not in self.subsets:
            return paper if self.is_celeba else "seeded"
        # SEAN's folders are FrankenMask's split. By that name, a model can be scored on any copy of the data.
        is_papers = self.is_celeba and np.array_equal(self.subsets["folders"] != "train", self.is_test("frankenmask"))
        return "frankenmask" if is_papers and "val" not in self.subsets["folders"] else "folders"

    def rows(self, fields: Sequence[str], split: str, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The training rows and the test rows, of those that have all the fields. A test mask is a true one."""
        usable = np.all([np.ones(len(self.ids), bool), *(self.has[field] for field in fields)], 0)
        if not usable.any():
            raise InputError(f"No face in {self.name} has {' and '.join(fields)}.")
        test = self.is_test(split, seed)
        train = self.subsets[split] == "train" if split in _GIVEN else ~test
        return np.flatnonzero(usable & train), np.flatnonzero(usable & test & ~(self.is_parsed & ("mask" in fields)))
