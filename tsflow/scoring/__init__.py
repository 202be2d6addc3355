"""Metrics, leaderboards and significance."""
