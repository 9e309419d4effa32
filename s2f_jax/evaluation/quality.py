"""Table 2: the FID and IS of faces from rough sketches, without refinement."""

from collections.abc import Mapping, Sequence

import numpy as np

from face_core.data import batches
from face_core.data.dataset import Batch
from face_core.data.held_out import HeldOut
from face_core.errors import InputError
from face_core.metrics.networks import ScoringNets
from face_core.metrics.scorer import Measured, Scorer
from face_core.report.tables import Grid, Table
from s2f_jax.api import S2FGAN
from s2f_jax.evaluation import published, rough_sketches
from s2f_jax.evaluation.baselines import ROUGH, Baseline
from s2f_jax.evaluation.rough_sketches import FIELDS

_SHOWN = 6


def _faces(model: S2FGAN, sketches: np.ndarray) -> list[np.ndarray | None]:
    """None for a drawing that the model refuses, such as a blank one."""
    read = {}
    for row, sketch in enumerate(sketches):
        try:
            read[row] = model.read(sketch)
        except InputError:
            continue
    drawn = model.decode(model.encode_prepared(np.stack(list(read.values())))) if read else ()
    return list(map(dict(zip(read, drawn, strict=True)).get, range(len(sketches))))


def table(
    test: HeldOut,
    models: Mapping[str, S2FGAN],
    baselines: Sequence[Baseline],
    networks: ScoringNets,
    side: int,
    roughness: float,
) -> Table:
    rows, roughen = test.rows(FIELDS), rough_sketches.roughener(test, roughness)
    others = {baseline.name: baseline for baseline in baselines if baseline.has_rough}
    scorer, figures = Scorer(("FID", "KID", "IS"), networks, test, rows, side), list[Grid]()

    def measure(batch: Batch) -> tuple[Measured, list[Grid]]:
        sketches = roughen(batch["sketch"], batch["row"])
        made = {name: _faces(model, sketches) for name, model in models.items()}
        made |= {name: list(other.faces(ROUGH, batch["row"])) for name, other in others.items()}
        shown = zip(batch["row"][:_SHOWN], batch["image"], sketches, *made.values(), strict=False)
        pictures = {test.data.ids[row]: columns for row, *columns in shown}
        grid = Grid("Faces from rough sketches", ["photo", "sketch", *made], pictures)
        return scorer.measure(made), [grid] if rows[0] in batch["row"] else []

    drawn = rows if scorer.measures_anything else rows[:0]
    for measured, grids in batches.shared_map(measure, test.data, drawn, FIELDS, "Drawing"):
        scorer.add(measured)
        figures += grids
    real = scorer.real_cells()
    scores = {name: scorer.cells(name) for name in (*models, *others)} | ({"real photos": real} if real else {})
    refused = {name: len(rows) - count for name, count in scorer.counts.items() if count < len(rows)}
    notes = [f"{name} leaves out the sketches that it cannot read: {count:,}." for name, count in refused.items()]
    sketched = f"{test.data.sketches}, roughened after DeepPS at level {roughness:g}, and read as `faces sketch` does"
    protocol, paper = scorer.protocol() | {"sketches": sketched}, (published.ROUGH_SKETCHES, published.MEASURED_ON)
    return Table("2", "Table 2: faces from rough sketches", scorer.formats, scores, protocol, *paper, notes, figures)
