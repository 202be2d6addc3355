"""How far the look ahead reaches, and which regressors it lacks values of."""

from collections.abc import Iterator

import numpy as np

from tsflow.backtest.options import MOST_STEPS, ForecastOptions
from tsflow.core.arrays import Bools, Ints
from tsflow.core.calendar import moment_bounds
from tsflow.core.errors import InputError, at_key, listing
from tsflow.core.notices import Notice
from tsflow.core.panel import Panel
from tsflow.pipeline.candidates import Candidates


def asked_horizon(forecast: ForecastOptions, gap: int, panel: Panel) -> int | None:
    """`forecast.horizon`, or the periods after the gap that reach `forecast.until`."""
    if forecast.until is None or not forecast.enabled:
        return forecast.horizon if forecast.enabled else None
    calendar, last = panel.calendar, panel.end - 1
    with at_key("forecast.until"):
        stop = moment_bounds(forecast.until, calendar.unit == "step")[1]
    at_most = int((stop - calendar.times[last].astype(np.int64)) / calendar.step.length * 1.1) + 3
    calendar = calendar.extended(panel.end + min(at_most, MOST_STEPS + gap + 1))
    count = calendar.span(forecast.until)[1] - panel.end
    if count <= 0:
        problem = f"{forecast.until} is not after the data's last time, {panel.calendar.label(last)}."
        raise InputError(problem, "Name a later time, or use forecast.horizon.", key="forecast.until")
    if count <= gap or count - gap > MOST_STEPS:
        place = "inside the gap" if count <= gap else f"over {MOST_STEPS:,} periods ahead"
        problem = f"{forecast.until} lies {place}."
        raise InputError(problem, "Name another time, or use forecast.horizon.", key="forecast.until")
    return count - gap


class FutureRegressors:
    """The future values that the live series have, of the regressors that some model reads."""

    def __init__(self, panel: Panel, missed: Ints, is_live: Bools, candidates: Candidates) -> None:
        """`missed` counts the periods from each series' end to where its horizon starts."""
        readers = candidates.regressor_readers()
        used = [
            i for i, name in enumerate(panel.regressor_names) if any(model.selects(name) for model in readers)
        ]
        self.panel, self.names = panel, [panel.regressor_names[i] for i in used]
        self._series = np.flatnonzero(is_live)
        self._is_given = ~np.isnan(panel.future[self._series][:, :, used])  # (series, steps, regressors)
        self._leads = np.arange(1, panel.future.shape[1] + 1) - missed[self._series, None]

    def reach(self) -> int:
        """The last lead at which any value is given."""
        return int(self._leads.max(initial=0, where=self._is_given.any(axis=2)))

    def check(self, steps: int) -> None:
        """A value that is missing here and there is unknown. A whole future is never made up."""
        counts = self._counts(steps).sum(axis=0)
        if absent := [repr(name) for name, count in zip(self.names, counts, strict=True) if not count]:
            end = self.panel.end
            raise InputError(
                f"forecasting {steps} ahead needs future values of {listing(absent)}, but there are none "
                f"for {self.panel.calendar.extended(end + 1).label(end)} or later.",
                "Add rows with an empty target, or name a file in dataset.future. For values not known "
                "ahead, use past_regressors. Or set forecast.horizon: 0, or forecast: false.",
                key="dataset.regressors",
            )

    def warnings(self, steps: int) -> Iterator[Notice]:
        for name, blanks in zip(self.names, (steps - self._counts(steps)).T, strict=True):
            if blanks.any():
                yield Notice(
                    "unknown_future",
                    "{regressor!r} has no value at {count:,} of the {points:,} points ahead, and counts as "
                    "unknown there. Series: {series}.",
                    regressor=name, count=int(blanks.sum()), points=steps * blanks.size,
                    series=[self.panel.names[i] for i in self._series[blanks > 0]],
                )  # fmt: skip

    def _counts(self, steps: int) -> Ints:
        """(series, regressors): the values given for the next so many steps."""
        return (self._is_given & ((self._leads > 0) & (self._leads <= steps))[..., None]).sum(axis=1)
