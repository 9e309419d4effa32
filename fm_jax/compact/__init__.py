"""The compact FrankenMask: a face as a stack of whole shapes, which can be moved to another head."""
