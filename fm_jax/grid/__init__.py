"""The paper's FrankenMask as it ships: the small network whose codes are grids, and its weights."""
