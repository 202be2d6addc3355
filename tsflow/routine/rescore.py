"""Scores past runs' forecasts against the actuals that have arrived since, beside their backtests' scores."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsflow.backtest.options import ForecastOptions
from tsflow.core.calendar import time_label
from tsflow.core.errors import InputError, TsflowError, listing
from tsflow.core.notices import MOST_STORED
from tsflow.data.dataset import Dataset
from tsflow.routine.advice import reasons_to_choose_again
from tsflow.routine.arrivals import actuals_in, with_actuals
from tsflow.routine.drift import PRIOR_CORRELATION, drift_by_series
from tsflow.routine.promise import promise_of, promised
from tsflow.routine.reading import (
    NewData,
    choice_of,
    read_again,
    require_forecast,
    require_same_frequency,
    target_only,
)
from tsflow.rundir.run import Run, html_block, html_table
from tsflow.scoring.metrics import Metric, Tally, badness, chosen_metrics
from tsflow.scoring.points import score_points

Row = dict[str, Any]
AS_ISSUED = "forecast.csv"  # the name of the runs' own choices, where those were not all one model


@dataclass(frozen=True)
class Rescored:
    """Scores on the actuals that have arrived. Each `backtest_` value is what the backtest promised."""

    rank_by: str
    runs: list[str]  # those with a point to score, oldest first
    points: int  # that have an actual, for each model
    pending: int
    chosen: str  # the model in forecast.csv
    rows: list[Row]  # the models that every run has, best first
    by_lead: list[Row]  # this and the next are of the forecasts in forecast.csv
    by_series: list[Row]
    drifted: list[str]
    choose_again: list[str]  # the reasons to repeat the choice of model, if any
    warnings: list[str]

    @property
    def leaderboard(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "rows"} | {"models": self.rows}

    def brief(self) -> Row:
        """The choice's own scores, without the long lists."""
        own = next(row for row in self.rows if row["model"] == self.chosen)
        counts = {"rank_by": self.rank_by, "points": self.points, "pending": self.pending}
        return counts | {
            "scores": own,
            "drifted": self.drifted[:MOST_STORED],
            "choose_again": self.choose_again,
        }

    def sentences(self) -> Iterator[str]:
        own, metric = self.brief()["scores"], self.rank_by
        promise = own[f"backtest_{metric}"]
        yield (
            f"On what has arrived ({self.points:,} of {self.points + self.pending:,} points), "
            f"the last forecast has "
            f"{metric.upper()} {own[metric]:.4g}"
            + ("." if np.isnan(promise) else f"; the backtest had {promise:.4g} over all leads.")
        )
        if self.drifted:
            yield f"Drifted: {listing(self.drifted)}."
        if self.choose_again:
            yield self.advice

    @property
    def advice(self) -> str:
        if self.choose_again:
            return f"Choose the model again with `tsflow run`: {'; '.join(self.choose_again)}."
        return f"{'' if self.drifted else 'No series has drifted. '}Nothing calls for a new choice of model."

    def __repr__(self) -> str:
        return f"<Rescored: {self.points:,} points, {len(self.drifted):,} series drifted>"

    def _repr_html_(self) -> str:
        return html_block([html_table(self.rows), f"<p>{html.escape(self.advice)}</p>"])


def rescore(given: Sequence[Run], data: NewData) -> Rescored:
    runs, warnings = _scorable(given)
    newest = {choice_of(run)["created"]: run for run in runs}  # an update's data is its original's, but newer
    found: dict[str, tuple[Dataset, pd.DataFrame]] = {}
    forecasts = []
    for run in runs:
        reader = newest[choice_of(run)["created"]]
        experiment = target_only(reader, data)
        key = repr([experiment, reader.config["dataset"]["derive"] and reader.path])
        if key not in found:
            dataset = read_again(experiment, data)
            require_same_frequency(dataset, run)
            found[key] = dataset, actuals_in(dataset, experiment, run)
        forecasts.append(with_actuals(run, found[key][1]))
    if (scored := score_runs(runs, forecasts)) is None:
        raise _nothing_to_score(runs[-1], found[key][0])
    scored.warnings.extend(warnings)
    return scored


