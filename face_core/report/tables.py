"""A table of scores, with the published rows and all that is needed to make it again."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


@dataclasses.dataclass(frozen=True)
class Missing:
    """Stands where a score could not be had. `brief` fills the cell, and `reason` says what to do."""

    brief: str
    reason: str


Cells = Mapping[str, float | Missing]
Rows = Mapping[str, Cells]


class Grid(NamedTuple):
    """Rows of RGB pictures, by their labels. None leaves a gap."""

    title: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[np.ndarray | None]]


class Chart(NamedTuple):
    title: str
    across: str
    lines: Mapping[str, Sequence[tuple[float, float]]]


@dataclasses.dataclass(frozen=True)
class Table:
    """`formats` has each column in order. `published` rows are a paper's, measured as `published_on` says."""

    name: str
    title: str
    formats: Mapping[str, str]
    rows: Rows
    protocol: Mapping[str, Any]
    published: Rows = dataclasses.field(default_factory=dict)
    published_on: str = ""
    notes: Sequence[str] = ()
    figures: Sequence[Grid | Chart] = ()

    @property
    def reasons(self) -> list[str]:
        cells = (row.get(column) for row in self.rows.values() for column in self.formats)
        return list(dict.fromkeys(cell.reason for cell in cells if isinstance(cell, Missing)))

    @property
    def footnotes(self) -> list[str]:
        return [*(f"[{number}] {reason}" for number, reason in enumerate(self.reasons, 1)), *self.notes]

    def shown(self, rows: Rows) -> list[list[str]]:
        """Each row's label, then its cells."""

        def show(cell: float | Missing | None, form: str) -> str:
            if isinstance(cell, Missing):
                return f"{cell.brief} [{self.reasons.index(cell.reason) + 1}]"
            return "" if cell is None else form.format(cell)

        return [[label, *(show(row.get(c), form) for c, form in self.formats.items())] for label, row in rows.items()]

    def to_dict(self) -> dict[str, Any]:
        def stored(cell: float | Missing) -> Any:
            if isinstance(cell, Missing):
                return {"missing": cell.reason}
            return cell if math.isfinite(cell) else str(cell)  # JSON has no infinity.

        def stored_rows(rows: Rows) -> dict[str, Any]:
            return {label: {c: stored(row[c]) for c in self.formats if c in row} for label, row in rows.items()}

        return {
            "title": self.title,
            "rows": stored_rows(self.rows),
            "published": stored_rows(self.published),
            "published_on": self.published_on,
            "protocol": dict(self.protocol),
            "notes": list(self.notes),
        }


def named(columns: Sequence[str], rows: Mapping[str, Sequence[float]], unit: float = 1) -> dict[str, dict[str, float]]:
    """Gives the columns' names to rows of figures. Percentages have a `unit` of 0.01."""
    return {
        label: {column: round(value * unit, 10) for column, value in zip(columns, row, strict=True)}
        for label, row in rows.items()
    }


def described(value: Any) -> str:
    """A protocol's entry, in words."""
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {described(inner)}" for key, inner in value.items()) or "none"
    return str(value)


def printable(text: str) -> str:
    """Spells out what a file's name may hold, and a terminal would obey or an encoding refuse."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
