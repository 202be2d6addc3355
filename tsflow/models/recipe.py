"""The default ensemble: its members for a calendar, and which of them take part for one training part.

Those that take part count equally, less the highest and the lowest. Learned weights did no better on
collections that they had not seen.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsflow.core.arrays import Bools, Floats, Ints, offsets_of
from tsflow.core.calendar import Calendar
from tsflow.core.frequency import season_length
from tsflow.stats.intermittency import are_intermittent

MEMBERS: dict[str, dict[str, Any]] = {
    "arima": {"type": "arima"},
    "theta": {"type": "theta"},
    "adjusted ets": {"type": "ets", "season": "none", "transforms": ["profile"]},
    "log ets": {"type": "ets", "transforms": ["safe_log"]},
    "log arima": {
        "type": "arima",
        "order": [1, 1, 1],
        "constant": True,
        "transforms": ["safe_log", "profile"],
    },
    "log mstl": {"type": "mstl", "transforms": ["safe_log"]},
    "tbats": {"type": "tbats"},
    "log dshw": {"type": "dshw", "transforms": ["safe_log"]},
    "direct": {"type": "direct"},
    "log direct": {"type": "direct", "transforms": ["safe_log"]},
    "slow level": {"type": "ets", "error": "additive", "trend": "none", "season": "none", "alpha": 0.1},
    "mean": {"type": "mean"},
}

LEAST_POINTS = 10  # with fewer, only the members with few parameters take part


YEARLY_CYCLE = ("arima", "theta", "adjusted ets", "log ets", "log arima", "log dshw")  # or no season at all
WEEKS_OF_A_YEAR = ("arima", "adjusted ets", "log ets", "log mstl", "log dshw", "direct")
FAST_CYCLES = ("arima", "tbats", "log dshw", "direct", "log direct")  # days and weeks, seen many times
SHORT = ("arima", "theta", "adjusted ets")
SPARSE = ("arima", "adjusted ets", "log dshw", "slow level", "mean")


def _usual(calendar: Calendar) -> tuple[str, ...]:
    if not calendar.periods:
        return YEARLY_CYCLE
    shortest = calendar.periods[0]
    if calendar.unit in ("second", "minute", "hour") or (5 <= shortest <= 7 and calendar.unit != "month"):
        return FAST_CYCLES
    if shortest < 14:
        return YEARLY_CYCLE
    return FAST_CYCLES if calendar.unit == "step" and round(shortest) != 52 else WEEKS_OF_A_YEAR


def default_members(calendar: Calendar, has_regressors: bool, has_zeros: bool = True) -> dict[str, Any]:
    """Labels and options, as under `models`. Without zeros, the members for sparse series stay out."""
    labels = dict.fromkeys((*_usual(calendar), *SHORT, *(SPARSE if has_zeros else ())))
    return {label: _options(label, bool(calendar.periods), has_regressors) for label in labels}


def _options(label: str, has_season: bool, has_regressors: bool) -> dict[str, Any]:
    options = dict(MEMBERS[label])
    if label == "adjusted ets" and not has_season:
        options = {"type": "ets"}  # the same forecasts, from fits that a listed ets shares
    if has_regressors and label != "arima":
        before = options.get("transforms", [])
        logs = before.count("safe_log")
        options["transforms"] = [*before[:logs], "regress", *before[logs:]]
    return options


def taking_part(
    labels: Sequence[str], values: Floats, starts: Ints, stops: Ints, calendar: Calendar
) -> Bools:
    """(members, training parts), where a part is `values[start:stop]`. A member left out may even fail."""
    seen = offsets_of(~np.isnan(values))
    observed = seen[stops] - seen[starts]
    intermittent = are_intermittent(values, starts, stops, season_length(calendar.periods))
    usual, short, sparse = (np.isin(labels, names)[:, None] for names in (_usual(calendar), SHORT, SPARSE))
    return np.where(intermittent, sparse, np.where(observed < LEAST_POINTS, short, usual))
