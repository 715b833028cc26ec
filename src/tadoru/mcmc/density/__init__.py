"""Users' own densities, and the steps that sample them."""
