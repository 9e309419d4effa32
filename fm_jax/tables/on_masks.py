"""The tables of scores that need no renderer."""

from collections.abc import Mapping
from typing import Any

from face_core.report.tables import Missing, Table
from fm_jax import swap_scores
from fm_jax.tables import published

Results = Mapping[str, dict[str, Any]]
_MASK_FORMATS = {"pixel accuracy": "{:.2%}", "mIoU": "{:.4f}", "L1": "{:.5f}"}
_SWAP_FORMATS = {
    **{"shape": "{:.3f}", "placement": "{:.2f} px", "holes": "{:.3%}", "kept": "{:.3%}"},
    **{"turn": "{:.2f}", "donor size": "{:.2f}", "hair gaps": "{:.2%}", "covered eyes": "{:.2%}"},
}
_NO_PAIRS = Missing("no pairs", "No two test faces have the poses and parts that this score needs.")


def masks(results: Results, protocol: Mapping[str, Any], is_parser: bool) -> Table:
    classes = dict.fromkeys(name for own in results.values() for name in own["iou"])
    rows = {
        name: {"pixel accuracy": own["pixel_accuracy"], "mIoU": own["miou"], "L1": own["l1"], **own["iou"]}
        for name, own in results.items()
    }
    title = f"{'Parsed' if is_parser else 'Reconstructed'} masks, and each class's IoU"
    formats, paper = _MASK_FORMATS | dict.fromkeys(classes, "{:.4f}"), {} if is_parser else published.MASKS
    return Table("masks", title, formats, rows, protocol, paper, published.MEASURED_ON)


def swaps(results: Results, protocol: Mapping[str, Any]) -> Table:
    def cells(scores: Mapping[str, float | None]) -> dict[str, float | Missing]:
        return {score.replace("_", " "): _NO_PAIRS if value is None else value for score, value in scores.items()}

    first = next(iter(results.values()))
    rows = {f"({name.replace('_', ' ')})": cells(own) for name, own in first["scores"].items() if name != "model"}
    rows |= {name: cells(own["scores"]["model"]) for name, own in results.items()}
    protocol = {**protocol, "resolution": swap_scores.SIDE, "resize": "nearest", "pairs": first["pairs"]}
    return Table("swaps", "Swaps, beside simple methods", _SWAP_FORMATS, rows, protocol)
