"""Seasonal ARIMA with regressors."""
