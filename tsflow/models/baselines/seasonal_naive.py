from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.core.frequency import season_length
from tsflow.models.base import Model
from tsflow.models.baselines.walk import FittedWalk, fit_walk


class SeasonalNaive(Model):
    """Repeats the last cycle of the shortest period; naive until there is a full one."""

    name = "seasonal_naive"
    fit_seconds = 1e-5

    def fit(self, y: Floats, context: Context) -> FittedWalk:
        lag = season_length(context.periods)
        return fit_walk(y, lag if lag <= y.size else 1)
