"""The `dataset` and `resample` sections of a config."""

from tsflow.core.options import Options


class DatasetOptions(Options):
    """Where the data is and how to read it."""


class ResampleOptions(Options):
    """A change of frequency."""
