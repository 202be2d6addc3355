"""Folds, the backtest loop, combining, reconciling, calibrating and scoring."""
