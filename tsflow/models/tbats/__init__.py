"""BATS and TBATS, for long or several seasons."""
