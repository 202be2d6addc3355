"""Models fitted by least squares."""
