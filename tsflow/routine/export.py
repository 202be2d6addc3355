"""A run's forecast as one file to pass on: a workbook, or a CSV file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tsflow.combine.hierarchy import TOTAL, add_aggregates
from tsflow.core.calendar import time_label
from tsflow.core.errors import InputError
from tsflow.routine.reading import config_for, read_again, require_forecast, target_only
from tsflow.routine.workbook import MOST_COLUMNS, MOST_ROWS, Sheet, write_workbook
from tsflow.rundir.changes import chosen_forecast, with_points
from tsflow.rundir.run import Run, data_files
from tsflow.rundir.tables import write_table

PLANS = {"Totals": "totals.csv", "Scenarios": "scenarios.parquet", "Scenario totals": "scenario_totals.csv"}


def export_run(run: Run, path: Path, wide: bool, force: bool) -> None:
    require_forecast(run)
    _check_target(run, path, force)
    ids, forecast = _ids(run), chosen_forecast(run).drop(columns="model")
    unit, is_csv = run.info["unit"], path.suffix.lower() == ".csv"
    tables = {"Forecast": forecast}
    tables |= {
        name: run.table(file).to_pandas() for name, file in PLANS.items() if not is_csv and run.has(file)
    }
    sheets = [
        _by_period(name, table, ids, unit) if wide and "time" in table else _by_point(name, table, ids)
        for name, table in tables.items()
    ]
    for sheet in () if is_csv else sheets:
        _check_size(sheet, wide)
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_csv:
        clock = unit in ("hour", "minute", "second")
        header = [name if isinstance(name, str) else time_label(name, clock) for name in sheets[0].header]
        write_table(path, pa.table(list(map(pa.Array.from_pandas, sheets[0].columns)), header))
        return
    if run.info["folds"]:
        board = run.leaderboard.drop(columns="seconds").dropna(axis=1, how="all")
        sheets.append(Sheet("Leaderboard", list(board), [board[name] for name in board], labels=2))
    topics, notes = zip(*_notes(run, list(tables), wide), strict=True)
    write_workbook(
        path, [*sheets, Sheet("Notes", ["topic", "note"], [pd.Series(topics), pd.Series(notes)], 0)]
    )


def _check_target(run: Run, path: Path, force: bool) -> None:
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(
            f"{path} is neither .xlsx nor .csv.", "End its name with one of them.", key="--output"
        )
    if not path.exists():
        return
    inputs = [section[key] for section, key in data_files(config_for(run, None))]
    is_data = any(path.resolve().match(name) or path.resolve() == Path(name).resolve() for name in inputs)
    if is_data or path.is_dir() or path.resolve().with_name("run.json").exists():
        kind = "the run's data" if is_data else "a directory" if path.is_dir() else "part of a run"
        raise InputError(f"{path} is {kind}.", "Name another file.", key="--output")
    if not force:
        raise InputError(f"{path} exists already.", "Name another file, or add --force.", key="--output")


def _check_size(sheet: Sheet, wide: bool) -> None:
    for count, most, what in (
        (len(sheet.columns[0]), MOST_ROWS, "rows"),
        (len(sheet.header), MOST_COLUMNS, "columns"),
    ):
        if count > most:
            raise InputError(
                f"the sheet {sheet.name} would have {count:,} {what}, and a workbook takes {most:,}.",
                "Write a .csv file." if wide else "Add --wide for a row a series, or write a .csv file.",
            )


def _ids(run: Run) -> pd.DataFrame:
    """The id columns, by series. An aggregate reads `Total` in those that it sums over."""
    if run.has("series.parquet"):
        ids = run.series.set_index("series").drop(columns=["first", "last", "state"])
        ids = ids.fillna(TOTAL).rename(
            columns={f"{name} (id)": name for name in run.config["dataset"]["id"] or ()}
        )
    else:
        ids = _ids_of_format_1(run)
    return ids if ids.columns.size or len(ids) == 1 else ids.assign(series=ids.index)


def _ids_of_format_1(run: Run) -> pd.DataFrame:
    """Such a run kept only the joined names. Where those are ambiguous, its data is read again."""
    names = pd.Index(run.table("data.parquet", columns=["series"])["series"].unique().to_pylist())
    columns = [str(name) for name in run.config["dataset"]["id"] or ()]
    if len(columns) < 2:
        return pd.DataFrame(dict.fromkeys(columns, names), index=names)
    parts = [name.split("/") for name in names]
    if not run.config["hierarchy"] and all(len(own) == len(columns) for own in parts):
        return pd.DataFrame(parts, names, columns)
    with suppress(InputError):
        panel = read_again(experiment := target_only(run, None), None).panel
        whole = add_aggregates(panel, experiment.hierarchy)[0] if experiment.hierarchy else panel
        if names.isin(whole.names).all():
            ids = pd.DataFrame(whole.ids, whole.names)
            return ids.where((ids != "") | ids.index.isin(panel.names)[:, None], TOTAL)
    return pd.DataFrame({"/".join(columns): names}, names)


def _by_point(name: str, table: pd.DataFrame, ids: pd.DataFrame) -> Sheet:
    """The table with its `series` column replaced by the id columns."""
    at = table.columns.get_loc("series")
    labels = ids.loc[table["series"]]
    columns = [
        *(table[name] for name in table.columns[:at]),
        *(labels[name] for name in labels),
        *(table[name] for name in table.columns[at + 1 :]),
    ]
    header, labelled = [column.name for column in columns], at + ids.columns.size
    amounts = [
        at for at in range(labelled, len(header)) if columns[at].dtype == float and header[at] != "p_above"
    ]
    return Sheet(name, header, columns, labelled + 1, amounts)


def _by_period(name: str, table: pd.DataFrame, ids: pd.DataFrame, unit: str) -> Sheet:
    """The point forecasts, with a row for each series and a column for each period."""
    keys = [key for key in ("scenario", "series") if key in table]
    grid = with_points(table, unit).pivot(index=keys, columns=["time", "point"], values="forecast")
    rows = table[keys].drop_duplicates()
    grid = grid.sort_index(axis=1).reindex(rows.set_index(keys).index)
    labels = _by_point(name, rows, ids if ids.columns.size else ids.assign(series=ids.index))
    header, count = [*labels.header, *grid.columns.get_level_values("time").to_numpy()], len(labels.header)
    return Sheet(
        name, header, [*labels.columns, *(grid[key] for key in grid)], count, range(count, len(header))
    )


def _notes(run: Run, sheets: list[str], wide: bool) -> Iterator[tuple[str, str]]:
    info = run.info
    yield "Run", f"{info['name']}, made by tsflow {info['versions']['tsflow']} on {info['created'][:10]}."
    yield "Forecast", f"Of {info['target']} by {info['frequency']}, from data up to {info['last']}."
    yield "Model", info["forecast_model"]
    yield "Why", info["verdict"]
    options = run.config["forecast"]
    for level in options["levels"] if "Totals" in sheets or not wide else ():
        yield (
            f"lo_{level:g}, hi_{level:g}",
            f"The range that should hold the actual value {level:g} times in 100.",
        )
    for share in options["quantiles"] if "Totals" in sheets or not wide else ():
        yield f"q_{share:g}", f"The actual value should be no higher than this {100 * share:g} times in 100."
    if "Totals" in sheets:
        yield (
            "Totals",
            "`forecast` includes `actual`, the part already seen. A total's range is not the sum of ranges.",
        )
    if "Scenarios" in sheets:
        yield "Scenarios", "The same model with other future regressors: what it learned, not proof of cause."
    if run.config["hierarchy"]:
        yield TOTAL, "These rows are sums of others, so leave them out when you add up a column."
    yield from (("Data", line) for line in info["reading"])
    yield from (("Warning", warning) for warning in run.warnings)
