"""Content-keyed steps, their cache and their execution. Knows nothing of forecasting."""
