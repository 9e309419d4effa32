"""Fits every part from the head that it came from to the head that it is drawn on."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fm_jax.compact import codes, fields, flows, frames, stack
from fm_jax.compact.anatomy import FEATURES, SKIN, among
from fm_jax.compact.codes import FEATURE_CELLS, Parts
from fm_jax.compact.fields import Box, Field, Points
from fm_jax.compact.flows import Flow
from fm_jax.compact.frames import Frame
from fm_jax.compact.reader import POSE_UNIT
from fm_jax.compact.stack import FEATURE_LAYERS, HALOS, HEAD

_MOST_RESHAPING = 0.25
_SMALL_TURN = np.array([12, 20]) / POSE_UNIT  # Within this yaw and pitch, a part mostly keeps the donor's own shape.
_TURN_GAINS = np.where(among(*FEATURES), 1.25, 1)[1:]  # Flows learned between unlike faces fall short of a real turn.
# The skull stays the target's, so that its hair still fits.
_BELOW_THE_BROWS = (1.5 * np.cos(frames.ANGLES) + 0.9).clip(0, 1)


class Bend(NamedTuple):
    """An edit of shapes."""

    velocities: Float[Array | np.ndarray, "parts 2 knots knots"]
    fringe: Float[Array | np.ndarray, "parts 2 knots knots"]
    outline: Float[Array | np.ndarray, " rays"]


class Fitted(NamedTuple):
    frame: Frame
    groups: dict[str, tuple[Field, Box]]  # The fields and boxes of each group of layers.


def _reshaping(skin: Parts, anchor: Frame, by_pose: Array) -> Array:
    """How the skin's own outline differs from the anchor's, once both poses are taken out."""
    own, wanted = (frame.outline - flows.pose_terms(frame.pose) @ by_pose for frame in (skin.home, anchor))
    return _MOST_RESHAPING * jnp.tanh(frames.smoothed(own - wanted, 0.15) / _MOST_RESHAPING)


def _fit_to_head(
    field: Field, box: Box, home: Frame, flow: Flow, is_level: Array, is_boxed: Array, anchor: Frame, goal: Frame
) -> tuple[Field, Box]:
    def forward(points: Points) -> Points:
        return frames.reshape(flows.between_heads(points, home, anchor, flow, is_level), anchor, goal)

    def backward(points: Points) -> Points:
        return flows.between_heads(frames.reshape(points, goal, anchor), anchor, home, -flow, is_level)

    new_box = jnp.where(is_boxed, fields.moved_box(box, forward), fields.FRAME)
    return fields.pull(field, box, new_box, backward), new_box


def _fit_feature(
    field: Field, box: Box, home: Frame, flow: Flow, members: Array, reach: Array, anchor: Frame
) -> tuple[Field, Box]:
    source, goal = (flows.family_centre(frame, members) for frame in (home, anchor))

    def backward(points: Points) -> Points:
        return flows.between_centres(points, goal, source, -flow, reach)

    new_box = fields.moved_box(box, lambda points: flows.between_centres(points, source, goal, flow, reach))
    return fields.pull(field, box, new_box, backward), new_box


def _companions(homes: Frame) -> Array:
    """Features of one family that came from one face move together."""
    return flows.KIN * (jnp.abs(homes.centres[:, None] - homes.centres).max((2, 3)) < 0.01)


def fit(parts: Parts, shapes: dict[str, Array], bend: Bend | None = None) -> Fitted:
    """The head to draw on is the one that most rows name, with the outline of the skin's row."""
    anchor = jax.tree.map(functools.partial(jnp.median, axis=0), parts.anchor)
    change = _reshaping(codes.take(parts, SKIN - 1), anchor, shapes["outline_by_pose"])
    apart = jnp.square((anchor.pose - parts.home.pose) / _SMALL_TURN).sum(1)
    gains = _TURN_GAINS * (1 - jnp.exp(-apart))
    flow = Flow(gains[:, None, None, None] * flows.by_turn(shapes, parts.home.pose, anchor.pose))
    if bend is not None:
        flow, change = Flow(flow.velocities + bend.velocities, jnp.asarray(bend.fringe)), change + bend.outline
    goal = anchor._replace(outline=anchor.outline + _BELOW_THE_BROWS * change)

    groups = {}
    to_head: Any = jax.vmap(functools.partial(_fit_to_head, anchor=anchor, goal=goal))
    for name, layers, field in ("head", HEAD, parts.field), ("halos", HALOS, parts.halo):
        own = codes.take((field, parts.box, parts.home, flow, flows.IS_LEVEL), stack.rows(layers))
        groups[name] = to_head(*own, np.array([layer.margin is not None for layer in layers]))
    small = parts.field[:, :FEATURE_CELLS, :FEATURE_CELLS]
    own = codes.take((small, parts.box, parts.home, flow), stack.rows(FEATURE_LAYERS))
    to_centre: Any = jax.vmap(functools.partial(_fit_feature, anchor=anchor))
    groups["features"] = to_centre(*own, _companions(own[2]), flows.FEATURE_REACHES)
    return Fitted(goal, groups)
