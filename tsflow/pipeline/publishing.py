"""The score step: one model's rows of every result table, for one shard."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.backtest.folds import INNER
from tsflow.backtest.origins import FINAL, Layout
from tsflow.backtest.predictions import Predictions
from tsflow.backtest.shards import Shard
from tsflow.combine.calibrate import Calibration
from tsflow.core.arrays import Ints, ranges
from tsflow.core.panel import Panel
from tsflow.pipeline.study import Study
from tsflow.scoring.scorer import Scored, Scorer

FIT_COLUMNS = ("status", "spec", "loglik", "aic", "aicc", "bic", "params", "std_errors", "message")


class Published(NamedTuple):
    label: str
    shard: Shard
    scored: Scored
    tables: dict[str, pa.Table]  # by the stem of their Parquet file
    criteria: pa.Table  # of the fits on all data, with the series as its number in the shard
    statuses: Counter[str]
    uncalibrated: int  # origins that keep the model's own intervals for want of earlier errors
    seconds: float


def publish(
    study: Study,
    scorer: Scorer,
    label: str,
    shard: Shard,
    predictions: Predictions,
    calibration: Calibration | None,
) -> Published:
    training, layout, actuals = shard.loaded
    origins, times, names = layout.origins, layout.panel.calendar.times, pa.array(layout.panel.names)
    level = study.hierarchy.level[shard.series] if study.hierarchy else np.zeros(shard.series.size, np.int64)
    scored = scorer.score(predictions, actuals, calibration, level)

    def table(series: Ints, columns: Mapping[str, Any]) -> pa.Table:
        return pa.table({"model": pa.repeat(label, series.size), "series": names.take(series), **columns})

    tested, ahead = layout.row_origin[actuals.rows], layout.row_origin[actuals.final_rows]
    shown, final = np.flatnonzero(origins.fold != INNER), np.flatnonzero(origins.fold == FINAL)
    fits = predictions.fits.select([*FIT_COLUMNS, "group"]).take(shown)
    has_score = np.flatnonzero(scored.by_series.weights.any(axis=0))
    levels = {"level": pa.array(study.hierarchy.levels).take(level[has_score])} if study.hierarchy else {}
    backtest = {
        "cutoff": times[layout.cutoffs[tested]],
        "time": times[layout.row_position[actuals.rows]],
        "lead": layout.row_lead[actuals.rows],
        "actual": nullable(layout.actual[actuals.rows]),
    }
    tables = {
        "backtest": table(origins.series[tested], backtest | scored.backtest),
        "forecast": table(
            origins.series[ahead], {"time": times[layout.row_position[actuals.final_rows]]} | scored.forecast
        ),
        "scores": table(
            has_score,
            {name: nullable(values[has_score]) for name, values in scored.by_series.values().items()}
            | levels,
        ),
        "fits": table(
            origins.series[shown],
            {"cutoff": times[layout.cutoffs[shown]]} | {name: fits[name] for name in FIT_COLUMNS},
        ),
        "fitted": table(*_fitted(predictions, layout, final[training.detailed[origins.series[final]]])),
    }
    criteria = fits.filter(origins.fold[shown] == FINAL).select(["group", "spec", "aic", "aicc", "bic"])
    criteria = criteria.append_column("series", pa.array(origins.series[final])).append_column(
        "model", pa.repeat(label, final.size)
    )
    statuses = Counter(
        {count["values"]: count["counts"] for count in pc.value_counts(fits["status"]).to_pylist()}
    )
    uncalibrated = (
        int((~calibration.is_learned[calibration.stages(layout)[shown]]).sum()) if calibration else 0
    )
    seconds = float(predictions.fits["seconds"].to_numpy().sum())
    return Published(label, shard, scored, tables, criteria, statuses, uncalibrated, seconds)


def _fitted(predictions: Predictions, layout: Layout, finals: Ints) -> tuple[Ints, dict[str, Any]]:
    (values, lengths), panel = predictions.fitted, layout.panel
    series, counts = layout.origins.series[finals], lengths[finals]
    fitted = values[ranges(np.cumsum(lengths)[finals] - counts, counts)]
    residuals = panel.values[ranges(panel.offsets[series + 1] - counts, counts)] - fitted
    times = panel.calendar.times[ranges(layout.cutoffs[finals] + 1 - counts, counts)]
    return np.repeat(series, counts), {
        "time": times,
        "fitted": nullable(fitted),
        "residual": nullable(residuals),
    }


def data_table(panel: Panel) -> pa.Table:
    series = pa.array(panel.names).take(np.repeat(np.arange(len(panel)), panel.lengths))
    return pa.table(
        {"series": series, "time": panel.calendar.times[panel.positions], "value": nullable(panel.values)}
    )


def aic_table(criteria: list[pa.Table], names: list[str]) -> pa.Table:
    """Ranks by AIC within each series and group."""
    table = pa.concat_tables(criteria)
    table = table.filter(pc.is_valid(table["aic"]))
    table = table.take(pc.sort_indices(table, [(name, "ascending") for name in ("series", "group", "aic")]))
    series, aic, rows = table["series"].to_numpy(), table["aic"].to_numpy(), np.arange(table.num_rows)
    groups = table["group"].combine_chunks().dictionary_encode().indices.to_numpy()
    best = np.maximum.accumulate(
        rows * ((np.diff(series, prepend=-1) != 0) | (np.diff(groups, prepend=-1) != 0))
    )
    ranked = {"series": pa.array(names).take(series), "group": table["group"], "rank": rows - best + 1}
    return pa.table(
        ranked
        | {name: table[name] for name in ("model", "spec", "aic", "aicc", "bic")}
        | {"delta": aic - aic[best]}
    )


def nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
