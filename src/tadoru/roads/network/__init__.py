"""The road graph, and its readers. Each format is turned into the tables of `tables.py`."""
