"""A model's times, in the files that other tools read."""
