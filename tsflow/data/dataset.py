"""The one entry to this package: options in, a panel and the log of its reading out."""

from typing import TYPE_CHECKING

from tsflow.core.errors import InputError
from tsflow.data.examples import EXAMPLES, example_path
from tsflow.data.loading import read_dataset
from tsflow.data.options import DatasetOptions, ResampleOptions
from tsflow.data.result import Dataset
from tsflow.data.sources.files import open_path
from tsflow.data.sources.typed import open_frame

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Dataset", "load_dataset"]


def load_dataset(
    options: DatasetOptions, resample: ResampleOptions | None = None, frame: "pd.DataFrame | None" = None
) -> Dataset:
    """Read `frame` or, without one, `options.path` (absolute by now) or `options.example`."""
    if frame is not None:
        return read_dataset(open_frame(frame, options), options, resample)
    path = options.path
    if options.example:
        defaults = {
            key: value for key, value in EXAMPLES[options.example].items() if getattr(options, key) is None
        }
        if options.layout == "wide":
            defaults.pop("target", None)
        path, options = str(example_path(options.example)), options.model_copy(update=defaults)
    if path is None:
        raise InputError("there is no data.", "Set dataset.path or dataset.example.", key="dataset")
    return read_dataset(open_path(path, options), options, resample)
