"""Table 1, renderings of true and of reconstructed masks, and Table 4, the same by code size."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from face_core.data import batches
from face_core.data.dataset import Batch
from face_core.data.held_out import HeldOut
from face_core.io.masks import Named
from face_core.metrics.networks import ScoringNets
from face_core.metrics.scorer import Measured, Scorer
from face_core.report import outside
from face_core.report.tables import Grid, Missing, Table
from fm_jax.api import FrankenMask
from fm_jax.architecture import Architecture
from fm_jax.evaluation import published, rendering, requests
from fm_jax.evaluation.rendering import TableRenderer
from fm_jax.evaluation.requests import TRUE, Request

Models = Mapping[str, FrankenMask]
_FIELDS = "image", "mask"
_METRICS = "PSNR", "SSIM", "LPIPS", "FID", "KID", "FRD"
_SHOWN = 4


def _requests(test: HeldOut, models: Models, batch: Batch) -> dict[str, list[Request]]:
    faces = requests.samples(test, batch)
    labels = [Named.of(face) for face in faces]
    rebuilt = {group: models[name].reconstruct(labels) for name, group in requests.groups(models).items()}
    return {
        group: [Request(face.name, mask, face) for face, mask in zip(faces, masks, strict=True)]
        for group, masks in ({TRUE: batch["mask"]} | rebuilt).items()
    }


def to_draw(test: HeldOut, models: Models) -> Iterator[dict[str, list[Request]]]:
    stream = batches.with_progress(test.data, test.rows(_FIELDS), _FIELDS, "Reconstructing")
    return (_requests(test, models, batch) for batch in stream)


def differing_sizes(models: Models) -> dict[str, int]:
    """The code sizes of the paper's whole network, where they differ."""
    sizes = {
        name: arch.code_size
        for name, model in models.items()
        if isinstance(arch := model.architecture, Architecture) and arch.encodes_parts and arch.transformer_layers
    }
    return sizes if len(set(sizes.values())) > 1 else {}


def tables(
    test: HeldOut,
    models: Models,
    sources: Sequence[TableRenderer],
    networks: ScoringNets,
    side: int,
    wanted: Sequence[str],
) -> Iterator[Table]:
    names = outside.names(test, rows := test.rows(_FIELDS))
    titles = {TRUE: ("true mask", names)} | {group: (name, names) for name, group in requests.groups(models).items()}
    lines = rendering.choose(sources, titles)
    scorer = Scorer(_METRICS if "1" in wanted else ("PSNR", "FID"), networks, test, rows, side)

    def measure(batch: Batch) -> tuple[Measured, list[Grid]]:
        asked = _requests(test, models, batch)
        made = {
            line: [renderer.draw(group, request) for request in asked[group]]
            for line, (renderer, group) in lines.items()
        }
        return scorer.measure(made, batch["image"]), _grids(test, asked, lines, made) if rows[0] in batch["row"] else []

    figures: list[Grid] = []
    for measured, grids in batches.shared_map(measure, test.data, rows, _FIELDS, "Reconstructing"):
        scorer.add(measured)
        figures += grids
    scores = {line: scorer.cells(line) for line in lines}
    refused = {line: len(rows) - scorer.counts[line] for line in lines}
    notes = [f"{line} leaves out the masks that it cannot draw: {count:,}." for line, count in refused.items() if count]
    protocol = scorer.protocol() | {"renderers": {renderer.name: renderer.summary for renderer in sources}}
    if "1" in wanted:
        title, paper = "Table 1: renderings against the real photos", (published.RECONSTRUCTION, published.MEASURED_ON)
        yield Table("1", title, scorer.formats, scores, protocol, *paper, notes, figures)
    if "4" in wanted:
        yield _code_sizes(differing_sizes(models), sources, scores, scorer, protocol)


def _code_sizes(
    sizes: Mapping[str, int],
    sources: Sequence[TableRenderer],
    scores: Mapping[str, dict],
    scorer: Scorer,
    protocol: dict,
) -> Table:
    base = next((name for name in sizes if sizes[name] == published.CODE_SIZE), next(iter(sizes)))
    columns, formats = dict.fromkeys(["PSNR", "FID", scorer.column("FID")]), {"code size": "{:,.0f}"}
    for column in columns:
        formats |= {column: scorer.formats[column], f"{column} change": "{:+.2f}"}

    def change(after: float | Missing, before: float | Missing) -> float | Missing:
        return after if isinstance(after, Missing) else before if isinstance(before, Missing) else after - before

    rows = {}
    for renderer in sources:
        for name in sorted(sizes, key=sizes.__getitem__):
            if (line := renderer.label(name)) != renderer.name:  # A plain folder of pictures has no line for a model.
                base_line = renderer.label(base)
                changes = {f"{key} change": change(scores[line][key], scores[base_line][key]) for key in columns}
                rows[line] = {"code size": sizes[name], **scores[line], **changes}
    paper = published.CODE_SIZES, published.MEASURED_ON
    return Table("4", "Table 4: code sizes", formats, rows, protocol, *paper, [f"Changes are from {base}."])


def _grids(
    test: HeldOut,
    batch: Mapping[str, list[Request]],
    lines: Mapping[str, tuple[TableRenderer, str]],
    made: Mapping[str, Sequence[np.ndarray | None]],
) -> list[Grid]:
    faces, palette = [request.target for request in batch[TRUE][:_SHOWN]], test.data.classes.palette()
    drawn = {face.name: [face.photo, *(pictures[row] for pictures in made.values())] for row, face in enumerate(faces)}
    masks = {face.name: [palette[group[row].mask] for group in batch.values()] for row, face in enumerate(faces)}
    return [Grid("Masks", list(batch), masks), Grid("Renderings", ["photo", *lines], drawn)]
