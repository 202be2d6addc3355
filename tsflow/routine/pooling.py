"""Pools the scores of runs' forecasts by model, lead and series, each beside what the backtest promised."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsflow.backtest.options import ForecastOptions
from tsflow.core.errors import listing
from tsflow.core.notices import MOST_STORED
from tsflow.routine.advice import reasons_to_choose_again
from tsflow.routine.drift import PRIOR_CORRELATION, drift_by_series
from tsflow.routine.promise import promise_of, promised
from tsflow.rundir.run import Row, Run, html_block, html_table
from tsflow.scoring.metrics import Metric, Tally, badness, chosen_metrics
from tsflow.scoring.points import score_points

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
        kept = {key: getattr(self, key) for key in ("rank_by", "points", "pending", "choose_again")}
        return kept | {"scores": own, "drifted": self.drifted[:MOST_STORED]}

    def sentences(self) -> Iterator[str]:
        own, metric = self.brief()["scores"], self.rank_by
        promise = own[f"backtest_{metric}"]
        yield (
            f"On what has arrived ({self.points:,} of {self.points + self.pending:,} points), "
            f"the last forecast has {metric.upper()} {own[metric]:.4g}"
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


def pool_scores(forecasts: Mapping[Run, pd.DataFrame]) -> Rescored | None:
    """From each run's forecast beside its actuals, oldest first. None if no actual has arrived."""
    runs = [run for run, table in forecasts.items() if table["actual"].notna().any()]
    if not runs:
        return None
    table = pd.concat(
        own.assign(run=number, is_chosen=own["model"] == run.info["forecast_model"])
        for number, (run, own) in enumerate(forecasts.items())
    )
    issued, latest, metrics = table[table["is_chosen"]], runs[-1], _metrics(runs)
    by_model = _by_model(table.dropna(subset="actual"))
    chosen, points = next(iter(by_model.items()))
    by_series = {model: _tally(metrics, own, "series") for model, own in by_model.items()}
    scores = pd.DataFrame({model: tally.over_series().totals() for model, (tally, _) in by_series.items()}).T
    asked = latest.info["rank_by"]
    rank_by = asked if asked in scores and scores[asked].notna().all() else "rmse"

    promise = promise_of(latest)
    of_models, of_series = promised(promise, "model"), promised(promise, "series")
    of_models.loc[chosen] = of_models.loc[latest.info["forecast_model"]]
    shown = [rank_by, *(name for name in metrics if name.startswith("coverage_"))]
    rows = _beside(scores.rename_axis("model"), of_models, shown)
    rows.sort(key=lambda row: badness(rank_by, row[rank_by]))
    correlation = of_models.loc[chosen].get("error_correlation", PRIOR_CORRELATION)
    drift = drift_by_series(points, of_series.get("rmse", pd.Series()), correlation)
    losses = pd.DataFrame({model: tally.shares(rank_by) for model, (tally, _) in by_series.items()})

    warnings = []
    if absent := sorted(set(issued["series"].unique()) - set(points["series"].unique())):
        warnings.append(f"{len(absent):,} series have no new actual: {listing(absent)}.")
    if rank_by != asked:
        warnings.append(f"Ranked by RMSE: {asked.upper()} cannot be worked out for these points.")
    return Rescored(
        rank_by=rank_by,
        runs=[run.path.name for run in runs],
        points=len(points),
        pending=len(issued) - len(points),
        chosen=chosen,
        rows=[{"rank": place, **row} for place, row in enumerate(rows, 1)],
        by_lead=_beside(_scores(*_tally(metrics, points, "lead")), promised(promise, "lead"), shown),
        by_series=[
            row | {"drift": drift.get(row["series"])}
            for row in _beside(_scores(*by_series[chosen]), of_series, shown)
        ],
        drifted=drift.index.tolist(),
        choose_again=list(reasons_to_choose_again(latest, rows, chosen, rank_by, losses, len(drift))),
        warnings=warnings,
    )


def _by_model(arrived: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The points of the runs' choices first, then those of each other model that forecast them all."""
    points = arrived[arrived["is_chosen"]]
    chosen = points["model"].iloc[0] if points["model"].nunique() == 1 else AS_ISSUED
    whole = {
        model: own
        for model, own in arrived.groupby("model", sort=False)
        if own["forecast"].count() == len(points)
    }
    return {chosen: points} | whole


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


def _tally(metrics: Mapping[str, Metric], points: pd.DataFrame, key: str) -> tuple[Tally, pd.Series]:
    """The losses by the values of a column, and how many points each has."""
    groups, values = pd.factorize(points[key], sort=True)
    columns = {name: column.to_numpy() for name, column in points.select_dtypes("number").items()}
    tally = score_points(metrics, columns, columns).grouped(groups, len(values))
    return tally, pd.Series(np.bincount(groups), values.rename(key))


def _scores(tally: Tally, counts: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"points": counts} | tally.values())


def _beside(scores: pd.DataFrame, promise: pd.DataFrame, shown: list[str]) -> list[Row]:
    """The rows of `scores`, each with the backtest's values of the metrics in `shown`."""
    promise = promise.reindex(scores.index, columns=shown).add_prefix("backtest_")
    return scores.join(promise).reset_index().to_dict("records")
