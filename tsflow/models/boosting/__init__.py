"""Gradient-boosted trees that learn across series."""
