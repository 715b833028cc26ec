"""Networks, shortest paths and route choice."""
