"""Second stages, fitted to another model's errors."""
