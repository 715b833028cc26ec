"""AtCoder Heuristic Contest 003, "Shortest Path Queries": its tools and solvers."""
