"""The last steps: one model's rows of every result table, for one shard.

`series` is a number in the shard, and there is no `model` column, so that a new label finds them cached.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.folds import INNER
from tsflow.backtest.marginals import Marginals
from tsflow.backtest.options import ForecastOptions
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.combine.borrowing import Loan, with_borrowed_spread
from tsflow.combine.calibrate import Calibration
from tsflow.combine.distributions import Distributions
from tsflow.core.arrays import Bools, Ints, ranges
from tsflow.core.panel import Panel
from tsflow.engine.step import Tables
from tsflow.scoring.scorer import Scorer

FIT_COLUMNS = ("status", "spec", "loglik", "aic", "aicc", "bic", "params", "std_errors", "message")


def score_shard(
    tables: Tables, actuals: Actuals, calibration: Calibration | None, scorer: Scorer, level: Ints
) -> Tables:
    predictions, layout = Predictions.from_tables(tables), actuals.layout
    columns, by_series, tallies = scorer.score(predictions.marginals, actuals, calibration, level)
    origins, times = layout.row_origin[actuals.rows], layout.panel.calendar.times
    backtest = {
        "series": layout.origins.series[origins],
        "cutoff": times[layout.cutoffs[origins]],
        "time": times[layout.row_position[actuals.rows]],
        "lead": layout.row_lead[actuals.rows],
        "actual": nullable(layout.actual[actuals.rows]),
    }
    scored = np.flatnonzero(by_series.weights.any(axis=0))
    scores = {name: nullable(values[scored]) for name, values in by_series.values().items()}
    if scorer.levels:
        scores["level"] = pa.array(scorer.levels).take(level[scored])
    return {
        "backtest": pa.table(backtest | columns),
        "scores": pa.table({"series": scored} | scores),
        "losses": pa.table({name: by_series.shares(name) for name in by_series.metrics}),
        "tallies": tallies.to_table(),
    } | _fits(predictions, layout, calibration)


class Outlook(NamedTuple):
    """All that turns one shard's predictions from the look ahead into the distributions that users get."""

    layout: Layout
    calibration: Calibration | None
    options: ForecastOptions
    is_short: Bools  # for each series: too short for a fold
    loan: Loan | None

    def distributions(self, marginals: Marginals) -> Distributions:
        if self.loan:
            marginals = with_borrowed_spread(marginals, self.layout, self.is_short, self.loan)
        return Distributions.of(marginals, self.layout, self.calibration, self.options)

    def table(self, marginals: Marginals, has_sigma: bool) -> pa.Table:
        keys = {"series": self.layout.row_series, "time": self.layout.row_time}
        return pa.table(keys | self.distributions(marginals).columns(self.options, has_sigma))


def forecast_shard(tables: Tables, outlook: Outlook, has_sigma: bool, detailed: Bools) -> Tables:
    predictions, layout = Predictions.from_tables(tables), outlook.layout
    criteria, series = predictions.fits.select(["group", "spec", "aic", "aicc", "bic"]), layout.origins.series
    return {
        "forecast": outlook.table(predictions.marginals, has_sigma),
        "fitted": _fitted(predictions, layout, np.flatnonzero(detailed[series])),
        "criteria": criteria.append_column("series", pa.array(series)),
    } | _fits(predictions, layout, outlook.calibration)


def _fits(predictions: Predictions, layout: Layout, calibration: Calibration | None) -> Tables:
    """The fits that are listed, the `faults` among them, and their `effort`, with the time of all fits."""
    shown = np.flatnonzero(layout.origins.fold != INNER)
    columns = predictions.fits.select(FIT_COLUMNS).take(shown)
    keys = {
        "series": layout.origins.series[shown],
        "cutoff": layout.panel.calendar.times[layout.cutoffs[shown]],
    }
    uncalibrated = (~calibration.is_learned[calibration.stages(layout)[shown]]).sum() if calibration else 0
    seconds = predictions.fits["seconds"].to_numpy().sum()
    fits = pa.table(keys | {name: columns[name] for name in FIT_COLUMNS})
    return {
        "fits": fits,
        "faults": fits.select(["series", "status", "message"]).filter(pc.not_equal(fits["status"], "ok")),
        "effort": pa.table({"fits": [shown.size], "seconds": [seconds], "uncalibrated": [uncalibrated]}),
    }


def _fitted(predictions: Predictions, layout: Layout, finals: Ints) -> pa.Table:
    (values, lengths), panel = predictions.fitted, layout.panel
    series, counts = layout.origins.series[finals], lengths[finals]
    fitted = values[ranges(np.cumsum(lengths)[finals] - counts, counts)]
    residuals = panel.values[ranges(panel.offsets[series + 1] - counts, counts)] - fitted
    times = panel.calendar.times[ranges(layout.cutoffs[finals] + 1 - counts, counts)]
    own = predictions.fits["residuals"].take(finals).combine_chunks()
    on_own_scale = residuals.copy()  # an ensemble has no scale but the data's
    on_own_scale[np.repeat(np.diff(own.offsets) > 0, counts)] = own.flatten().to_numpy()
    columns = {
        "time": times,
        "fitted": nullable(fitted),
        "residual": nullable(residuals),
        "model_residual": nullable(on_own_scale),
    }
    return pa.table({"series": np.repeat(series, counts)} | columns)


def data_table(panel: Panel, hidden: Bools | None = None) -> pa.Table:
    series = pa.array(panel.names).take(np.repeat(np.arange(len(panel)), panel.lengths))
    times = panel.calendar.times[panel.positions]
    columns = {"series": series, "time": times, "value": nullable(panel.values)}
    return pa.table(columns if hidden is None else columns | {"masked": hidden})


def nullable(values: np.ndarray) -> pa.Array:
    """With nulls for NaN."""
    return pa.array(values, from_pandas=True)
