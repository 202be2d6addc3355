"""What one model made of one layout: a record for each origin and a distribution for each row."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.backtest.marginals import KNOTS, Marginals
from tsflow.core.arrays import Bools, Floats, Ints, offsets_of
from tsflow.engine.step import Tables
from tsflow.models.base import Summary

FITS = pa.schema(
    {
        "status": pa.string(),
        "spec": pa.string(),
        "loglik": pa.float64(),
        "aic": pa.float64(),
        "aicc": pa.float64(),
        "bic": pa.float64(),
        "params": pa.string(),
        "std_errors": pa.string(),
        "message": pa.string(),
        "group": pa.string(),  # within a series, criteria compare only where this is equal
        "fitted": pa.large_list(pa.float64()),  # one-step predictions up to the cutoff, or none
        "residuals": pa.large_list(pa.float64()),  # their errors on the model's own scale, or none
        "seconds": pa.float64(),
    }
)
NO_VALUES = np.empty(0)
StoredForecast = tuple[Floats, Floats, Floats | None]  # a forecast's points, deviations and grid


class Record(NamedTuple):
    """One origin's fit."""

    summary: Summary
    point: Floats
    sd: Floats
    grid: Floats | None
    fitted: Floats = NO_VALUES
    std_errors: dict[str, float] | None = None
    failure: str | None = None  # then the rest comes from the stand-in
    is_transient: bool = False  # the failure may not happen again
    residuals: Floats = NO_VALUES  # like `fitted`
    scenarios: tuple[StoredForecast, ...] = ()
    without: Floats | None = None  # (steps, drivers + 1): the points without each driver, and without any


@dataclass(frozen=True)
class Predictions:
    """`fits` has a row for each origin, and `marginals` one for each row of the layout."""

    fits: pa.Table
    marginals: Marginals

    @classmethod
    def empty(cls) -> "Predictions":
        return cls(FITS.empty_table(), Marginals.gaussian(NO_VALUES, NO_VALUES))

    @classmethod
    def from_tables(cls, tables: Tables) -> "Predictions":
        return cls(tables["fits"], Marginals.from_table(tables["forecasts"]))

    def to_tables(self) -> Tables:
        return {"fits": self.fits, "forecasts": self.marginals.to_table()}

    @classmethod
    def from_records(cls, records: Sequence[Record], seconds: float) -> "Predictions":
        fields = zip(*records, strict=True)
        summaries, points, sds, grids, fitted, std_errors, failures, _, residuals, *_ = fields
        specs, params, *numbers, comparable, converged, log_jacobian = zip(*summaries, strict=True)
        loglik, k, n = (np.array(column, np.float64) for column in numbers)
        deviance = -2 * (loglik + np.array(log_jacobian))
        with np.errstate(divide="ignore", invalid="ignore"):
            small_sample = np.where(n > k + 1, 2 * k * (k + 1) / (n - k - 1), np.nan)
            criteria = [loglik, deviance + 2 * k, deviance + 2 * k + small_sample, deviance + k * np.log(n)]
        columns = [
            [
                "failed" if failure else "ok" if ok else "not_converged"
                for failure, ok in zip(failures, converged, strict=True)
            ],
            specs,
            *(pa.array(values, mask=~np.isfinite(values)) for values in criteria),
            [to_json(values) for values in params],
            [None if values is None else to_json(values) for values in std_errors],
            failures,
            [
                f"{family}, {count:.0f} points" if count else None
                for family, count in zip(comparable, n.tolist(), strict=True)
            ],
            list_column(np.concatenate(fitted), np.array([values.size for values in fitted])),
            list_column(np.concatenate(residuals), np.array([values.size for values in residuals])),
            np.full(len(records), seconds / len(records)),
        ]
        return cls(pa.table(columns, schema=FITS), stacked(list(zip(points, sds, grids, strict=True))))

    @cached_property
    def failed(self) -> Bools:
        return pc.equal(self.fits["status"], "failed").to_numpy()

    @cached_property
    def fitted(self) -> tuple[Floats, Ints]:
        """All origins' one-step predictions end to end, and how many each has."""
        column = self.fits["fitted"].combine_chunks()
        return column.flatten().to_numpy(), np.diff(column.offsets)


def stacked(forecasts: Sequence[StoredForecast]) -> Marginals:
    points, sds, grids = zip(*forecasts, strict=True)
    has_grid = np.repeat([grid is not None for grid in grids], [point.size for point in points])
    grid = np.concatenate([np.empty((0, KNOTS.size)), *(grid for grid in grids if grid is not None)])
    return Marginals(np.concatenate(points), np.concatenate(sds), has_grid, grid)


def fits_table(count: int, **columns: Any) -> pa.Table:
    """For so many origins, with nulls in the columns that are not given."""
    return pa.table([columns.get(field.name, pa.nulls(count, field.type)) for field in FITS], schema=FITS)


def take_places(tables: Tables, origins: Ints, rows: Ints) -> Tables:
    """Of stored predictions: `fits` goes by origin, and every other table by row."""
    return {name: table.take(origins if name == "fits" else rows) for name, table in tables.items()}


def list_column(values: np.ndarray, lengths: Ints) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets_of(lengths), values)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=float).encode


def to_json(values: dict[str, float]) -> str:
    if not values:
        return "{}"
    try:
        return _encode(values)
    except ValueError:  # JSON has no NaN
        return _encode({name: value if math.isfinite(value) else None for name, value in values.items()})
