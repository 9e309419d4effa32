"""Edits without a donor: attributes, and random variations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from face_core.parts import FACE
from fm_jax import editing
from fm_jax.compact import codes, flows
from fm_jax.compact.anatomy import FEATURES, GLASSES, HAIR, MOUTH, SKIN, among, ids
from fm_jax.compact.fitting import Bend
from fm_jax.compact.runner import CompactRunner

EYEGLASSES, _BANGS = "eyeglasses", "bangs"
_MOST_STRENGTH = 3.0  # Strengths level off towards this, so that every one gives a face.
_VARIATION = np.where(among(*FEATURES), 0.07, 0.04)[1:]  # The root mean square of a variation's velocities.
_OUTLINE_VARIATION = 0.04
_FOLLOWING = 0.6  # At the whole flow, a smile makes a face look fat.
_MOUTH_ROWS = ids(*MOUTH) - 1
_SHUT_AREA, _OPENING_AREA, _MOST_OPENING = 60.0, 330.0, 1.8  # A strength of 1 opens the mouth by about so many pixels.
# A mouth that is already open has less room to open, and more to close. All were set by eye, in units of strength.
_ROOM_USED, _LEAST_ROOM, _MOST_FROWN, _FROWN_GAINED = 0.6, 0.4, 1.2, 0.5


class _Edit(NamedTuple):
    """The part that an attribute changes, and how much of each learned flow a strength of 1 takes."""

    part: str
    mix: Mapping[str, float]
    parts_lips: bool = False
    followers: tuple[str, ...] = ()  # Other parts that move with it, at strengths above zero.
    gain: float = 1.0  # Of strengths above zero.


# A flow is what one label adds when all others stay. That is faint where labels are noisy or come together.
_EDITS = {
    "smiling": _Edit(
        "mouth",
        {"smiling": 1.5, "high_cheekbones": 0.9, "mouth_slightly_open": 0.58},
        parts_lips=True,
        followers=("eyes", "nose", "skin"),
        gain=2.0,  # A strength of 1 then takes the data's mean straight face to about its mean open smile.
    ),
    "mouth_slightly_open": _Edit("mouth", {"mouth_slightly_open": 1.0}, parts_lips=True),
    "big_lips": _Edit("mouth", {"big_lips": 4.0}),
    "big_nose": _Edit("nose", {"big_nose": 3.5}),
    "narrow_eyes": _Edit("eyes", {"narrow_eyes": 1.3}),
    "arched_eyebrows": _Edit("brows", {"arched_eyebrows": 2.5}),
    "bushy_eyebrows": _Edit("brows", {"bushy_eyebrows": 2.0}),
    _BANGS: _Edit("hair", {"bangs": 2.2}),
    "chubby": _Edit("skin", {"chubby": 2.0, "double_chin": 2.0}),
}


def needed_parts(strengths: Mapping[str, np.ndarray]) -> list[str]:
    """The parts without which these edits do nothing."""
    parts = [_EDITS[name].part for name, values in strengths.items() if name in _EDITS and values.any()]
    return parts + ["glasses"] * bool(np.any(strengths.get(EYEGLASSES, 0) < 0))


def _levelled(
    strengths: np.ndarray, least: float | np.ndarray = -_MOST_STRENGTH, most: float | np.ndarray = _MOST_STRENGTH
) -> np.ndarray:
    limit = np.where(strengths < 0, -least, most) + 1e-6
    return limit * np.tanh(strengths / limit)


def _times(strengths: np.ndarray, bend: Bend) -> Bend:
    return Bend(*(np.multiply.outer(strengths, values).astype(np.float32) for values in bend))


def _split_mouth(bend: Bend) -> tuple[Bend, Bend]:
    """What moves the mouth as one, and what moves its lips apart."""
    together = np.zeros_like(bend.velocities)
    together[_MOUTH_ROWS] = bend.velocities[ids("u_lip", "l_lip") - 1].mean(0)
    return bend._replace(velocities=together), bend._replace(velocities=bend.velocities - together)


class Editor:
    def __init__(self, runner: CompactRunner, learned: Sequence[str]) -> None:
        self._runner, self._learned, self._shapes = runner, learned, jax.device_get(runner.params["shapes"])
        self.attributes = tuple(name for name in (*_EDITS, EYEGLASSES) if name in learned)

    def _bend(self, amounts: np.ndarray, *parts: str) -> Bend:
        rows = editing.part_weights(FACE, parts)
        velocities = np.tensordot(amounts, flows.by_attribute(self._shapes), 1) * rows[:, None, None, None]
        return Bend(velocities, 0 * velocities, amounts @ self._shapes["outline_by_attribute"] * rows[SKIN - 1])

    def _by_attribute(self, name: str, *parts: str) -> Bend:
        edit = _EDITS[name]
        return self._bend(np.array([edit.mix.get(label, 0) for label in self._learned]), *parts or [edit.part])

    def _variation(self, part: str, seed: int) -> Bend:
        """A random mix of the ways in which the part differs between people, brought to a set size."""
        labels = FACE.select(part)
        bend = self._bend(np.random.default_rng([seed, *labels]).normal(size=len(self._learned)), part)
        bend = _split_mouth(bend)[0] if len(labels) > 1 and among(*MOUTH)[labels[0]] else bend
        flow, outline = (np.sqrt(np.mean(x**2)) + 1e-9 for x in (bend.velocities[np.array(labels) - 1], bend.outline))
        velocities = bend.velocities * _VARIATION[:, None, None, None] / flow
        return Bend(velocities, bend.fringe, bend.outline * _OUTLINE_VARIATION / outline)

    def _change_glasses(self, rows: np.ndarray, strengths: np.ndarray) -> None:
        """From 0 to 1, usual glasses appear on a face that has none. From 0 to -1, any go."""
        strengths = strengths.clip(-1, 1)[:, None]
        worn, usual = rows[:, GLASSES - 1, codes.SHAPE], self._shapes["glasses"][codes.SHAPE]
        room = 1 - rows[:, GLASSES - 1, codes.COLUMNS.presence]
        worn[:] = worn * (1 + strengths.clip(max=0)) + room * strengths.clip(min=0) * usual

    def _run(self, rows: np.ndarray, bends: list[Bend]) -> np.ndarray:
        velocities, fringe, outline = (np.sum(terms, 0) for terms in zip(*bends, strict=True))
        # A part that is only guessed must not come out of hiding.
        moves = ((rows[..., codes.COLUMNS.shown.start] > 0) | among(*MOUTH)[1:])[..., None, None, None]
        return self._runner.bend(rows, Bend(velocities * moves, fringe * moves, outline))

    def _with_bangs(self, rows: np.ndarray, others: list[Bend], strengths: np.ndarray) -> np.ndarray:
        """Bangs only add hair over the skin, or only take it from there, so the head keeps its silhouette."""
        bend = _times(_levelled(strengths), self._by_attribute(_BANGS))
        rows = self._run(rows, [*others, _times(0 * strengths, self._by_attribute(_BANGS))])
        combed = self._run(rows, [bend._replace(velocities=bend.fringe, fringe=bend.velocities)])
        field = codes.COLUMNS.field
        hair, skin, combed = rows[:, HAIR - 1, field], rows[:, SKIN - 1, field], combed[:, HAIR - 1, field]
        more, less = np.maximum(hair, np.minimum(combed, skin + 1)), np.minimum(hair, np.maximum(combed, -skin))
        hair[:] = np.where(strengths[:, None] > 0, more, less)
        return rows

    def edit(
        self,
        rows: np.ndarray,
        varied: Sequence[str],
        seed: int,
        variation: np.ndarray,
        strengths: Mapping[str, np.ndarray],
    ) -> np.ndarray:
        """Every strength has a value for each face."""
        bends = [_times(_levelled(variation), self._variation(part, seed)) for part in varied]
        inner = (rows := rows.copy())[:, _MOUTH_ROWS[0]]
        areas = inner[:, codes.COLUMNS.home.areas][:, FEATURES.index("mouth")]
        opening = (areas - _SHUT_AREA).clip(0) / _OPENING_AREA
        for name in (name for name in _EDITS if name in strengths and name != _BANGS):
            strength = strengths[name] * np.where(strengths[name] > 0, _EDITS[name].gain, 1)
            bend, amounts = self._by_attribute(name), _levelled(strength)
            if _EDITS[name].parts_lips:  # Shut lips cannot close further, nor wide ones open.
                bend, parting = _split_mouth(bend)
                room = (_MOST_OPENING - _ROOM_USED * opening).clip(_LEAST_ROOM)
                amounts = _levelled(strength, -_MOST_FROWN - _FROWN_GAINED * opening, room)
                change = _levelled(strength, -opening, room)
                bends.append(_times(change, parting))
                opening = opening + change
                inner[change > 0, codes.COLUMNS.shown] = inner[change > 0, codes.COLUMNS.presence]
            bends.append(_times(amounts, bend))
            if followers := _EDITS[name].followers:
                bends.append(_times(_FOLLOWING * amounts.clip(0), self._by_attribute(name, *followers)))
        if EYEGLASSES in strengths:
            self._change_glasses(rows, strengths[EYEGLASSES])
        if _BANGS in strengths:
            return self._with_bangs(rows, bends, strengths[_BANGS])
        return self._run(rows, bends) if bends else rows
