"""The steps that turn the chosen model's look ahead into totals, scenarios and drivers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsflow.backtest.marginals import Marginals
from tsflow.backtest.what_ifs import WITHOUT, points_of, scenario_table
from tsflow.combine.hierarchy import Hierarchy
from tsflow.combine.sums import Persistence
from tsflow.combine.totals import totals_table
from tsflow.combine.what_ifs import shared_out
from tsflow.core.panel import Panel
from tsflow.engine.step import Tables
from tsflow.pipeline.publishing import Outlook

BASELINE = "baseline"
NOTED = "noted"  # the table of the rows that a warning names; each other table is named for its file


def totals_shard(
    tables: Tables,
    outlook: Outlook,
    observed: Panel,
    hierarchy: Hierarchy | None,
    persistence: Persistence,
    scenarios: Sequence[str],
) -> Tables:
    def totals(name: str) -> pa.Table:
        distributions = outlook.distributions(Marginals.from_table(tables.get(name, tables["forecasts"])))
        return totals_table(distributions, outlook.layout, observed, hierarchy, outlook.options, persistence)

    plain = totals("forecasts")
    output = {"totals.csv": plain.drop_columns("has_gaps"), NOTED: plain.filter(plain["has_gaps"])}
    if others := [totals(scenario_table(index)).drop_columns("has_gaps") for index in range(len(scenarios))]:
        output["scenario_totals.csv"] = _stacked(scenarios, others, plain)
    return output


def scenarios_shard(tables: Tables, outlook: Outlook, scenarios: Sequence[str]) -> Tables:
    plain, *others = (
        outlook.table(Marginals.from_table(tables.get(name, tables["forecasts"])), has_sigma=False)
        for name in ("forecasts", *map(scenario_table, range(len(scenarios))))
    )
    table = _stacked(scenarios, others, plain)
    return {"scenarios.parquet": table, NOTED: table.filter(pc.is_nan(table["forecast"]))}


def _stacked(scenarios: Sequence[str], tables: Sequence[pa.Table], plain: pa.Table) -> pa.Table:
    return pa.concat_tables(
        table.add_column(0, "scenario", pa.repeat(name, table.num_rows)).append_column(
            "change", pa.array(table["forecast"].to_numpy() - plain["forecast"].to_numpy())
        )
        for name, table in zip(scenarios, tables, strict=True)
    )


def drivers_shard(tables: Tables, outlook: Outlook, drivers: Sequence[str], regressors: int) -> Tables:
    """The first `regressors` drivers have a row at every time; the others only where they act."""
    layout, distributions = outlook.layout, outlook.distributions(Marginals.from_table(tables["forecasts"]))
    effects = distributions.point[:, None]
    if WITHOUT in tables:
        without = np.clip(points_of(tables[WITHOUT]), distributions.least[:, None], distributions.greatest)
        effects = np.column_stack(shared_out(distributions.point, without))
    rows, columns = np.nonzero((effects != 0) | (np.arange(effects.shape[1]) <= regressors))
    table = {
        "series": layout.row_series[rows],
        "time": layout.row_time[rows],
        "driver": pa.array([BASELINE, *drivers]).take(columns),
        "effect": effects[rows, columns],
    }
    return {"drivers.parquet": pa.table(table)}
