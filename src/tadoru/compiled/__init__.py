"""Numba options, the kernel cache and the bundler."""
