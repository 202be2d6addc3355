"""Statistics of a series that several layers need, each written once."""
