"""How one run's forecast differs from an earlier one's."""

from typing import TYPE_CHECKING, Any

from tsflow.rundir.run import Run

if TYPE_CHECKING:
    from pandas import DataFrame

POINT = ["series", "period", "turn"]
MOST_SERIES = 10  # named in a description of changes; changes.csv has them all


def with_point_keys(points: "DataFrame", unit: str) -> "DataFrame":
    """Adds the columns by which two tables' points are matched.

    A month is the same `period` whether a file dates it by its first day or its last. `turn` tells apart the
    two hours that share a time when the clocks go back.
    """
    times = points["time"].to_numpy()
    by_month = unit in ("month", "quarter", "year")
    points = points.assign(period=times.astype("datetime64[M]" if by_month else times.dtype).astype("int64"))
    keys = [name for name in ("scenario", "model", "series", "period") if name in points]
    return points.assign(turn=points.groupby(keys, sort=False).cumcount())


def chosen_forecast(run: Run) -> "DataFrame":
    """The rows of forecast.csv, with the types and precision of the Parquet file."""
    return run.table("forecast.parquet", filters=[("model", "=", run.info["forecast_model"])]).to_pandas()


def forecast_changes(before: Run, after: Run) -> "DataFrame":
    """The columns of changes.csv, for the times that both runs forecast."""
    old, new = (with_point_keys(chosen_forecast(run), run.info["unit"]) for run in (before, after))
    both = new.merge(old[POINT].assign(before=old["forecast"]), on=POINT)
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
