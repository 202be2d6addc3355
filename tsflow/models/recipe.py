"""The default ensemble: its members for a calendar, and their weights for one training part."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.calendar import Calendar


def default_members(calendar: Calendar, has_regressors: bool) -> dict[str, Any]:
    """Labels and options, as under `models`. They may depend on nothing that a cutoff hides."""
    return {"ets": None, "arima": None, "theta": None}


def default_weights(labels: Sequence[str], y: Floats, calendar: Calendar) -> Floats:
    """One weight a member, from a training part. A member with weight 0 plays no part, even by failing."""
    return np.ones(len(labels))
