"""Finds a run's points in newer data, by arithmetic on arrays: a history may have fifty million of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tsflow.core.arrays import Bools, Floats, Ints
from tsflow.core.panel import Panel
from tsflow.rundir.changes import point_keys
from tsflow.rundir.run import Run


class History(NamedTuple):
    """The data that a run was fitted on. Series i has the rows from `offsets[i]` up to `offsets[i + 1]`."""

    names: pd.Index
    offsets: Ints
    points: Ints  # from `point_keys`
    values: Floats
    is_masked: Bools

    @classmethod
    def of(cls, run: Run) -> "History":
        data = run.table("data.parquet", read_dictionary=["series"]).to_pandas()
        times, codes = data["time"].to_numpy(), data["series"].cat.codes.to_numpy()
        is_first = np.append(True, codes[1:] != codes[:-1])
        is_masked = data["masked"].to_numpy() if "masked" in data else np.zeros(len(data), bool)
        for event in run.info["events"] if run.info["format"] == 1 else ():  # it has no such column
            if event["treat"] == "mask":
                start, end = np.array([event["start"], event["end"]]).astype(times.dtype)
                is_masked |= (times >= start) & (times <= end)
        return cls(
            pd.Index(data["series"][is_first].tolist()),
            np.append(np.flatnonzero(is_first), len(data)),
            point_keys(times, run.info["unit"], is_first.cumsum()),
            data["value"].to_numpy(),
            is_masked,
        )

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)


def places_in(panel: Panel, names: pd.Index | pd.Series) -> Ints:
    """Each series' number in the panel, or -1."""
    return pd.Index(panel.names).get_indexer(names)


def values_at(panel: Panel, series: Ints, points: Ints) -> Floats:
    """The panel's value of each series at each of the `points`, and NaN where it has none."""
    positions = pd.Index(point_keys(panel.calendar.times, panel.calendar.unit)).get_indexer(points)
    is_inside = (series >= 0) & (positions >= panel.starts[series]) & (positions < panel.ends[series])
    positions += (panel.offsets[:-1] - panel.starts)[series]
    return np.where(is_inside, panel.values.take(positions, mode="clip"), np.nan)
