"""Plots and pages, made from finished results."""
