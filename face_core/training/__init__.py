"""The one training loop, and what a model supplies to it."""
