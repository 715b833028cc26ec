"""The posterior of any unknowns that are seen through noisy sums and comparisons."""
