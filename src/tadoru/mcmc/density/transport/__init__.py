"""Approximations of a posterior, as transport maps from a standard normal, fitted to draws."""
