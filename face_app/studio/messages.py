"""What the page may ask. Each request holds a whole edit, so the server keeps nothing about any tab."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MOST_STROKES, MOST_POINTS = 1000, 4000

Share = Annotated[float, Field(ge=0, le=1)]
Strength = Annotated[float, Field(ge=-100, le=100)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Stroke(Message):
    """Lengths are shares of the picture's side. Without a `label`, it wipes paint away."""

    label: Annotated[int, Field(ge=0)] | None
    width: Share
    points: list[tuple[Share, Share]] = Field(min_length=1, max_length=MOST_POINTS)


class Taken(Message):
    donor: str
    share: Share


class PartsEdit(Message):
    """The target and the donors are ids of uploads."""

    target: str
    parts: dict[str, Taken] = {}
    strengths: dict[str, Strength] = {}
    correct: list[Stroke] = Field(default=[], max_length=MOST_STROKES)
    paint: list[Stroke] = Field(default=[], max_length=MOST_STROKES)


class SketchEdit(Message):
    """The drawing is a picture in base64."""

    drawing: str
    refine: Share = 0
    strengths: dict[str, Strength] = {}


class PhotoEdit(Message):
    """The photo is the id of an upload."""

    photo: str
    strengths: dict[str, Strength] = {}
