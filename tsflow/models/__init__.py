"""One file per model type, and the wrappers that any type can take."""
