"""The attribute classifier that judges edits."""

from typing import TYPE_CHECKING

from face_core import lazy

if TYPE_CHECKING:
    from face_core.classifier.api import Classifier
    from face_core.classifier.evaluate import report
    from face_core.classifier.task import train

__all__ = ["Classifier", "report", "train"]
__getattr__ = lazy.names(__name__, {"Classifier": "api", "report": "evaluate", "train": "task"})
