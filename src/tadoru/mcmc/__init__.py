"""Chains, steps, random draws and diagnostics."""
