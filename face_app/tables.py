"""The lines that `faces evaluate` prints."""

from typing import Any

_SWAP_SCORES = {
    **{"shape": "{:.3f}", "placement": "{:.2f} px", "holes": "{:.3%}", "kept": "{:.3%}"},
    **{"turn": "{:.2f}", "donor_size": "{:.2f}", "hair_gaps": "{:.2%}", "covered_eyes": "{:.2%}"},
}


def _swaps(swaps: dict[str, Any]) -> list[str]:
    if "skipped" in swaps:
        return [f"Swaps are not scored: {swaps['skipped']}"]

    def line(title: str, cells: list[str]) -> str:
        return f"{title:<13}{''.join(f'{cell:>17}' for cell in cells)}".replace("_", " ")

    methods = swaps["scores"]
    pairs = ", ".join(f"{count:,} {kind}" for kind, count in swaps["pairs"].items()) or "no"
    return [
        f"Swaps at 256 px, on {pairs} pairs",
        line("", list(methods)),
        *(
            line(score, ["no pairs" if own[score] is None else form.format(own[score]) for own in methods.values()])
            for score, form in _SWAP_SCORES.items()
        ),
    ]


def masks(result: dict[str, Any]) -> list[str]:
    return [
        "{data}, split {split}: {masks:,} test masks at {size} px".format(**result),
        "pixel accuracy  {pixel_accuracy:.2%}\nmIoU            {miou:.4f}\nL1              {l1:.5f}".format(**result),
        "IoU by class",
        *(f"  {name:<13} {iou:.4f}" for name, iou in result["iou"].items()),
        *(_swaps(result["swaps"]) if "swaps" in result else ()),
    ]


def s2fgan(result: dict[str, Any]) -> list[str]:
    row = "{name:<20} {edited:>9.1%} {unedited:>13.1%} {classifier_accuracy:>21.1%}"
    return [
        "{data}, split {split}: {faces:,} test sketches ({sketches}), shifted by {shift:g} at {size} px".format(
            **result
        ),
        f"{'':<20} edit seen  with no edit  classifier on photos",
        *(row.format(name=name, **shares) for name, shares in result["attributes"].items()),
    ]
