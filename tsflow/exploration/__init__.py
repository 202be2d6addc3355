"""Diagnoses series before any model is chosen: tests, spectrum, decomposition and anomalies."""
