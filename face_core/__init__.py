"""What the models share: classes, pictures, data, stored formats and the training loop."""

from face_core.errors import InputError, InputNotice

__all__ = ["InputError", "InputNotice"]
