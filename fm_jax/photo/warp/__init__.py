"""The warp, which changes shapes by moving the photo's own pixels."""
