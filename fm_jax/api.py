"""The public face of FrankenMask."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from face_core import batching, bundle, compiling, images, masks, torch_files
from face_core.errors import InputError, check_choice
from face_core.files import PathLike
from face_core.masks import MaskLike
from face_core.parts import FACE, Classes
from fm_jax import arguments, editing, from_torch, notices
from fm_jax.arguments import Faces, part_names, strength_values, taken_parts
from fm_jax.compact import network
from fm_jax.compact.edits import Editor
from fm_jax.compact.network import CompactArchitecture
from fm_jax.compact.runner import CompactRunner
from fm_jax.inference import Runner
from fm_jax.model import KIND, Architecture

Masks = MaskLike | masks.Named | Sequence[MaskLike | masks.Named]
MAX_STEPS = 1000
_SHIPPED = Path(__file__).with_name("weights")


class FrankenMask:
    """Swaps and blends the parts of face masks.

    A mask is an array of class ids, a path or a PIL image, of any size. A list or a leading axis makes a
    batch. The float codes from `encode` may stand wherever a mask does. Results are uint8 class ids at the
    target's size; a batch of masks that differ in size comes back as a list.
    """

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto", label_order: str = "auto") -> None:
        check_choice("The label order", label_order, masks.LABEL_ORDERS)
        self.description, self.label_order = stored.description, label_order
        self.classes = Classes(tuple(self.description["classes"]))
        is_compact = self.description["model"].get("network") == network.NAME
        self.architecture = (CompactArchitecture if is_compact else Architecture)(**self.description["model"])
        self.resolution, params = self.architecture.resolution, stored.networks.get(KIND, {})
        bundle.check_weights(params, compiling.weight_shapes(self.architecture), "The model")
        self._runner = (CompactRunner if is_compact else Runner)(self.architecture, params, dtype)
        self._editor = (
            Editor(self._runner, self.description["attributes"]) if isinstance(self._runner, CompactRunner) else None
        )
        self.attributes = self._editor.attributes if self._editor else ()

    @classmethod
    def load(cls, path: PathLike | None = None, dtype: str = "auto", label_order: str = "auto") -> "FrankenMask":
        """Opens an export or a workdir, or with no path, the shipped weights.

        `label_order` is that of the masks to come: auto, official, bisenet or farl.
        """
        return cls(bundle.load(_SHIPPED if path is None else path, KIND), dtype, label_order)

    @classmethod
    def from_torch(
        cls, path: PathLike | Mapping[str, np.ndarray], dtype: str = "auto", label_order: str = "auto"
    ) -> "FrankenMask":
        """Opens a checkpoint of the authors' code, or its state dict."""
        arch, params = from_torch.convert(path if isinstance(path, Mapping) else torch_files.read_state(path))
        classes = FACE if arch.classes == len(FACE) else Classes.numbered(arch.classes)
        model = {"kind": KIND, "model": dataclasses.asdict(arch)}
        description = model | {"classes": classes.names, "attributes": (), "data": None}
        return cls(bundle.Bundle(description, {KIND: params}), dtype, label_order)

    @property
    def params(self) -> Any:
        return self._runner.params

    def save(self, path: PathLike, half: bool = False) -> None:
        """Writes an export: `config.json` and `weights.safetensors`, in float16 if `half`."""
        bundle.Bundle(self.description, {KIND: self.params}).save(path, half)

    def encode(self, mask: Masks) -> np.ndarray:
        """Returns a code for each part, as (parts, dim). Row i belongs to class i + 1."""
        faces = self._faces(mask, "The mask")
        return faces.codes if faces.batched else faces.codes[0]

    def decode(self, codes: np.ndarray, size: int | tuple[int, int] | None = None) -> np.ndarray:
        """Draws codes as a mask, at the model's resolution or at `size`: a side, or (height, width)."""
        faces = arguments.read_codes(codes, "The codes", self.architecture.code_shape)
        side = self.architecture.resolution if size is None else size
        shape = (side, side) if isinstance(side, int | np.integer) else tuple(side)
        images.check_size(shape[1], shape[0], "The size")
        return batching.collect(self._runner.draw(faces.codes, [shape] * len(faces.codes)), faces.batched)

    def logits(self, codes: np.ndarray) -> np.ndarray:
        """Returns the class logits that `decode` takes the largest of, as (side, side, classes)."""
        faces = arguments.read_codes(codes, "The codes", self.architecture.code_shape)
        return batching.collect(list(self._runner.logits(faces.codes)), faces.batched)

    def reconstruct(self, mask: Masks) -> np.ndarray:
        """Draws a mask again from its own codes."""
        return self.swap(mask)

    def swap(self, target: Masks | None = None, **donors: Masks) -> np.ndarray:
        """Gives the target each named part of its donor, as in `swap(a, hair=b, mouth=c)`.

        A part that the donor lacks is removed. With no target this is `compose`.
        """
        return self._swap(target, donors, {})

    def blend(self, target: Masks, donors: Mapping[str, Masks], shares: Mapping[str, float] = {}) -> np.ndarray:
        """As `swap`, but a part goes only its share of the way, from 0 to 1: `blend(a, {"hair": b}, {"hair": 0.5})`.

        A part without a share is swapped. With nothing to take, a mask comes back as it is.
        """
        if taken := taken_parts(donors, shares):
            return self._swap(target, {part: donors[part] for part in taken}, taken)
        base = self._unencoded(target, "The target")
        return batching.collect(base.masks, base.batched) if base.masks else self.decode(np.asarray(target))

    def _swap(self, target: Masks | None, donors: Mapping[str, Masks], shares: Mapping[str, float]) -> np.ndarray:
        self.classes.select_distinct(donors)
        if target is None and not donors:
            raise InputError("Name a target, or at least one part and its donor.")
        named = {f"The donor of {part}": donor for part, donor in donors.items()}
        read = self._several(named if target is None else named | {"The target": target})
        given = dict(zip(donors, read, strict=False))
        if target is None:
            lead = given.get("skin", first := read[0])
            base = Faces([], [], self._runner.blank(lead.codes), False)
        else:
            base = first = read[-1]
        count = arguments.common_count(base, *given.values())
        codes = base.codes
        for part, donor in given.items():
            notices.of_absent_parts(self.classes, base, donor, part, count)
            weights = editing.part_weights(self.classes, [part]) * np.float32(shares.get(part, 1))
            codes = self._runner.mix(codes, donor.codes, weights)
        if base.masks and given:
            drawn = self._runner.redraw(codes, base.codes, base.masks, editing.part_weights(self.classes, given))
        else:
            drawn = self._runner.draw(codes, self._shapes(first, count))
        return batching.collect(drawn, any(faces.batched for faces in (base, *given.values())))

    def compose(self, **donors: Masks) -> np.ndarray:
        """Builds a face from donors alone, at the first one's size. Parts that are not named are absent."""
        return self.swap(None, **donors)

    def interpolate(self, a: Masks, b: Masks, parts: str | Sequence[str] | None = None, steps: int = 8) -> np.ndarray:
        """Returns `steps` masks, from `a` to `a` with `b`'s parts. With no `parts`, the whole face changes."""
        if not 2 <= steps <= MAX_STEPS:
            raise InputError(f"steps must be from 2 to {MAX_STEPS}, not {steps}.")
        names = part_names(parts)
        weights = editing.part_weights(self.classes, names) if names else np.ones(self.architecture.parts, np.float32)
        start, end = self._several({"The first mask": a, "The second mask": b})
        count = arguments.common_count(start, end)
        for part in names:
            notices.of_absent_parts(self.classes, start, end, part, count)
        shares = np.linspace(0, 1, steps, dtype=np.float32)[:, None] * weights
        mix, films = self._runner.mix if names else editing.mix, []
        for row in range(count):
            face, goal = start.row(row), end.row(row)
            films.append(np.stack(self._redraw(mix(face.codes, goal.codes, shares), face, shares)))
        return batching.collect(films, start.batched or end.batched)

    def edit(
        self,
        target: Masks,
        /,
        vary: str | Sequence[str] | None = None,
        seed: int = 0,
        variation: ArrayLike = 1.0,
        **strengths: ArrayLike,
    ) -> np.ndarray:
        """Changes shapes with no donor, as in `edit(a, smiling=1, eyeglasses=-1)` or `edit(a, vary="nose", seed=3)`.

        `attributes` lists the names. A strength of 1 is a plain change and a negative one its opposite. `variation`
        is the strength of the random change to the parts in `vary`. A list of strengths makes a batch.
        """
        if self._editor is None:
            raise InputError("Only the compact network edits without a donor. Use the shipped weights.")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
        self.classes.select_distinct(varied := part_names(vary))
        for name in strengths:
            check_choice("The attribute", name, self.attributes)
        given = {name: strength_values(value, name) for name, value in (strengths | {"variation": variation}).items()}
        base = self._faces(target, "The target")
        count = batching.common_count(len(base.codes), *(values.size for values in given.values()))
        rows = {name: np.broadcast_to(values, count) for name, values in given.items()}
        notices.of_idle_edits(self.classes, base, rows, varied)
        codes = np.broadcast_to(base.codes, (count, *base.codes.shape[1:]))
        edited = self._editor.edit(codes, varied, seed, rows.pop("variation"), rows)
        batched = base.batched or any(values.ndim for values in given.values())
        return batching.collect(self._redraw(edited, base, np.zeros(self.architecture.parts)), batched)

    def evaluate(self, data: PathLike | None = None, split: str | None = None, swaps: bool = True) -> dict[str, Any]:
        """Scores a data set's test masks: pixel accuracy, IoU for each class, mIoU, L1, and the swap benchmark."""
        from fm_jax import evaluate  # The data libraries are slow to import, and editing does not need them.

        test = evaluate.held_out(self, data, split)
        return evaluate.reconstruction(self, test) | ({"swaps": evaluate.swaps(self, test)} if swaps else {})

    def read(self, mask: MaskLike, name: str = "The mask") -> np.ndarray:
        """Returns a mask's class ids, as this model reads them."""
        return masks.read_and_tell(mask, self.classes, name, self.label_order)

    def _faces(self, value: Any, name: str) -> Faces:
        return self._several({name: value})[0]

    def _several(self, named: Mapping[str, Any]) -> list[Faces]:
        """Reads every argument, and then encodes their masks together."""
        read = [self._unencoded(value, name) for name, value in named.items()]
        codes = iter(self._runner.encode_each([faces.masks for faces in read if faces.masks]))
        return [faces._replace(codes=next(codes)) if faces.masks else faces for faces in read]

    def _unencoded(self, value: Any, name: str) -> Faces:
        return arguments.read(value, name, self.architecture.code_shape, self.read)

    def _redraw(self, codes: np.ndarray, faces: Faces, replaced: np.ndarray) -> list[np.ndarray]:
        if faces.masks:
            return self._runner.redraw(codes, faces.codes, faces.masks, replaced)
        return self._runner.draw(codes, self._shapes(faces, len(codes)))

    def _shapes(self, faces: Faces, count: int) -> list[tuple[int, ...]]:
        shapes = [mask.shape for mask in faces.masks] or [(self.architecture.resolution,) * 2]
        return shapes * (count // len(shapes))
