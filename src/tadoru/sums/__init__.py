"""Posteriors of unknowns that are seen only through noisy totals."""
