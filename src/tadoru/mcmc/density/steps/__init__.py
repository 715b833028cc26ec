"""Steps: ways to move a block of parameters that leave the posterior unchanged."""
