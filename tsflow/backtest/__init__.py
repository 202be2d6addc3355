"""Folds, origins, the one loop that fits at each origin, and the impact of events."""
