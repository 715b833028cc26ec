"""The parts of the page that `network_map` writes."""
