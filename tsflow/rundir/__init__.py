"""Writes, reads and compares run directories."""
