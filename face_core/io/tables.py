"""Reads tables with a row for each face, and lists of classes, as people and their programs save them."""

import collections
import csv
import functools
import re
import statistics
from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from face_core.errors import InputError, notify
from face_core.io import images

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_COMMENT = re.compile(r"\s*(#+(?![^\s,;]+\.\w{3,4}[\s,;])|//|```)")  # But `#1.jpg` is a file.
_FILE_COLUMN = re.compile(r"(file|image|img|photo|face)_?(name|path|id)?|name|path|id")
_INDEX_COLUMN = re.compile(r"|unnamed:_\d+|index|level_0|x|\.\.\.1|id")  # As pandas and R name theirs.
_UNIT = re.compile(r"\W*|[(\[].*[)\]]|deg(rees?)?|units?|text|number", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?|sum|mean|average", re.IGNORECASE)

Lines = dict[int, list[str]]  # Cells, by line number.


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: dict[str, np.ndarray]


def face_id(file_name: str) -> str:
    """A picture's name without its ending."""
    path = PurePosixPath(file_name.replace("\\", "/"))
    return str(path.with_suffix("") if path.suffix.lower() in images.SUFFIXES else path)


def decode(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None


@functools.lru_cache(64)
def _number(cell: str) -> float | None:
    cell = cell.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", cell):
        return float(cell)
    return _TRUTH.get(cell.lower())


def _delimiter(line: str) -> str:
    """Tabs and semicolons come first, since commas beside them are decimal marks."""
    return next((mark for mark in "\t;," if mark in line), " ")


def _split(line: str, delimiter: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def split_lines(text: str) -> list[list[str]]:
    """Each line's cells, between whichever mark most lines use."""
    lines = text.splitlines()
    delimiter = statistics.mode(map(_delimiter, filter(str.strip, lines))) if text.strip() else ","
    return [_split(line, delimiter) for line in lines]


def _is_row(cells: list[str]) -> bool:
    return len(cells) > 1 and any(_number(cell) is not None or images.is_picture(cell) for cell in cells)


def _header_and_rows(text: str, name: str) -> tuple[list[str], Lines]:
    """The header is the one line of names above the rows that fits them. A comment serves if no other line does."""
    lines = dict(enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1))
    comments = {number: line[mark.end() :] for number, line in lines.items() if (mark := _COMMENT.match(line))}
    lines = {number: line for number, line in lines.items() if number not in comments}
    marks = {number: _delimiter(line) for number, line in lines.items()}
    shapes = {n: (mark, len(cells)) for n, mark in marks.items() if _is_row(cells := _split(lines[n], mark))}
    if not shapes:
        raise InputError(f"{name} has no rows of a file name and numbers.")
    delimiter, width = shape = collections.Counter(shapes.values()).most_common(1)[0][0]
    first = next(number for number in shapes if shapes[number] == shape)

    def fitting(candidates: dict[int, str]) -> Lines:
        above = {number: _split(line, delimiter) for number, line in candidates.items() if number < first}
        return {
            number: cells
            for number, cells in above.items()
            # The column of files may have no name. Only cells between spaces cannot be empty.
            if width - 1 <= len(set(cells)) == len(cells) <= (width if delimiter == " " else len(cells))
            and all(cell and _number(cell) is None and not images.is_picture(cell) for cell in cells[1:] or cells)
            and not all(map(_UNIT.fullmatch, cells))
        }

    if not (headers := fitting(lines) or fitting(comments)):
        raise InputError(f"{name}, line {first}: no header above it names its {width - 1} columns of values.")
    keyed = {number: cells for number, cells in headers.items() if _FILE_COLUMN.fullmatch(cells[0].lower())}
    (start, header), *others = (keyed or headers).items()
    if rival := next((number for number, cells in others if cells != header), None):
        raise InputError(
            f"{name}: line {start} and line {rival} could each be the header. "
            "Correct or delete the other one, or put # before it."
        )
    below = {number: _split(line, delimiter) for number, line in lines.items() if number > start}
    rows = {
        number: cells
        for number, cells in below.items()
        if cells and cells != header and not (number < first and all(map(_UNIT.fullmatch, cells)))
    }
    if len(rows) > 1 and any(map(_TOTAL.fullmatch, rows[max(rows)][:1])):
        rows.popitem()
    return [""] * (width - len(header)) + [re.sub(r"\s+", "_", cell.lower()) for cell in header], rows


def _key_column(names: list[str], cells: list[tuple[str, ...]], wanted: Collection[str]) -> int:
    """Which column says whose row it is. An index comes first, and may itself hold the files' names."""
    for column, values in enumerate(cells):
        if 2 * sum(map(images.is_picture, values[:9])) > len(values[:9]):
            return column
    if named := [column for column, title in enumerate(names) if _FILE_COLUMN.fullmatch(title)]:
        return min(named, key=lambda column: names[column] == "id")
    is_flag = sum(_number(cell) in (-1, 0, 1) for cell in cells[1]) > len(cells[1]) / 2
    is_counter = all(cell.isdecimal() for cell in cells[0])
    return int(bool(_INDEX_COLUMN.fullmatch(names[0])) and is_counter and not is_flag and names[1] not in wanted)


def _read(
    content: bytes,
    name: str,
    to_id: Callable[[str], str],
    wanted: Collection[str] = (),
    key: str | None = None,
    allowed: Collection[int] = (),
) -> Table:
    """Reads the `wanted` columns, or else all that hold numbers. `allowed` limits their values."""
    names, lines = _header_and_rows(decode(content, name), name)
    for number, line in lines.items():
        if not 1 < len(line) <= len(names):
            raise InputError(f"{name}, line {number}: expected a file name and {len(names) - 1} values: {line[:6]}")
        line += [""] * (len(names) - len(line))
    cells = list(zip(*lines.values(), strict=True))
    key_column = names.index(key) if key in names else _key_column(names, cells, wanted)
    if key_column == 0 and not names[0] and _FILE_COLUMN.fullmatch(names[1]) and _number(cells[1][0]) is not None:
        raise InputError(f"{name}, line {min(lines)}: the header names one column too few.")
    columns = []
    for column, title in enumerate(names):
        is_index = not title or (column < key_column and _INDEX_COLUMN.fullmatch(title))
        if column == key_column or (title not in wanted if wanted else is_index):
            continue
        if wanted or not any(cells[column]) or any(_number(cell) is not None for cell in cells[column]):
            columns.append(column)
        else:
            notify(f"The column {title} of {name} holds no numbers, and is left out.")
    rows: dict[str, np.ndarray] = {}
    for number, line in lines.items():
        values = [_number(line[column]) for column in columns]
        for column, value in zip(columns, values, strict=True):
            if value is None or (allowed and value not in allowed):
                expected = "a number" if value is None else f"one of {', '.join(map(str, allowed))}"
                fault = f"{line[column]!r} is not {expected}" if line[column] else "a value is missing"
                raise InputError(f"{name}, line {number}: {fault}, in the column {names[column]}.")
        if not (face := re.sub(r"^(\d+)\.0$", r"\1", line[key_column])):  # pandas may make floats of ids.
            raise InputError(f"{name}, line {number}: the file name is missing.")
        row = np.array(values, np.float32)
        if not np.array_equal(rows.setdefault(to_id(face), row), row):
            raise InputError(f"{name}, line {number}: {face} already has a different row.")
    return Table(tuple(names[column] for column in columns), rows)


def read_attributes(content: bytes, name: str, to_id: Callable[[str], str] = face_id) -> Table:
    """Returns -1 or 1 for each attribute, from a table of -1/1 or of 0/1."""
    table = _read(content, name, to_id, allowed=(-1, 0, 1))
    if not table.columns:
        raise InputError(f"{name} has no column of -1 and 1, or of 0 and 1.")
    if {-1, 0} <= set(np.unique(list(table.rows.values())).tolist()):
        raise InputError(f"{name} must hold only -1 and 1, or only 0 and 1, but holds -1, 0, 1.")
    return table._replace(rows={face: np.where(row > 0, 1, -1).astype(np.int8) for face, row in table.rows.items()})


def read_poses(content: bytes, name: str, to_id: Callable[[str], str] = face_id) -> Table:
    """Returns yaw, pitch and roll in degrees."""
    angles = ("yaw", "pitch", "roll")
    table = _read(content, name, to_id, (*angles, "raw"))
    columns = ["roll" if column == "raw" else column for column in table.columns]  # CelebAMask-HQ's misprint.
    if missing := [angle for angle in angles if angle not in columns]:
        raise InputError(f"{name} must have the columns yaw, pitch and roll, and lacks {', '.join(missing)}.")
    order = [columns.index(angle) for angle in angles]
    return Table(angles, {face: row[order] for face, row in table.rows.items()})


def read_celeba_indices(content: bytes, name: str, to_id: Callable[[str], str] = face_id) -> Table:
    """Returns each CelebA-HQ face's index in CelebA, from the download's mapping."""
    table = _read(content, name, to_id, ("idx", "orig_idx"), key="idx")
    if table.columns != ("orig_idx",):
        raise InputError(f"{name} must have the columns idx and orig_idx.")
    for face, (index,) in table.rows.items():
        if not face.isdecimal() or index % 1:
            raise InputError(f"{name} must hold plain whole numbers, but a row has {face} and {index:g}.")
    return table


def read_classes(content: bytes, name: str) -> list[str]:
    """Returns one name for each line. Lines may start with their ids, or one line may hold all, with commas."""
    lines = [line.strip() for line in decode(content, name).splitlines() if line.strip() and not _COMMENT.match(line)]
    lines = lines[0].split(",") if len(lines) == 1 else lines
    numbered = [match for line in lines if (match := re.fullmatch(r"(\d+)[\s:;,.=)]+(\w.*)", line))]
    if len(numbered) < max(2, len(lines) - 1):  # One line may be a header.
        return lines
    by_id = {int(match[1]): match[2] for match in numbered}
    if sorted(by_id) != list(range(len(numbered))):
        raise InputError(f"{name} must number its classes from 0, the background, with each id once.")
    return [by_id[label] for label in sorted(by_id)]
