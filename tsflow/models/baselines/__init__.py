"""The simple forecasts that every other model must beat."""
