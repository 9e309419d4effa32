"""Swaps and blends the parts of face masks."""

import copy
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from face_core.errors import InputError, check_choice
from face_core.io import PathLike, batching, bundle, images, masks, torch_files
from face_core.io.masks import MaskLike
from face_core.io.stored_model import StoredModel
from face_core.parts import Classes
from fm_jax import editing, from_torch, networks
from fm_jax.architecture import KIND
from fm_jax.compact.edits import Editor
from fm_jax.compact.runner import CompactRunner
from fm_jax.editing import arguments, notices
from fm_jax.editing.arguments import Faces, part_names, strength_values, taken_parts
from fm_jax.editing.runner import Runner

Masks = MaskLike | masks.Named | Sequence[MaskLike | masks.Named]
MAX_STEPS = 1000


class FrankenMask(StoredModel):
    """Edits masks. `module` is its Flax network, `architecture` has its sizes, and `attributes` are those of `edit`.

    A mask is an array of class ids, a path or a PIL image, of any size. A list or a leading axis makes a
    batch. The float codes from `encode` may stand wherever a mask does. Results are uint8 class ids at the
    target's size; a batch of masks that differ in size comes back as a list.
    The shipped weights are "compact", the default, and "frankenmask", the paper's network.
    `label_order` is that of the masks to come: auto, official, bisenet, farl, lapa, mt or cocosnet.
    """

    kind, shipped = KIND, Path(__file__).with_name("weights")
    shipped_by_name: ClassVar = {networks.NAME: shipped, KIND: Path(__file__).parent / "grid" / "weights"}

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto", label_order: str = "auto") -> None:
        check_choice("The label order", label_order, masks.LABEL_ORDERS)
        self.label_order, self.classes = label_order, Classes(tuple(stored.description["classes"]))
        self.module, params = networks.build(stored.description["model"], dtype), stored.networks.get(KIND, {})
        self.architecture, self.resolution = self.module.arch, self.module.arch.resolution
        if not stored.is_checked:
            bundle.check_weights(params, functools.partial(networks.first_weights, self.module), "The model")
        self._runner = (CompactRunner if self.architecture.network == networks.NAME else Runner)(self.module, params)
        self.params, learned = self._runner.params, stored.description.get("attributes", ())
        self._editor = Editor(self._runner, learned) if isinstance(self._runner, CompactRunner) else None
        self.attributes = self._editor.attributes if self._editor else ()
        super().__init__(stored._replace(networks={KIND: self.params}), dtype)

    @classmethod
    def from_torch(
        cls, path: PathLike | Mapping[str, np.ndarray], dtype: str = "auto", label_order: str = "auto"
    ) -> Self:
        """Returns the model in a checkpoint of the authors' code, or in its state dict. The options are `load`'s."""
        arch, params = from_torch.convert(path if isinstance(path, Mapping) else torch_files.read_state(path))
        return cls(bundle.imported(KIND, dataclasses.asdict(arch), {KIND: params}, arch.classes), dtype, label_order)

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        """The float32 weights, for `module.apply(variables, planes)`."""
        return bundle.as_variables(self.params)

    def for_target(self, target: object) -> Self:
        """Returns the model for a `target` from `PhotoEditor.read`. For a photo, it draws only what an edit touches.

        The paper's network draws the whole mask again, and its small errors would move the whole photo.
        """
        if target is None or isinstance(target, masks.Named):
            return self
        model = copy.copy(self)
        model._runner = copy.copy(self._runner)
        model._runner.keeps_untouched = True
        return model

    def encode(self, mask: Masks) -> np.ndarray:
        """Returns a code for each part of `mask`, as float32 (parts, dim). Row i belongs to class i + 1."""
        faces = self._faces(mask, "The mask")
        return faces.codes if faces.batched else faces.codes[0]

    def decode(self, codes: np.ndarray, size: int | tuple[int, int] | None = None) -> np.ndarray:
        """Returns the mask of `codes`, at the model's resolution or at `size`: a side, or (height, width)."""
        faces = arguments.read_codes(codes, "The codes", self.architecture.code_shape)
        side = self.architecture.resolution if size is None else size
        shape = (side, side) if isinstance(side, int | np.integer) else tuple(side)
        images.check_size(shape[1], shape[0], "The size")
        return batching.collect(self._runner.draw(faces.codes, [shape] * len(faces.codes)), faces.batched)

    def logits(self, codes: np.ndarray) -> np.ndarray:
        """Returns the class logits of `codes`, as (side, side, classes). `decode` takes their argmax."""
        faces = arguments.read_codes(codes, "The codes", self.architecture.code_shape)
        return batching.collect(list(self._runner.logits(faces.codes)), faces.batched)

    def reconstruct(self, mask: Masks) -> np.ndarray:
        """Returns `mask` as the model draws it from its own codes."""
        return self.swap(mask)

    def swap(self, target: Masks | None = None, **donors: Masks) -> np.ndarray:
        """Returns the target with other faces' parts, as in `swap(a, hair=b, mouth=c)`.

        Args:
            target: The mask to edit. Without one, this is `compose`.
            donors: A mask for each part or group. A part that its donor lacks is removed.
        """
        return self._swap(target, donors, {})

    def blend(self, target: Masks, donors: Mapping[str, Masks], shares: Mapping[str, float] = {}) -> np.ndarray:
        """Returns `target` with parts moved towards their `donors`', as in `blend(a, {"hair": b}, {"hair": 0.5})`.

        `shares` says how far, from 0 to 1, and the default is 1. With nothing to take, a mask comes back as it is.
        """
        if taken := taken_parts(donors, shares):
            return self._swap(target, {part: donors[part] for part in taken}, taken)
        base = self._read_argument(target, "The target")
        return batching.collect(base.masks, base.batched) if base.masks else self.decode(np.asarray(target))

    def _swap(self, target: Masks | None, donors: Mapping[str, Masks], shares: Mapping[str, float]) -> np.ndarray:
        self.classes.select_distinct(donors)
        if target is None and not donors:
            raise InputError("Name a target, or at least one part and its donor.")
        named = {f"The donor of {part}": donor for part, donor in donors.items()}
        read = self._read_and_encode(named if target is None else named | {"The target": target})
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
        """Returns a mask of the `donors`' parts alone, at the first one's size. Other parts are absent."""
        return self.swap(None, **donors)

    def interpolate(self, a: Masks, b: Masks, parts: str | Sequence[str] | None = None, steps: int = 8) -> np.ndarray:
        """Returns `steps` masks (2 to 1,000), from `a` to `a` with the `parts` of `b`. The default is every part."""
        if not 2 <= steps <= MAX_STEPS:
            raise InputError(f"steps must be from 2 to {MAX_STEPS}, not {steps}.")
        names = part_names(parts)
        weights = editing.part_weights(self.classes, names) if names else np.ones(self.architecture.parts, np.float32)
        start, end = self._read_and_encode({"The first mask": a, "The second mask": b})
        count = arguments.common_count(start, end)
        for part in names:
            notices.of_absent_parts(self.classes, start, end, part, count)
        shares = np.linspace(0, 1, steps, dtype=np.float32)[:, None] * weights
        mix, sequences = self._runner.mix if names else editing.mix, []
        for row in range(count):
            face, goal = start.row(row), end.row(row)
            sequences.append(np.stack(self._redraw(mix(face.codes, goal.codes, shares), face, shares)))
        return batching.collect(sequences, start.batched or end.batched)

    def edit(
        self,
        target: Masks,
        /,
        vary: str | Sequence[str] | None = None,
        seed: int = 0,
        variation: ArrayLike = 1.0,
        **strengths: ArrayLike,
    ) -> np.ndarray:
        """Returns the target reshaped with no donor, as in `edit(a, smiling=1)`. Only the compact network can.

        Args:
            target: The mask to edit.
            vary: Parts to change at random, as `seed` decides, with the strength `variation`.
            strengths: For any of `attributes`, 1 is a plain change and -1 its opposite. A list makes a batch.
        """
        if self._editor is None:
            raise InputError("Only the compact network edits without a donor. Use the shipped weights named compact.")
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
        """Returns pixel accuracy, each class's IoU, mIoU and L1 on test masks.

        Args:
            data: Prepared or raw data. A model that trained on procedural faces needs none.
            split: The split whose test faces are scored. The default is the model's own.
            swaps: Whether to add the swap benchmark, under "swaps".
        """
        from fm_jax.evaluation import scores  # The data libraries are slow to import, and editing does not need them.

        test = scores.mask_scores.held_out(self, data, split)
        return scores.reconstruction(self, test) | ({"swaps": scores.swaps(self, test)} if swaps else {})

    def read(self, mask: MaskLike, name: str = "The mask") -> np.ndarray:
        """Returns the class ids of `mask`, as this model reads them. Messages call it `name`."""
        return masks.read_and_tell(mask, self.classes, name, self.label_order)

    def _faces(self, value: Any, name: str) -> Faces:
        return self._read_and_encode({name: value})[0]

    def _read_and_encode(self, named: Mapping[str, Any]) -> list[Faces]:
        """Reads every argument, and then encodes their masks together."""
        read = [self._read_argument(value, name) for name, value in named.items()]
        codes = iter(self._runner.encode_each([faces.masks for faces in read if faces.masks]))
        return [faces._replace(codes=next(codes)) if faces.masks else faces for faces in read]

    def _read_argument(self, value: Any, name: str) -> Faces:
        return arguments.read(value, name, self.architecture.code_shape, self.read)

    def _redraw(self, codes: np.ndarray, faces: Faces, replaced: np.ndarray) -> list[np.ndarray]:
        if faces.masks:
            return self._runner.redraw(codes, faces.codes, faces.masks, replaced)
        return self._runner.draw(codes, self._shapes(faces, len(codes)))

    def _shapes(self, faces: Faces, count: int) -> list[tuple[int, ...]]:
        shapes = [mask.shape for mask in faces.masks] or [(self.architecture.resolution,) * 2]
        return shapes * (count // len(shapes))