def _scorable(given: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """Oldest first. `runs/*` may take in explorations and failed runs, which are left out and named."""
    runs, errors = [], {}
    for run in sorted(
        {run.path.resolve(): run for run in given}.values(), key=lambda run: run.info["created"]
    ):
        try:
            require_forecast(run)
            runs.append(run)
        except InputError as error:
            errors[run.path.name] = error
    if not runs:
        raise next(iter(errors.values()), InputError("there is no run to score.", "Name one or more."))
    for run in runs:
        for key in ("target", "frequency"):
            if (own := run.info[key]) != (other := runs[-1].info[key]):
                problem = f"{run.path.name} has the {key} {own}, and {runs[-1].path.name} has {other}."
                raise InputError(problem, "Score them apart.")
    return runs, [f"Left out, as they have no forecast of their own: {listing(list(errors))}."] * bool(errors)


def score_runs(runs: Sequence[Run], forecasts: Sequence[pd.DataFrame]) -> Rescored | None:
    """`forecasts` has each run's table from `with_actuals`. None if no actual has arrived."""
    issued = pd.concat(
        [
            own[own["model"] == run.info["forecast_model"]].assign(run=run.path)
            for run, own in zip(runs, forecasts, strict=True)
        ]
    )
    arrived = [(run, own.dropna(subset="actual")) for run, own in zip(runs, forecasts, strict=True)]
    arrived = [(run, own) for run, own in arrived if not own.empty]
    if not arrived:
        return None
    latest, points = arrived[-1][0], issued.dropna(subset="actual").dropna(axis=1, how="all")
    chosen = points["model"].iloc[0] if points["model"].nunique() == 1 else AS_ISSUED
    metrics, promise = _metrics([run for run, _ in arrived]), promise_of(latest)
    by_model = {chosen: points} | dict(_other_models([own for _, own in arrived], len(points), chosen))
    by_series = {model: _tally(metrics, own, "series") for model, own in by_model.items()}
    totals = {model: tally.over_series().totals() for model, (tally, _) in by_series.items()}
    rank_by = (
        latest.info["rank_by"] if np.isfinite(totals[chosen].get(latest.info["rank_by"], np.nan)) else "rmse"
    )

    expected, shown = (
        promised(promise, "model"),
        [rank_by, *(name for name in metrics if name.startswith("coverage_"))],
    )
    expected.loc[chosen] = expected.loc[latest.info["forecast_model"]]
    rows = [
        {"rank": place, "model": model, **totals[model], **_beside(expected, model, shown)}
        for place, model in enumerate(
            sorted(totals, key=lambda model: badness(rank_by, totals[model][rank_by])), 1
        )
    ]
    of_series = promised(promise, "series")
    correlation = expected.loc[chosen].get("error_correlation", PRIOR_CORRELATION)
    drift = drift_by_series(points, of_series.get("rmse", pd.Series()), correlation)
    series_rows = [
        row | {"drift": drift.get(row["series"])} for row in _rows(*by_series[chosen], of_series, shown)
    ]
    losses = {
        model: pd.Series(tally.shares(rank_by), counts.index) for model, (tally, counts) in by_series.items()
    }
    warnings = []
    if absent := sorted(set(issued["series"].unique()) - set(points["series"].unique())):
        warnings.append(f"{len(absent):,} series have no new actual: {listing(absent)}.")
    if rank_by != latest.info["rank_by"]:
        warnings.append(
            f"Ranked by RMSE: {latest.info['rank_by'].upper()} cannot be worked out for these points."
        )
    return Rescored(
        rank_by,
        [run.path.name for run, _ in arrived],
        len(points),
        len(issued) - len(points),
        chosen,
        rows,
        _rows(*_tally(metrics, points, "lead"), promised(promise, "lead"), shown),
        series_rows,
        drift.index.tolist(),
        list(reasons_to_choose_again(latest, rows, chosen, rank_by, pd.DataFrame(losses), len(drift))),
        warnings,
    )


def _metrics(runs: Sequence[Run]) -> dict[str, Metric]:
    """Those that mean the same in every run. CRPS needs the whole distribution, which a run does not keep."""
    sections = [run.config["forecast"] for run in runs]
    options = {
        key: [value for value in sections[-1][key] if all(value in own[key] for own in sections)]
        for key in ("levels", "quantiles")
    }
    named = {name for run in runs for name in (*run.config["metrics"], run.info["rank_by"])} - {"crps"}
    if any(own["threshold"] != sections[-1]["threshold"] for own in sections):
        named -= {"brier"}
    if not options["levels"]:
        named -= {"msis"}
    if not all("sigma" in run.forecast for run in runs):
        named -= {"qlike"}
    return chosen_metrics(tuple(named), ForecastOptions(threshold=sections[-1]["threshold"], **options))


def _other_models(
    tables: Sequence[pd.DataFrame], count: int, chosen: str
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Those that forecast all of the points that the runs' choices did."""
    for model, own in pd.concat(tables).groupby("model", sort=False):
        if model != chosen and own["forecast"].count() == count:
            yield model, own


def _tally(metrics: Mapping[str, Metric], points: pd.DataFrame, key: str) -> tuple[Tally, pd.Series]:
    """The losses by the values of a column, and how many points each has."""
    groups, values = pd.factorize(points[key], sort=True)
    columns = {name: column.to_numpy() for name, column in points.select_dtypes("number").items()}
    tally = score_points(metrics, columns, columns).grouped(groups, len(values))
    return tally, pd.Series(np.bincount(groups), values.rename(key))


def _rows(tally: Tally, counts: pd.Series, expected: pd.DataFrame, shown: list[str]) -> list[Row]:
    scores = pd.DataFrame({"points": counts} | tally.values())
    promises = expected.reindex(counts.index, columns=shown).add_prefix("backtest_")
    return scores.join(promises).reset_index().to_dict("records")


def _beside(expected: pd.DataFrame, model: str, shown: list[str]) -> Row:
    return expected.reindex([model], columns=shown).add_prefix("backtest_").to_dict("records")[0]


def _nothing_to_score(run: Run, dataset: Dataset) -> TsflowError:
    calendar, times = dataset.panel.calendar, np.sort(run.forecast["time"])
    return TsflowError(
        f"No actuals to score yet: forecasts run from {time_label(times[0])} to {time_label(times[-1])}, "
        f"and the data from {calendar.label(0)} to {calendar.label(dataset.panel.end - 1)}. "
        "Pass newer data in --data, with the same series and with periods that start on the same days."
    )
