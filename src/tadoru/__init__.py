"""Learn what each link of a network costs from noisy end-to-end totals, and route on it."""
