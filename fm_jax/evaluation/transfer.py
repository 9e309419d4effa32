"""Tables 2 and 3: whether a classifier still sees an attribute once the parts that make it come from a donor."""

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from face_core.classifier.evaluate import NamedClassifier
from face_core.data import batches
from face_core.data.dataset import Batch
from face_core.data.held_out import HeldOut
from face_core.io import masks
from face_core.io.masks import Named
from face_core.report import outside
from face_core.report.tables import Grid, Missing, Rows, Table
from fm_jax.api import FrankenMask
from fm_jax.evaluation import published, rendering, requests
from fm_jax.evaluation.rendering import TableRenderer
from fm_jax.evaluation.requests import SWAPS, TRUE, Request, Sample

DONORS = 5
_FIELDS = "image", "mask"
_SHOWN = 3
_REAL = "real photos"
_DEVIATIONS_FOR_95 = 1.96


class Case(NamedTuple):
    """`targets` are the test rows that have the attribute. The classifier sees it in some of their photos."""

    attribute: str
    part: str
    targets: np.ndarray
    donors: list[Sample]
    seen_in_photos: np.ndarray

    def name(self, donor: Sample, target: str) -> str:
        return f"{self.attribute}-{donor.name}-{target}"


def summary(by_face: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Each attribute's mean over its faces, the mean of those, and that mean's margin of error."""
    if not (cells := {attribute: float(shares.mean()) for attribute, shares in by_face.items()}):
        return {}
    variance = sum(shares.var() / max(1, len(shares) - 1) for shares in by_face.values()) / len(cells) ** 2
    return cells | {"mean": sum(cells.values()) / len(cells), "margin": float(_DEVIATIONS_FOR_95 * variance**0.5)}


class Transfer:
    def __init__(
        self,
        test: HeldOut,
        models: Mapping[str, FrankenMask],
        classifier: NamedClassifier,
        sources: Sequence[TableRenderer] = (),
    ) -> None:
        self._test, self._classifier, self._rows = test, classifier, test.rows([*_FIELDS, "attributes"])
        self._models = {group + SWAPS: (name, models[name]) for name, group in requests.groups(models).items()}
        self._predictions = classifier.predictions(test, self._rows)
        planned = {attribute: self._plan(attribute, part) for attribute, part in published.SWAPPED_PARTS.items()}
        self._cases = [case for case in planned.values() if isinstance(case, Case)]
        self._missing = {attribute: why for attribute, why in planned.items() if isinstance(why, Missing)}
        self._sources, self._lines = sources, self._choose_lines(sources)

    def _read(self, rows: list[int]) -> list[Sample]:
        return requests.samples(self._test, self._test.data.read(rows, _FIELDS) | {"row": np.array(rows)})

    def _plan(self, attribute: str, part: str) -> Case | Missing:
        if attribute not in self._predictions:
            return Missing("no label", "The data or the classifier lacks this attribute.")
        (has, sees), data, donors = self._predictions[attribute], self._test.data, list[Sample]()
        for row in np.random.default_rng(self._test.seed).permutation(self._rows[has & sees]).tolist():
            [face] = self._read([row])
            if masks.plane(face.mask, data.classes.select(part)).any():
                donors.append(face)
            if len(donors) == DONORS:
                break
        if not donors:
            return Missing("no donor", "The classifier sees this attribute in no test face that has it.")
        return Case(attribute, part, self._rows[has], donors, sees[has])

    def to_draw(self) -> Iterator[dict[str, list[Request]]]:
        for case in self._cases:
            for batch in batches.with_progress(self._test.data, case.targets, _FIELDS, case.attribute):
                yield from self._requests(case, batch)

    def _requests(self, case: Case, batch: Batch) -> Iterator[dict[str, list[Request]]]:
        def swapped(model: FrankenMask, donor: Sample) -> list[Request]:
            results = zip(faces, model.swap(list(map(Named.of, faces)), **{case.part: Named.of(donor)}), strict=True)
            parts = model.classes.select(case.part)
            return [Request(case.name(donor, face.name), mask, face, donor, parts) for face, mask in results]

        faces = requests.samples(self._test, batch)
        yield {TRUE: [Request(face.name, face.mask, face) for face in faces]}
        for donor in case.donors:
            yield {group: swapped(model, donor) for group, (_, model) in self._models.items()}

    def _classify_batch(self, case: Case, batch: Batch) -> tuple[dict[str, np.ndarray], list[Grid]]:
        """For each line, (donors, faces): 1 where the attribute is seen, 0 where not, and NaN where drawing failed."""
        verdicts, shown = collections.defaultdict(list), dict[str, list]()
        column = self._classifier.model.attributes.index(case.attribute)
        for groups in self._requests(case, batch):
            for line, (renderer, group) in self._lines.items():
                if group in groups:
                    made = [renderer.draw(group, request) for request in groups[group]]
                    verdicts[line].append(seen := np.full(len(made), np.nan))
                    if drawn := [index for index, picture in enumerate(made) if picture is not None]:
                        seen[drawn] = self._classifier.model([made[index] for index in drawn])[:, column] > 0
                    shown.setdefault(line, made[:_SHOWN])
        grids = [self._grid(case, shown)] if case.targets[0] in batch["row"] else []
        return {line: np.array(rows) for line, rows in verdicts.items()}, grids

    def _choose_lines(self, sources: Sequence[TableRenderer]) -> dict[str, tuple[TableRenderer, str]]:
        targets = [(case, name) for case in self._cases for name in outside.names(self._test, case.targets)]
        swapped = [case.name(donor, name) for case, name in targets for donor in case.donors]
        groups = {group: (name, swapped) for group, (name, _) in self._models.items()}
        return rendering.choose(sources, {TRUE: ("no swap", [name for _, name in targets])} | groups)

    def table(self) -> Table:
        refused, figures = collections.Counter[str](), []
        by_face: dict[str, dict[str, np.ndarray]] = {line: {} for line in [_REAL, *self._lines]}
        for case in self._cases:
            classify = functools.partial(self._classify_batch, case)
            results = list(batches.shared_map(classify, self._test.data, case.targets, _FIELDS, case.attribute))
            figures += [grid for _, grids in results for grid in grids]
            by_face[_REAL][case.attribute] = case.seen_in_photos
            for line in self._lines:
                verdicts = np.hstack([by_line[line] for by_line, _ in results])
                by_face[line][case.attribute] = (verdicts == 1).mean(0)
                refused[line] += int(np.isnan(verdicts).sum())
        rows: Rows = {line: {**self._missing, **summary(shares)} for line, shares in by_face.items()}
        notes = [
            "A cell is the share of faces with the attribute in which the classifier sees it, as a mean over donors. "
            "The margin is the mean's 95% interval, over the choice of faces.",
            *(f"{line}: swaps that cannot be drawn count as unseen: {count:,}." for line, count in (+refused).items()),
            *(
                f"{case.attribute} has only {len(case.donors)} of {DONORS} donors that are classified rightly."
                for case in self._cases
                if len(case.donors) < DONORS
            ),
        ]
        protocol = self._classifier.protocol(self._test, self._rows) | {
            "renderers": {source.name: f"{source.summary}, drawn at {source.side} px" for source in self._sources},
            "faces with each attribute": {case.attribute: len(case.targets) for case in self._cases},
            "donors": {
                case.attribute: f"{case.part} of {', '.join(donor.name for donor in case.donors)}"
                for case in self._cases
            },
        }
        formats = dict.fromkeys([*published.SWAPPED_PARTS, "mean", "margin"], "{:.1%}")
        paper = published.TRANSFER, published.MEASURED_ON
        return Table("2", "Tables 2 and 3: attribute transfer", formats, rows, protocol, *paper, notes, figures)

    def _grid(self, case: Case, shown: Mapping[str, list]) -> Grid:
        faces = self._read(case.targets[:_SHOWN].tolist())
        pictures = {
            face.name: [face.photo, case.donors[0].photo, *(pictures[row] for pictures in shown.values())]
            for row, face in enumerate(faces)
        }
        return Grid(f"{case.attribute}: the donor's {case.part}", ["target", "donor", *shown], pictures)
