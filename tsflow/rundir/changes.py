"""How one run's forecast differs from an earlier one's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tsflow.core.arrays import Ints, Times
from tsflow.rundir.run import Run

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_SERIES = 10  # named in a description of changes; changes.csv has them all


def point_keys(times: Times, unit: str, series: Ints | int = 0) -> Ints:
    """The numbers by which two tables' times are matched. Rows are in order of `series`, then of time.

    A month has one key, whether a file dates it by its first day or its last. Keys are even, except that
    the second turn of a time which the clocks repeat has the next odd one.
    """
    if times.dtype.kind == "M":
        times = times.astype("datetime64[M]" if unit in ("month", "quarter", "year") else "datetime64[s]")
    keys = 2 * times.astype(np.int64)
    if keys.size and unit in ("hour", "minute", "second"):
        ascending = keys + series * (np.ptp(keys) + 1)
        keys[1:] += ascending[1:] <= np.maximum.accumulate(ascending)[:-1]
    return keys


def with_points(table: "DataFrame", unit: str) -> "DataFrame":
    """A table of forecasts, with its `point_keys` as the column `point`."""
    lines = table.groupby([name for name in ("scenario", "model", "series") if name in table], sort=False)
    return table.assign(point=point_keys(table["time"].to_numpy(), unit, lines.ngroup().to_numpy()))


def chosen_forecast(run: Run) -> "DataFrame":
    """The rows of forecast.csv, with the types and precision of the Parquet file."""
    return run.table("forecast.parquet", filters=[("model", "=", run.info["forecast_model"])]).to_pandas()


def forecast_changes(before: Run, after: Run) -> "DataFrame":
    """The columns of changes.csv, for the times that both runs forecast."""
    old, new = (with_points(chosen_forecast(run), run.info["unit"]) for run in (before, after))
    both = new.merge(old[["series", "point"]].assign(before=old["forecast"]))
    return both[["series", "time", "before", "forecast"]].assign(change=both["forecast"] - both["before"])


def describe_changes(changes: "DataFrame") -> dict[str, Any]:
    """The change with and without signs, in percent of the earlier forecasts, and the series most moved."""
    changes = changes.drop(columns="time").assign(moved=changes["change"].abs())
    sums = changes.groupby("series").sum().query("moved > 0").nlargest(MOST_SERIES, "moved").reset_index()
    sums["percent"] = 100 * sums["change"] / sums["before"].abs().where(sums["before"] != 0)
    size = float(changes["before"].abs().sum())
    return {
        "points": len(changes),
        "percent": 100 * float(changes["change"].sum()) / size if size else None,
        "moved_percent": 100 * float(changes["moved"].sum()) / size if size else None,
        "largest": sums.to_dict("records"),
    }
