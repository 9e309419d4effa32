"""Scores that compare a model's output with the truth."""
