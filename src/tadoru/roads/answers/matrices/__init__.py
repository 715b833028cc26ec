"""How `pairs` works out a matrix: `stops` and `steps` give a graph, and the rest its times."""
