"""How one run's forecast differs from an earlier one's."""

from typing import TYPE_CHECKING, Any

from tsflow.rundir.run import Run

if TYPE_CHECKING:
    from pandas import DataFrame

POINT = ["series", "period", "turn"]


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


def largest_changes(changes: "DataFrame", count: int) -> list[dict[str, Any]]:
    """The series whose forecasts moved furthest, point by point, each with its sums and their `percent`."""
    sums = changes.assign(moved=changes["change"].abs()).drop(columns="time").groupby("series").sum()
    sums = sums[sums["moved"] > 0].nlargest(count, "moved").reset_index()
    size = sums["before"].abs()
    return sums.assign(percent=100 * sums["change"] / size.where(size > 0)).to_dict("records")


def overall_change(changes: "DataFrame") -> dict[str, float]:
    """In percent of the earlier forecasts' size: the net change, and the changes without their signs."""
    size = float(changes["before"].abs().sum()) or float("nan")
    return {
        "percent": 100 * float(changes["change"].sum()) / size,
        "moved_percent": 100 * float(changes["change"].abs().sum()) / size,
    }
