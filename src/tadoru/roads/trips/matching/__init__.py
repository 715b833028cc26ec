"""Map matching: the paths that traces took."""
