"""Very many positive unknowns, which share factors and are seen through sparse sums."""
