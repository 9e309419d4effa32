"""The `faces` command's arguments. Nothing heavy is imported until a command runs, so help comes at once."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from face_core import InputError, InputNotice, allocator, files


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faces", description="Edit face masks, turn sketches into faces, and prepare data to train on."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    def add_label_order(to: argparse.ArgumentParser) -> None:
        orders = "auto", "official", "bisenet", "farl"
        to.add_argument("--label-order", choices=orders, default="auto", help="the input masks' class numbering")

    def add_dtype(to: argparse.ArgumentParser) -> None:
        dtypes = "auto", "float32", "bfloat16"
        to.add_argument("--dtype", choices=dtypes, default="auto", help="auto is bfloat16 on a GPU or TPU")

    def edit(name: str, summary: str, output: str = "a .png file") -> argparse.ArgumentParser:
        editor = command(name, summary)
        editor.add_argument("-o", "--output", type=Path, required=True, help=f"{output}, or a folder for a folder")
        editor.add_argument("-m", "--model", type=Path, help="a workdir or an export (default: the shipped one)")
        if name != "sketch":
            add_label_order(editor)
        add_dtype(editor)
        return editor

    donors = "a part or group (hair, nose, eyes, mouth, ...) and its donor: a mask, or a folder matched by name"
    swap = edit("swap", "Give a mask parts of other masks.")
    swap.add_argument("target", help="a mask, or a folder of masks")
    swap.add_argument("words", nargs="*", metavar="PART=DONOR", help=donors)
    edit("compose", "Build a mask from donors alone.").add_argument(
        "words", nargs="+", metavar="PART=DONOR", help=donors
    )
    edit("reconstruct", "Draw a mask again from its codes.").add_argument("target", help="a mask, or a folder of masks")
    interpolate = edit("interpolate", "Blend from one mask's parts to another's.", "a .gif, or a .png for a strip")
    interpolate.add_argument("a", type=Path, help="the mask to start from, or a folder of them")
    interpolate.add_argument("b", type=Path, help="the mask whose parts are reached, or a folder matched by name")
    interpolate.add_argument("--parts", nargs="+", default=[], help="parts or groups (default: the whole face)")
    interpolate.add_argument("--steps", type=int, default=8, help="frames, both ends included (default: 8)")
    interpolate.add_argument("--strip", action="store_true", help="for a folder, write strips and not GIFs")

    reshape = edit("edit", "Change a mask's shapes by attribute, or at random, with no donor.", "a .png or a .gif")
    reshape.add_argument("target", type=Path, help="a mask, or a folder of masks")
    strengths = "smiling=1, big_nose=-0.5, eyeglasses=1, ...; a range such as bangs=-1:1 gives a strip or a GIF"
    reshape.add_argument("words", nargs="*", metavar="ATTRIBUTE=STRENGTH", help=strengths)
    reshape.add_argument("--vary", action="append", default=[], metavar="PART", help="change this part at random")
    reshape.add_argument("--seed", type=int, default=0, help="which random change (default: 0)")
    reshape.add_argument("--variation", default="1", metavar="STRENGTH", help="how much of it (default: 1)")

    sketch = edit("sketch", "Turn a sketch into a face, and shift its attributes.", "a picture or a .gif")
    sketch.add_argument("sketch", type=Path, help="a drawing of a face, or a folder of them")
    shifts = "smiling=2, young=-3, ...; a range such as smiling=-3:3 gives a strip or a GIF"
    sketch.add_argument("words", nargs="*", metavar="ATTRIBUTE=STRENGTH", help=shifts)
    sketch.add_argument("--refine", type=float, default=0.0, help="from 0, as drawn, to 1, a more usual face")
    sketch.add_argument("--colours", "--colors", type=Path, metavar="PHOTO", help="take the colours of an aligned face")
    for slider in reshape, sketch:
        slider.add_argument("--steps", type=int, help="a slider's frames (default: 7 in a strip, 15 in a GIF)")
        slider.add_argument("--gif", action="store_true", help="for a folder, write GIFs")
    source = sketch.add_mutually_exclusive_group()
    source.add_argument("--photo", action="store_true", help="the input is an aligned photo to edit")
    source.add_argument("--trace", action="store_true", help="the input is an aligned photo to make a sketch of first")

    prepare = command("prepare", "Turn CelebAMask-HQ, or your own images/ and labels/, into training data.")
    prepare.add_argument("raw", type=Path, help="a zip or a folder")
    prepare.add_argument("data", type=Path, help="the folder to create")
    prepare.add_argument("--size", type=int, default=256, help="the side to store pictures at (default: 256)")
    prepare.add_argument("--classes", help="your class names in id order, background first, with commas")
    add_label_order(prepare)
    sketches = prepare.add_mutually_exclusive_group()
    sketches.add_argument(
        "--sketches", help="a folder or zip of sketches, trace or none (default: sketches/, else trace)"
    )
    sketches.add_argument("--hed", metavar="WEIGHTS", help="make sketches with HED, from pytorch-hed's weights file")

    evaluate = command("evaluate", "Score FrankenMask's reconstructions and swaps, or S2FGAN's edits, on test faces.")
    evaluate.add_argument("model", type=Path, help="a workdir, an export, or shipped weights: frankenmask or s2fgan")
    evaluate.add_argument("--classifier", type=Path, help="for S2FGAN: the attribute classifier that judges edits")
    evaluate.add_argument("--shift", type=float, default=3.0, help="for S2FGAN: the strength of edits (default: 3)")
    evaluate.add_argument("--no-swaps", action="store_true", help="for FrankenMask: skip the swap benchmark")
    evaluate.add_argument("--data", type=Path, help="prepared or raw data")
    evaluate.add_argument("--split", choices=("frankenmask", "s2fgan", "seeded"), help="default: the model's own")
    evaluate.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_dtype(evaluate)

    export = command("export", "Copy a run's newest weights into a small folder to share.")
    export.add_argument("model", type=Path, metavar="workdir")
    export.add_argument("--calibrate", type=Path, metavar="DATA", help="for S2FGAN: make edits follow these faces")
    convert = command("import", "Convert a checkpoint of the authors' PyTorch code.")
    convert.add_argument("checkpoint", type=Path)
    convert.add_argument("--attributes", help="for S2FGAN: its attributes in order, with commas (default: the paper's)")
    convert.add_argument("--data", type=Path, help="for S2FGAN: sketches to fit the centres that --refine needs")
    for writer in export, convert:
        writer.add_argument("output", type=Path, help="the folder to create")
        writer.add_argument("--half", action="store_true", help="store float16 weights")
    return parser


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(arguments, "words") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # Donors or attributes that came after an option.
        arguments.words += rest
    return arguments


def _keep_compiled_programs() -> None:
    """Compiling is most of a command's time. JAX's own setting, if there is one, stands."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(files.cache("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    allocator.reuse_jax_buffers()
    _keep_compiled_programs()
    from face_app import commands

    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is InputNotice:
            print(f"note: {message}", file=sys.stderr)
        else:
            show_other(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("once", InputNotice)
        warnings.showwarning = show
        try:
            commands.COMMANDS[arguments.command](arguments)
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    return 0
