"""Readers of networks. Each other format is turned into the tables that `tables.py` checks."""
