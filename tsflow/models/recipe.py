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
from tsflow.models.linear.lear import LEAST_PERIOD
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
        "clean": True,
    },
    "log mstl": {"type": "mstl", "transforms": ["safe_log"]},
    "tbats": {"type": "tbats"},
    "log dshw": {"type": "dshw", "transforms": ["safe_log"]},
    "direct": {"type": "direct"},
    "log direct": {"type": "direct", "transforms": ["safe_log"]},
    "slow level": {
        "type": "ets",
        "error": "additive",
        "trend": "none",
        "season": "none",
        "alpha": 0.1,
        "clean": True,
    },
    "mean": {"type": "mean", "clean": True},
}
LEARNERS = ("network", "lear")

YEARLY_CYCLE = ("arima", "theta", "adjusted ets", "log ets", "log arima", "log dshw")  # or no season at all
WEEKS_OF_A_YEAR = ("arima", "adjusted ets", "log ets", "log mstl", "log dshw", "direct")
DAYS_OF_A_WEEK = ("arima", "log dshw", "direct")
TIMES_OF_DAY = ("arima", "tbats", "direct", "log direct")
SHORT = ("arima", "theta", "adjusted ets")
SPARSE = ("arima", "adjusted ets", "log dshw", "slow level", "mean")

LEAST_POINTS = 10  # with fewer, only the members with few parameters take part
LEAST_PANEL_POINTS = 400  # with fewer, the network only learns their noise
MANY_SERIES = 100  # the network is then so good that more statistical members gain under 1%


def members_for(panel: Panel, has_regressors: bool) -> dict[str, Any]:
    """Labels and options, as under `models`: every member that some training part of the panel may use.

    `has_regressors` counts holidays and events too.
    """
    calendar, has_zeros = panel.calendar, bool((panel.values == 0).any())
    usual = _usual(calendar)
    # Every fold trains on the first five dates, so no series that starts later changes its members.
    is_large = np.count_nonzero(panel.starts < panel.starts.min() + 5) >= MANY_SERIES
    if usual == TIMES_OF_DAY:
        labels = ["log dshw", "lear"] if panel.regressor_names else [*usual]
    elif usual == DAYS_OF_A_WEEK:
        labels = ["log dshw"] if is_large else [*usual]
    elif usual == WEEKS_OF_A_YEAR and is_large and has_regressors:
        labels = ["arima", "log dshw"]
    else:
        labels = [*usual, *SHORT, *(SPARSE if has_zeros else ())]
    may_pay = suits_network(panel) or has_zeros or _joins_late(panel).any()
    if may_pay and panel.values.size >= LEAST_PANEL_POINTS:
        labels.append("network")
    return {label: _options(label, calendar, has_regressors) for label in labels}


def taking_part(labels: Sequence[str], panel: Panel, series: Ints, starts: Ints, ends: Ints) -> Bools:
    """(members, training parts), where a part is `panel[series][start:end]`."""
    first, season = panel.offsets[series], season_length(panel.calendar.periods)
    seen = offsets_of(~np.isnan(panel.values))
    is_short = seen[first + ends] - seen[first + starts] < LEAST_POINTS
    is_sparse = are_intermittent(panel.values, first + starts, first + ends, season)
    usual, short, sparse = (
        # Where a set of members was cut down or left out, the statistical members that are there serve.
        np.isin(labels, names if set(names) <= set(labels) else [*MEMBERS])[:, None]
        for names in (_usual(panel.calendar), SHORT, SPARSE)
    )
    takes_part = np.where(is_sparse, sparse, np.where(is_short, short, usual))
    takes_part[np.isin(labels, LEARNERS)] = True
    if "network" in labels:
        dates, which = np.unique(panel.starts[series] + ends, return_inverse=True)
        points = np.clip(dates[:, None] - panel.starts, 0, panel.lengths).sum(axis=1)[which]
        pays = is_sparse | suits_network(panel) | (_joins_late(panel)[series] & (ends < 2 * season))
        takes_part[labels.index("network")] = pays & (points >= LEAST_PANEL_POINTS)
    return takes_part


def _usual(calendar: Calendar) -> tuple[str, ...]:
    if not calendar.periods:
        return YEARLY_CYCLE
    shortest = calendar.periods[0]
    if calendar.step.within_day:
        return TIMES_OF_DAY if shortest >= LEAST_PERIOD else DAYS_OF_A_WEEK
    if 5 <= shortest <= 7 and calendar.unit != "month":
        return DAYS_OF_A_WEEK
    if shortest < 14 or calendar.unit == "half month":
        return YEARLY_CYCLE
    return TIMES_OF_DAY if calendar.unit == "step" and round(shortest) != 52 else WEEKS_OF_A_YEAR


def suits_network(panel: Panel) -> bool:
    """Monthly and slower series gain from it only through what describes and drives them."""
    has_drivers = bool(panel.regressor_names or panel.past_names or panel.static)
    return has_drivers or _usual(panel.calendar) != YEARLY_CYCLE


def _joins_late(panel: Panel) -> Bools:
    """The series that start after others, where several id columns tell which of those are like them."""
    return (panel.starts > panel.starts.min()) & (len(panel.ids) > 1)


def _options(label: str, calendar: Calendar, has_regressors: bool) -> dict[str, Any]:
    if label in LEARNERS:
        return {"type": label}
    options = dict(MEMBERS[label])
    if label == "adjusted ets" and not calendar.periods:
        options = {"type": "ets"}  # the same forecasts, from fits that a listed ets shares
    # Days always have the day of the month. Plain arima goes without it, and shares a listed one's fits.
    if has_regressors or (calendar.unit in ("day", "business day") and label != "arima"):
        options["transforms"] = ["regress", *options.get("transforms", [])]
    return options
