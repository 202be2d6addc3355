"""What a series is like before any model: tests, spectrum, decomposition, anomalies."""
