"""The tables of FrankenMask's paper, and our own on masks."""
