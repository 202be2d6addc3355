"""Numbers that stand for no value, such as -999."""

from collections.abc import Callable

import numpy as np

from tsflow.core.arrays import Floats
from tsflow.core.errors import InputError
from tsflow.data.coded import Codes
from tsflow.data.reading_log import ReadingLog

_NINES = np.array([10.0**digits - last for digits in range(2, 13) for last in (1, 0.1, 0.01, 0.001)]).round(3)
_FAR = 10  # times any other value on its side of zero; for -999 and the like, twice is enough
_RECURS = 5  # times, for a number that is neither all nines nor far on both sides of zero


class DoubtfulMarkerError(InputError):
    """A number that may be a value, or stand for none."""

    def __init__(self, marker: float, name: str, where: str) -> None:
        self.marker = marker
        super().__init__(
            f"{marker:g} recurs in column {name!r}, far from all other values.",
            "Add it to dataset.missing if it means no value, or set dataset.missing: [] if it is one.",
            key="dataset.missing",
            where=where,
        )


def blank_markers(
    values: Floats, series: Codes, name: str, is_target: bool, locate: Callable[[int], str], log: ReadingLog
) -> None:
    """Negative nines become NaN. Other extremes may be a price or a standing payment, and stop the run."""
    for marker in np.intersect1d(values[values <= -99], -_NINES).tolist():
        if (others := _others_over(marker, values, series)).size and others.max() < 1 / 2:
            values[values == marker] = np.nan
            template = "Read {value:g} in {column!r} as no value; `missing: []` keeps it."
            log.warn("missing_marker", template, value=marker, column=name)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    doubtful = [low] if low <= -99 and low % 1 == 0 else []
    if is_target and high in _NINES[4:]:  # from 999 on, which in a driver is a usual way to say never
        doubtful.append(high)
    for marker in doubtful:
        if (count := np.count_nonzero(values == marker)) < 3:
            continue
        others = _others_over(marker, values, series)
        is_far = others.size and others.max() < 1 / _FAR
        if is_far and (marker > 0 or count >= _RECURS or others.min() > -1 / _FAR):
            raise DoubtfulMarkerError(marker, name, locate(int(np.argmax(values == marker))))


def _others_over(marker: float, values: Floats, series: Codes) -> Floats:
    """The other values of the series that hold it, or else of all, in its units. None if it is a refund."""
    holds = values == marker
    others = ~holds & ~np.isnan(values)
    own = others & np.isin(series, np.unique(series[holds]))
    ratios = values[own if own.any() else others] / marker
    return ratios[:0] if (ratios == -1).any() else ratios
