"""HTML from a run directory, and from nothing else."""
