"""The vocabulary that every layer shares: panels, calendars, forecasts, options and errors."""
