"""Data sets: raw files, their prepared form, splits and batches."""
