"""Rows onto a calendar: frequency, clock changes, repeats, resampling and future values."""
