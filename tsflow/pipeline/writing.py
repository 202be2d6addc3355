"""Writes the run's tables that have rows for each series: shard by shard, and each file as a task."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.backtest.actuals import Actuals
from tsflow.backtest.events import hidden_values
from tsflow.backtest.folds import Schedule
from tsflow.backtest.life import STATES
from tsflow.backtest.origins import Layout
from tsflow.backtest.predictions import Predictions
from tsflow.core.arrays import Bools, Ints
from tsflow.core.panel import Panel
from tsflow.engine.cache import Writer
from tsflow.engine.executor import Executor
from tsflow.engine.files import PARTIAL
from tsflow.engine.step import Deferred, Output, Step, Tables
from tsflow.pipeline.planner import Planner
from tsflow.pipeline.publishing import Outlook, data_table, forecast_shard, score_shard
from tsflow.rundir.tables import TableFile

# For the empty tables of a run without a backtest.
NO_FOLDS = Schedule(None, np.ones(1, np.int64), np.zeros(1, np.int64), np.ones(1, bool), 1)


class SeriesTables:
    """The last steps' outputs, as the run directory has them: with models' labels and series' names."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.study = planner, planner.study
        self.shards = self.study.scope.shards
        self._names = pa.array(self.study.observed.names)
        self.names = [self._names.take(shard.series) for shard in self.shards]

    def write(
        self, executor: Executor, folder: Path, chosen: str | None, planned: Mapping[str, list[Step]]
    ) -> None:
        """`planned` has the steps of the chosen model's totals, scenarios and drivers."""
        files = self._model_files(chosen) | self._planning_files(planned) | self._impact_files()
        try:
            executor.write([Writer(partial(_write, folder / name), parts) for name, parts in files.items()])
        finally:
            for path in folder.glob(f".*{PARTIAL}"):  # of a worker that was stopped
                path.unlink(missing_ok=True)
        self._write_data(folder)

    def names_by_step(self, steps: Sequence[Step]) -> list[pa.Array]:
        """For a step on each shard, or one on all series."""
        return self.names if len(steps) > 1 else [self._names]

    def scored(self, label: str, shard: int, name: str) -> Output | pa.Table:
        steps = self.planner.scores.get(label)
        return Output(steps[shard], name) if steps else self.no_scores[name]

    def ahead(self, label: str, shard: int, name: str) -> Output | pa.Table:
        steps = self.planner.forecasts.get(label)
        return Output(steps[shard], name) if steps else self._no_forecast[name]

    def _model_files(self, chosen: str | None) -> dict[str, list[Deferred]]:
        """The largest first, since workers take them in this order."""
        labels, shards = list(self.study.candidates.listed), list(enumerate(self.names))
        sources = {"backtest": [self.scored], "fits": [self.scored, self.ahead], "forecast": [self.ahead]}
        sources |= {"fitted": [self.ahead], "scores": [self.scored]}
        files = {
            f"{name}.parquet": [
                Deferred(_labelled, label, names, *(source(label, shard, name) for source in own))
                for shard, names in shards
                for label in labels
            ]
            for name, own in sources.items()
        }
        if chosen:
            files["forecast.csv"] = files["forecast.parquet"][labels.index(chosen) :: len(labels)]
        files["leaderboard_aic.csv"] = [
            Deferred(_aic_table, {label: self.ahead(label, shard, "criteria") for label in labels}, names)
            for shard, names in shards
        ]
        return files

    def _planning_files(self, planned: Mapping[str, list[Step]]) -> dict[str, list[Deferred]]:
        kinds = {"totals.csv": "totals", "scenarios.parquet": "scenarios", "drivers.parquet": "drivers"}
        if self.study.scenarios:
            kinds["scenario_totals.csv"] = "totals"
        return {
            file: [
                Deferred(named, Output(step, file), names)
                for step, names in zip(planned[kind], self.names_by_step(planned[kind]), strict=True)
            ]
            for file, kind in kinds.items()
            if kind in planned
        }

    def _impact_files(self) -> dict[str, list[Deferred]]:
        return {
            file: [Deferred(pa.concat_tables, [Output(step, name)]) for step in self.planner.impacts]
            for file, name in (("impact.csv", "sums"), ("impact.parquet", "periods"))
            if self.planner.impacts
        }

    def _write_data(self, folder: Path) -> None:
        study = self.study
        with TableFile(folder / "data.parquet") as data, TableFile(folder / "series.parquet") as described:
            for series in (shard.series for shard in self.shards):
                panel = study.observed.without_regressors().take(series)
                hidden = hidden_values(panel, study.events) if study.has_mask else None
                data.append(data_table(panel, hidden))
                described.append(_series_table(panel, study.states[series], ~study.is_own[series]))

    @cached_property
    def no_scores(self) -> Tables:
        """The backtest's tables, without rows."""
        actuals, none = Actuals(self._empty_layout(NO_FOLDS)), np.empty(0, np.int64)
        return score_shard(Predictions.empty().to_tables(), actuals, None, self.study.scorer, none)

    @cached_property
    def _no_forecast(self) -> Tables:
        layout, none = self._empty_layout(Schedule.look_ahead(0)), np.empty(0, bool)
        outlook = Outlook(layout, None, self.study.asked.forecast, none, None)
        return forecast_shard(Predictions.empty().to_tables(), outlook, self.study.scorer.has_sigma, none)

    def _empty_layout(self, schedule: Schedule) -> Layout:
        return Layout(self.study.observed.take(np.empty(0, np.int64)), schedule)


