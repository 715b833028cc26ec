"""The built-in strategies, and their settings."""
