"""Scores past runs' forecasts against the actuals that have arrived since."""

from collections.abc import Sequence

import numpy as np

from tsflow.core.calendar import time_label
from tsflow.core.errors import InputError, TsflowError, listing
from tsflow.core.panel import Panel
from tsflow.routine.arrivals import Arrivals
from tsflow.routine.matching import History
from tsflow.routine.pooling import Rescored, pool_scores
from tsflow.routine.reading import (
    NewData,
    choice_of,
    read_again,
    require_forecast,
    require_same_frequency,
    target_only,
)
from tsflow.rundir.run import Run


def rescore(given: Sequence[Run], data: NewData) -> Rescored:
    runs, warnings = _scorable(given)
    newest = {choice_of(run)["created"]: run for run in runs}  # an update's data is its original's, but newer
    found: dict[str, Arrivals] = {}
    forecasts = {}
    for run in runs:
        reader = newest[choice_of(run)["created"]]
        experiment = target_only(reader, data)
        key = repr([experiment, reader.config["dataset"]["derive"] and reader.path])
        if key not in found:
            dataset = read_again(experiment, data)
            require_same_frequency(dataset, run)
            found[key] = Arrivals(dataset, experiment, run)
        forecasts[run] = found[key].beside_forecast(run, History.of(run))
    if (scored := pool_scores(forecasts)) is None:
        raise _nothing_to_score(runs[-1], found[key].panel)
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


def _nothing_to_score(run: Run, panel: Panel) -> TsflowError:
    calendar, times = panel.calendar, np.sort(run.forecast["time"])
    return TsflowError(
        f"No actuals to score yet: forecasts run from {time_label(times[0])} to {time_label(times[-1])}, "
        f"and the data from {calendar.label(0)} to {calendar.label(panel.end - 1)}. "
        "Pass newer data in --data, with the same series and with periods that start on the same days."
    )
