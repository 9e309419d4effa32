"""The `faces` command's arguments and help."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from face_core import InputError
from face_core.io import buckets

Parser = argparse.ArgumentParser


def _stored(text: str) -> Path:
    """Data and models may be in a bucket."""
    try:
        return buckets.locate(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} should be numbers, with commas between them.") from error


def _add_evaluation_options(evaluate: Parser) -> None:
    models = (
        "a workdir, an export, or the shipped compact, frankenmask, parser or s2fgan; several of a kind get a row each"
    )
    evaluate.add_argument("models", type=_stored, nargs="+", metavar="MODEL", help=models)
    add = evaluate.add_argument
    add("--data", type=_stored, help="prepared or raw data")
    splits = "frankenmask", "s2fgan", "official", "folders", "seeded"
    add("--split", choices=splits, help="default: the first model's own")
    tables = "FrankenMask: 1 to 4, masks, swaps. S2FGAN: 1, 2, leakage, monotonic (default: all that can be made)"
    add("--table", dest="tables", action="extend", type=lambda text: text.split(","), default=[], help=tables)
    add("--classifier", type=_stored, help="the attribute classifier that scores edits and swaps")
    networks = "a hub name, a file or none, for inception2015, inception, alexnet, vgg16, lpips_heads or vggface2"
    add("--weights", action="append", default=[], metavar="NETWORK=SOURCE", help=networks)
    add("--limit", type=int, metavar="N", help="score a seeded choice of this many test faces")
    add("--size", type=int, help="the side at which pictures are compared (default: the largest that is drawn)")
    add("--seed", type=int, default=0, help="of --limit, donors, rough sketches, KID and IS (default: 0)")
    add("--pictures", action="append", type=Path, metavar="FOLDER", help="what an outside generator drew")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--report", type=_stored, metavar="FILE.html", help="also write one page with tables, pictures and curves")
    add = evaluate.add_argument_group("FrankenMask").add_argument
    add(
        "--renderer",
        dest="renderers",
        action="append",
        type=_stored,
        metavar="MODEL",
        help="painter, warp, or the weights of a painter or of SEAN",
    )
    add("--write-masks", type=Path, metavar="FOLDER", help="only write the masks for an outside generator to draw")
    add("--no-swaps", action="store_true", help="skip the swap benchmark")
    add = evaluate.add_argument_group("S2FGAN").add_argument
    add("--write-sketches", type=Path, metavar="FOLDER", help="only write the test sketches, for another method")
    add("--shift", type=float, help="the strength of edits (default: 3)")
    add("--roughness", type=float, help="of Table 2's sketches, from 0 to 1 (default: 0.3)")


def _parser() -> Parser:
    parser = Parser(
        prog="faces",
        description="Edit photos and masks of faces, turn sketches into faces, and prepare data to train on.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Parser:
        return commands.add_parser(name, help=summary, description=summary)

    def add_label_order(to: Parser) -> None:
        orders = "auto", "official", "bisenet", "farl", "lapa", "mt", "cocosnet"
        to.add_argument("--label-order", choices=orders, default="auto", help="the input masks' class numbering")

    def add_dtype(to: Parser) -> None:
        dtypes = "auto", "float32", "bfloat16"
        to.add_argument("--dtype", choices=dtypes, default="auto", help="auto is bfloat16 on a GPU or TPU")

    def with_model(name: str, summary: str, output: str, model: str = "default: the shipped one") -> Parser:
        runner = command(name, summary)
        runner.add_argument("-o", "--output", type=Path, required=True, help=f"{output}, or a folder for a folder")
        runner.add_argument("-m", "--model", type=_stored, help=f"a workdir or an export ({model})")
        runner.add_argument("--overwrite", action="store_true", help="replace files in OUTPUT that faces did not write")
        add_dtype(runner)
        return runner

    def add_face(to: Parser, whose: str = "a photo") -> None:
        to.add_argument("--face", type=int, metavar="N", help=f"which face of {whose}, from 1, the largest")

    def add_parser_model(to: Parser) -> None:
        to.add_argument("--parser", type=_stored, metavar="MODEL", help="what labels photos (default: the shipped one)")

    def edit(name: str, summary: str, output: str = "a .png file, or for a photo any picture") -> Parser:
        editor = with_model(name, summary, output, "or frankenmask, the paper's network; default: compact")
        add_label_order(editor)
        add_face(editor, whose="the target")
        chosen = "which face of each donor, or of one part's"
        editor.add_argument("--donor-face", action="append", default=[], metavar="[PART=]N", help=chosen)
        true = "true mask, over its whole photo or of its aligned crop, in place of the parser's"
        editor.add_argument("--mask", help=f"the target's {true}")
        editor.add_argument("--donor-mask", action="append", default=[], metavar="PART=MASK", help=f"a donor's {true}")
        add_parser_model(editor)
        renderers = "a painter's or SEAN's weights, or warp for shapes only (default: the shipped painter)"
        editor.add_argument("--renderer", type=_stored, metavar="MODEL", help=renderers)
        restyled = "take this part's colour and texture from a photo"
        editor.add_argument("--style", action="append", default=[], metavar="PART=PHOTO", help=restyled)
        return editor

    donors = "a part or group (hair, nose, eyes, ...) and its donor: a photo, a mask, or a folder matched by name"
    target = "a photo, a mask, or a folder of either"
    swap = edit("swap", "Give a photo or a mask parts of other faces.")
    swap.add_argument("target", help=target)
    swap.add_argument("words", nargs="*", metavar="PART=DONOR", help=donors)
    add = swap.add_argument
    add("--share", action="append", default=[], metavar="PART=SHARE", help="go only this far to the donor, from 0 to 1")
    add("--edit", action="append", default=[], metavar="ATTRIBUTE=STRENGTH", help="then change this, as in faces edit")
    add("--correct", type=Path, metavar="PAINT", help="class colours on a clear canvas, for the target's aligned mask")
    add("--paint", type=Path, help="the same, for the edited mask")
    add("--save-mask", action="store_true", help="also write the edited photo's mask, as OUTPUT_mask.png")
    compose = edit("compose", "Build a mask from donors alone.", "a .png file")
    compose.add_argument("words", nargs="+", metavar="PART=DONOR", help=donors)
    edit("reconstruct", "Draw a mask again from its codes.").add_argument("target", help="a mask, or a folder of masks")
    interpolate = edit("interpolate", "Blend from one face's parts to another's.", "a .gif, or a .png for a strip")
    interpolate.add_argument("a", type=Path, help=f"what to start from: {target}")
    interpolate.add_argument("b", type=Path, help="the face whose parts are reached, or a folder matched by name")
    interpolate.add_argument("--parts", nargs="+", default=[], help="parts or groups (default: the whole face)")
    interpolate.add_argument("--steps", type=int, default=8, help="frames, both ends included (default: 8)")
    interpolate.add_argument("--strip", action="store_true", help="for a folder, write strips and not GIFs")

    reshape = edit("edit", "Change a face's shapes by attribute, or at random, with no donor.", "a picture or a .gif")
    reshape.add_argument("target", type=Path, help=target)
    strengths = "smiling=1, big_nose=-0.5, eyeglasses=1, ...; a range such as bangs=-1:1 gives a strip or a GIF"
    reshape.add_argument("words", nargs="*", metavar="ATTRIBUTE=STRENGTH", help=strengths)
    reshape.add_argument("--vary", action="append", default=[], metavar="PART", help="change this part at random")
    reshape.add_argument("--seed", type=int, default=0, help="which random change (default: 0)")
    reshape.add_argument("--variation", default="1", metavar="STRENGTH", help="how much of it (default: 1)")

    label = with_model("parse", "Label the parts of the face in a photo.", "a .png file")
    label.add_argument("--aligned", action="store_true", help="give the mask of the 512 px crop, which edits expect")
    label.add_argument("--all", action="store_true", help="instead, draw each face's --face number on the photo")
    label.add_argument("--matte", action="store_true", help="instead, give the hair's soft outline, as a grey picture")
    align = with_model("align", "Crop a photo to its face, as CelebA-HQ is cropped.", "a picture")
    align.add_argument("--size", type=int, default=512, help="the crop's side (default: 512)")
    for finder in label, align:
        finder.add_argument("photo", type=Path, help="a photo, or a folder of photos")
        add_face(finder)
        finder.add_argument("--detector", type=_stored, metavar="MODEL", help="your own face detector")

    summary = "Draw an edited mask into its photo, or with SEAN, draw a mask alone."
    render = with_model("render", summary, "a picture", "a painter or SEAN; default: the shipped painter")
    render.add_argument("source", type=Path, metavar="PHOTO|MASK", help="a photo, or for SEAN a mask; or a folder")
    words = "the photo's edited mask, and then any parts, each with the photo to take its style from"
    render.add_argument("words", nargs="*", metavar="MASK|PART=PHOTO", help=words)
    add_face(render)
    render.add_argument("--style", type=Path, metavar="PHOTO", help="for SEAN: the other parts (default: mean styles)")
    render.add_argument("--style-mask", type=Path, metavar="MASK", help="that photo's mask, if both are aligned")
    render.add_argument("--seed", type=int, default=0, help="of the noise (default: 0)")
    add_parser_model(render)
    add_label_order(render)

    layout = command("layout", "Lay out masks and photos as another generator's own code reads them.")
    layout.add_argument("generator", choices=("sean", "maskgan", "inade", "scgan"))
    layout.add_argument("masks", type=Path, help="an aligned mask, or a folder of them")
    layout.add_argument("photos", type=Path, help="the photo that gives the style, or a folder matched by name")
    layout.add_argument("--photo-masks", type=Path, help="the masks of aligned photos, which skips the parser")
    layout.add_argument("-o", "--output", type=Path, required=True, help="the folder to create")
    add_label_order(layout)

    sketch = with_model("sketch", "Turn a sketch into a face, and shift its attributes.", "a picture or a .gif")
    sketch.add_argument("sketch", type=Path, help="a drawing of a face, or a folder of them")
    shifts = "smiling=2, young=-3, ...; a range such as smiling=-3:3 gives a strip or a GIF"
    sketch.add_argument("words", nargs="*", metavar="ATTRIBUTE=STRENGTH", help=shifts)
    sketch.add_argument("--refine", type=float, default=0.0, help="from 0, as drawn, to 1, a more usual face")
    sketch.add_argument("--colours", "--colors", type=Path, metavar="PHOTO", help="take the colours of an aligned face")
    for slider in reshape, sketch:
        slider.add_argument("--steps", type=int, help="a slider's frames (default: 7 in a strip, 15 in a GIF)")
        slider.add_argument("--gif", action="store_true", help="for a folder, write GIFs")
    source = sketch.add_mutually_exclusive_group()
    source.add_argument("--photo", action="store_true", help="the input is a photo: change only its attributes")
    source.add_argument("--trace", action="store_true", help="the input is an aligned photo to make a sketch of first")
    source.add_argument("--keep-frame", action="store_true", help="do not centre or enlarge a small drawing")
    frame = "the head's frame in a drawing: its centre and side in pixels, and its clockwise turn"
    source.add_argument("--box", type=_numbers, metavar="X,Y,SIDE[,DEGREES]", help=frame)
    add_face(sketch)
    add_parser_model(sketch)

    studio = command("studio", "Edit faces live in a browser.")
    add = studio.add_argument
    kinds = "a FrankenMask, S2FGAN, parser, painter or SEAN to use instead of the shipped one; repeat it for several"
    flags = "-m", "--model", "--parser", "--renderer"
    add(*flags, dest="models", action="append", default=[], type=_stored, metavar="MODEL", help=kinds)
    add("--port", type=int, default=7860, help="0 takes any free one (default: 7860)")
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1, this machine alone)")
    add("--allow-host", action="append", default=[], metavar="NAME", help="a further host name to answer to")
    add("--no-browser", action="store_true", help="do not open the page")
    add_label_order(studio)
    add_dtype(studio)

    prepare = command("prepare", "Turn CelebAMask-HQ, or your own images/ and labels/, into training data.")
    prepare.add_argument("raw", type=_stored, help="a zip or a folder")
    prepare.add_argument("data", type=_stored, help="the folder to create")
    prepare.add_argument("--size", type=int, default=256, help="the side to store pictures at (default: 256)")
    prepare.add_argument("--classes", help="your class names in id order, background first, with commas")
    labelling = "crop and label the photos that have no mask, with the shipped parser or this one"
    prepare.add_argument("--parse", nargs="?", const="parser", type=_stored, metavar="MODEL", help=labelling)
    add_label_order(prepare)
    sketches = prepare.add_mutually_exclusive_group()
    sketches.add_argument("--sketches", help="a folder, a zip, trace or none (default: sketches/, else trace)")
    sketches.add_argument("--hed", metavar="WEIGHTS", help="make sketches with HED, from pytorch-hed's weights file")

    augment = command("augment", "Make new photo and mask pairs, by swapping parts between training faces.")
    add = augment.add_argument
    add("data", type=_stored, help="prepared or raw data, with photos and masks")
    add("output", type=_stored, help="the folder to create")
    add("--count", type=int, required=True, metavar="N", help="how many pairs")
    add("--parts", nargs="+", default=["hair", "nose", "eyes", "brows", "mouth"], help="what may be swapped")
    add("--seed", type=int, default=0, help="of the faces and the parts (default: 0)")
    add("--split", default="auto", help="whose test faces are left out (default: as in FrankenMask's training)")
    add("--split-seed", type=int, default=0, help="of the seeded split (default: 0)")
    add_dtype(augment)

    evaluate = command("evaluate", "Score models on test faces, in the papers' tables.")
    _add_evaluation_options(evaluate)
    add_dtype(evaluate)

    export = command("export", "Copy a run's newest weights into a small folder to share.")
    export.add_argument("model", type=_stored, metavar="workdir")
    export.add_argument("--calibrate", type=_stored, metavar="DATA", help="for S2FGAN: make edits follow these faces")
    convert = command("import", "Convert a PyTorch checkpoint of FrankenMask, S2FGAN or SEAN.")
    convert.add_argument("checkpoint", type=Path)
    convert.add_argument("--attributes", help="for S2FGAN: its attributes in order, with commas (default: the paper's)")
    convert.add_argument("--data", type=_stored, help="faces to fit S2FGAN's --refine to, or SEAN's mean styles")
    for writer in export, convert:
        writer.add_argument("output", type=_stored, help="the folder to create")
        writer.add_argument("--half", action="store_true", help="store float16 weights")
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(arguments, "words") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # Donors or attributes that came after an option.
        arguments.words += rest
    return arguments
