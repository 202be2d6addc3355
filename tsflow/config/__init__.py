"""From YAML to validated experiments."""
