"""Gathers what fits may see: the series with their masks, calendar regressors and seeds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsflow.backtest.cases import TrainingData
from tsflow.backtest.events import Event, event_columns, masked
from tsflow.backtest.shards import name_hashes
from tsflow.config.experiment import Experiment
from tsflow.core.arrays import Floats
from tsflow.core.errors import InputError, listing
from tsflow.core.panel import Panel
from tsflow.data.holidays import Holidays, holiday_codes, place_holidays
from tsflow.engine.step import digest
from tsflow.stats.peers import closed_values, log_averages

DETAILED_SERIES = 1000  # get fitted values and standard errors, which cost as much as a fit and fill the disk
LARGEST_VALUE = 1e100  # products of larger ones overflow


def gather_training_data(experiment: Experiment, observed: Panel, events: Sequence[Event]) -> TrainingData:
    panel = replace(masked(observed, events), mask=None)
    if observed.mask is not None and (hidden := panel.observed_counts == 0).any():
        kept = np.repeat(hidden, panel.lengths) & observed.mask  # all that it has: trained on, never scored
        panel = replace(panel, values=np.where(kept, observed.values, panel.values), mask=kept)
    if (hidden := panel.observed_counts == 0).any():
        raise InputError(
            f"the masks hide all of series {listing([panel.names[one] for one in np.flatnonzero(hidden)])}.",
            "Shorten the event, or leave the series out with dataset.where.",
            key="events",
        )
    if (largest := max(np.nanmax(observed.values), -np.nanmin(observed.values))) > LARGEST_VALUE:
        series = observed.series_of(int(np.nanargmax(abs(observed.values))))
        raise InputError(
            f"series {panel.names[series]!r} reaches {largest:g}, and the limit is {LARGEST_VALUE:g}.",
            "Use a larger unit or, if that value marks a gap, name it in dataset.missing.",
            key="dataset.target",
        )
    hashes = name_hashes(panel.names)
    seeds = hashes.view(np.int64) ^ int(digest(experiment.seed)[:8], 16)
    # The least hashes are a sample that hardly changes when series come and go.
    is_sampled = hashes <= np.sort(hashes)[:DETAILED_SERIES][-1]
    columns, holidays = _calendar_columns(experiment, events, panel)
    return TrainingData(
        panel, columns, seeds, is_sampled | (experiment.details == "all"), holidays, closed_values(panel)
    )


def _calendar_columns(
    experiment: Experiment, events: Sequence[Event], panel: Panel
) -> tuple[dict[str, Floats], Holidays | None]:
    taken, columns, holidays = {*panel.regressor_names, *panel.past_names}, {}, None
    if asked := experiment.holidays:
        codes = holiday_codes(asked, panel, experiment.hierarchy is not None)
        flags, holidays = place_holidays(codes, panel.calendar)
        holidays = holidays._replace(averages=log_averages(panel, holidays.places))
        suffix = asked if isinstance(asked, str) else "public"
        columns = {f"{name}_{suffix}" if name in taken else name: flag for name, flag in flags.items()}
    for name, column in event_columns(events, panel.calendar).items():
        if name in taken or name in columns:
            raise InputError("a regressor has this name already.", "Rename the event.", key=f"events.{name}")
        columns[name] = column
    return columns, holidays
