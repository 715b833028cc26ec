"""The default step: its coordinates, its moves, its search for modes, and its warm-up."""
