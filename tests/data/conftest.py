import numpy as np
import pytest

from tsflow.core.errors import InputError
from tsflow.data.dataset import load_dataset
from tsflow.data.options import DatasetOptions, ResampleOptions


def load_twice(options, resample, frame=None):
    """Every reading in these tests also shows that its resolved options repeat it."""
    dataset = load_dataset(DatasetOptions(**options), resample and ResampleOptions(**resample), frame)
    resolved = DatasetOptions(**dataset.options.model_dump(mode="json"))
    resampled = dataset.resample and ResampleOptions(**dataset.resample.model_dump(mode="json"))
    again = load_dataset(resolved, resampled, frame)
    assert (again.options, again.resample, again.panel.names) == (resolved, resampled, dataset.panel.names)
    for field in ("values", "starts", "regressors", "future", "past", "mask"):
        np.testing.assert_array_equal(getattr(again.panel, field), getattr(dataset.panel, field))
    calendars = [
        each.panel.calendar.extended(each.panel.calendar.times.size + 9) for each in (again, dataset)
    ]
    np.testing.assert_array_equal(calendars[0].times, calendars[1].times)
    return dataset


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Loads text, bytes, a path, a DataFrame, or a pair of times and values."""

    def load(content, resample=None, **options):
        if isinstance(content, tuple):
            content = "time,value\n" + "".join(
                f'"{time}","{value}"\n' for time, value in zip(*content, strict=False)
            )
        if isinstance(content, str | bytes):
            path = tmp_path_factory.mktemp("data") / "data.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = path
        if hasattr(content, "suffix"):
            return load_twice({"path": content, **options}, resample)
        return load_twice(options, resample, content)

    return load


@pytest.fixture(scope="session")
def refusal(read):
    def message(*arguments, **options):
        with pytest.raises(InputError) as caught:
            read(*arguments, **options)
        return str(caught.value)

    return message


@pytest.fixture(scope="session")
def points():
    """A series as {time label: value}, with None for a gap."""

    def labelled(dataset, name=None):
        panel = dataset.panel
        series = panel.names.index(name) if name else 0
        values = enumerate(panel[series].tolist(), panel.starts[series])
        return {panel.calendar.label(position): None if np.isnan(y) else y for position, y in values}

    return labelled
