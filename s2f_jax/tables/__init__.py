"""The tables of S2FGAN's paper, and of what it claims without measuring."""
