"""What `bench` and `tune` need in order to play many games."""
