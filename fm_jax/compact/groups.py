"""Faces borrow from each other only within a group, so that a device with whole groups needs no other's faces."""

from jaxtyping import Array

_GROUP = 16


def in_groups(rows: Array) -> Array:
    """A batch that is no multiple of a group is one group."""
    return rows.reshape(-1, len(rows) if len(rows) % _GROUP else _GROUP, *rows.shape[1:])
