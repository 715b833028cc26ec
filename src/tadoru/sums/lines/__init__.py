"""The change-point model: unknowns lie along lines, each with one level or two."""
