"""Trips on a network: reading them, checking their paths, and making some up."""