def _write(path: Path, parts: Iterator[pa.Table]) -> None:
    with TableFile(path) as file:
        for part in parts:
            file.append(part)


def named(table: pa.Table, names: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index("series"), "series", names.take(table["series"]))


def by_series(*tables: pa.Table) -> pa.Table:
    """The rows of tables that are each in the order of their series, in that order."""
    table = pa.concat_tables(tables)
    is_mixed = sum(one.num_rows > 0 for one in tables) > 1
    return table.take(np.argsort(table["series"].to_numpy(), kind="stable")) if is_mixed else table


def _labelled(model: str, names: pa.Array, *tables: pa.Table) -> pa.Table:
    table = named(by_series(*tables), names)
    return table.add_column(0, "model", pa.repeat(model, table.num_rows))


def _series_table(panel: Panel, states: Ints, aggregates: Bools) -> pa.Table:
    """An aggregate has no value in the id columns that it sums over."""
    own = {"first": panel.calendar.times[panel.starts], "last": panel.calendar.times[panel.ends - 1]}
    ids = {
        f"{name} (id)" if name in ("series", "state", *own) else name: pa.array(
            labels, pa.string(), mask=aggregates & (np.array(labels, object) == "")
        )
        for name, labels in panel.ids.items()
    }
    return pa.table({"series": pa.array(panel.names), **ids, **own, "state": pa.array(STATES).take(states)})


def _aic_table(criteria: Mapping[str, pa.Table], names: pa.Array) -> pa.Table:
    """Ranks by AIC within each series and group."""
    table = pa.concat_tables(
        own.append_column("model", pa.repeat(label, own.num_rows)) for label, own in criteria.items()
    )
    table = table.filter(pc.is_valid(table["aic"]))
    table = table.sort_by([(name, "ascending") for name in ("series", "group", "aic")])
    series, aic, rows = table["series"].to_numpy(), table["aic"].to_numpy(), np.arange(table.num_rows)
    groups = table["group"].combine_chunks().dictionary_encode().indices.to_numpy()
    is_first = (np.diff(series, prepend=-1) != 0) | (np.diff(groups, prepend=-1) != 0)
    best = np.maximum.accumulate(rows * is_first)
    ranked = {"series": names.take(series), "group": table["group"], "rank": rows - best + 1}
    ranked |= {name: table[name] for name in ("model", "spec", "aic", "aicc", "bic")}
    return pa.table(ranked | {"delta": aic - aic[best]})
