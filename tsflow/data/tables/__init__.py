"""Which column plays which part, and which rows are data."""
