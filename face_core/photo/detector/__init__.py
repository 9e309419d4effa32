"""Finds faces in photos and drawings, at any size and turn."""
