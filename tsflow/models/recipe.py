"""The default ensemble: its members for a panel, and which of them take part for one training part.

The statistical members count equally, less the highest and the lowest: weights learned among them did no
better on collections that they had not seen. The learners each get a weight from earlier errors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsflow.core.arrays import Bools, Ints, offsets_of
from tsflow.core.calendar import Calendar
from tsflow.core.frequency import season_length
from tsflow.core.panel import Panel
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
    "network": {"type": "network"},
    "lear": {"type": "lear"},
}
LEARNERS = ("network", "lear")

LEAST_POINTS = 10  # with fewer, only the members with few parameters take part
LEAST_PANEL_POINTS = 400  # for the network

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


def _has_drivers(panel: Panel) -> bool:
    return bool(panel.regressor_names or panel.past_names or panel.static)


def members_for(panel: Panel, has_regressors: bool) -> dict[str, Any]:
    """Labels and options, as under `models`: every member that some training part of the panel may use.

    `has_regressors` counts holidays and events too.
    """
    calendar, has_zeros = panel.calendar, bool((panel.values == 0).any())
    labels = [*_usual(calendar), *SHORT, *(SPARSE if has_zeros else ())]
    is_yearly = _usual(calendar) == YEARLY_CYCLE
    if panel.values.size >= LEAST_PANEL_POINTS and (not is_yearly or _has_drivers(panel) or has_zeros):
        labels.append("network")
    if panel.regressor_names and calendar.step.within_day and season_length(calendar.periods) >= 8:
        labels.append("lear")
    has_regressors |= calendar.unit in ("day", "business day")  # for the day of the month
    return {label: _options(label, bool(calendar.periods), has_regressors) for label in labels}


def _options(label: str, has_season: bool, has_regressors: bool) -> dict[str, Any]:
    options = dict(MEMBERS[label])
    if label == "adjusted ets" and not has_season:
        options = {"type": "ets"}  # the same forecasts, from fits that a listed ets shares
    if label in ("log arima", "slow level", "mean"):
        options["clean"] = True
    if has_regressors and label not in LEARNERS:
        options["transforms"] = ["regress", *options.get("transforms", [])]
    return options


def taking_part(labels: Sequence[str], panel: Panel, series: Ints, starts: Ints, ends: Ints) -> Bools:
    """(members, training parts), where a part is `panel[series][start:end]`."""
    first, calendar = panel.offsets[series], panel.calendar
    seen = offsets_of(~np.isnan(panel.values))
    observed = seen[first + ends] - seen[first + starts]
    intermittent = are_intermittent(
        panel.values, first + starts, first + ends, season_length(calendar.periods)
    )
    usual, short, sparse = (np.isin(labels, names)[:, None] for names in (_usual(calendar), SHORT, SPARSE))
    takes_part = np.where(intermittent, sparse, np.where(observed < LEAST_POINTS, short, usual))
    takes_part[np.isin(labels, LEARNERS)] = True
    if "network" in labels:
        dates, which = np.unique(panel.starts[series] + ends, return_inverse=True)
        points = np.clip(dates[:, None] - panel.starts, 0, panel.lengths).sum(axis=1)[which]
        pays = intermittent | (_usual(calendar) != YEARLY_CYCLE or _has_drivers(panel))
        takes_part[labels.index("network")] = pays & (points >= LEAST_PANEL_POINTS)
    return takes_part
