"""What a reading gives."""

from dataclasses import dataclass

from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.data.options import DatasetOptions, ResampleOptions


@dataclass(frozen=True)
class Dataset:
    """A panel, with the options that read it and what the reading found."""

    panel: Panel  # series in an order that does not depend on the order of the rows
    options: DatasetOptions  # with every inference filled in; loading with these gives the same panel
    resample: ResampleOptions | None  # likewise
    interpolation: str | None  # after upward resampling: the `impute` method that each fold must run
    reading: list[str]  # a few lines for the user: rows, span, frequency, periods, gaps, what was dropped
    warnings: list[Notice]
    transactions: bool = False  # the rows were events, gathered into periods
    shared_future: bool = False  # future rows serve several series, so they do not show that one is live
