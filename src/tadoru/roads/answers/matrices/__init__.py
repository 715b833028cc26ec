"""How a matrix is worked out: `stops` and `steps` give a graph, `sums` and `quantiles` times."""
