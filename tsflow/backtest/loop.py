"""The one backtest loop. It takes origins in rounds: the origins that a model is given at once."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tsflow.backtest.cases import Cutter, TrainingData
from tsflow.backtest.folds import FINAL, INNER
from tsflow.backtest.marginals import KNOTS
from tsflow.backtest.origins import Origin, Origins
from tsflow.backtest.predictions import NO_VALUES, Record, StoredForecast
from tsflow.backtest.rounds import estimates_due, keeps_estimates
from tsflow.core.arrays import Ints
from tsflow.core.errors import FitError, attempt, causes
from tsflow.core.forecast import Forecast, Normal, Sampled
from tsflow.models.assemble import Assembled, FittedAssembly
from tsflow.models.base import Case, Fitted, Summary
from tsflow.models.baselines.seasonal_naive import SeasonalNaive

THINNING = 4  # a model that cannot refilter takes one in so many inner origins
TRANSIENT = (MemoryError, OSError, ImportError)  # faults of the machine, and not of the series
RECENT_FITTED = 200  # one-step predictions kept at each origin, where reconciliation needs errors
UNSHOWN = Summary("", {})


class FitSettings(NamedTuple):
    """What all the fits of a step have in common."""

    salt: int  # of the seeds, from the model's options
    window: int | None
    with_sums: bool
    keeps_errors: bool  # for reconciliation
    is_shown: bool  # false for a member whose fits no table lists


class Backtest:
    """Fits one model at a run of origins."""

    def __init__(
        self, assembled: Assembled, training: TrainingData, origins: Origins, settings: FitSettings
    ) -> None:
        self.assembled, self.training, self.settings = assembled, training, settings
        self.origins, self.cutter = origins.each(), Cutter(training, settings.salt)
        self.latest: dict[int, tuple[Fitted, int]] = {}  # by series: its last fit, and where that fit starts
        self._spare_origins: Counter[int] = Counter()  # by series, since its last estimate
        self._origin_arrays = origins
        self._keeping: Assembled | None = None  # forecasts any series with the last estimate across series

    def rounds(self, bounds: Sequence[int]) -> Iterator[list[Record]]:
        """The records of each round of origins, from `bounds[i]` up to `bounds[i + 1]`."""
        is_due = None
        if keeps_estimates(self.assembled.model):
            origins = self._origin_arrays.take(np.arange(bounds[0], bounds[-1]))
            starts = np.array(bounds[:-1]) - bounds[0]
            is_due = estimates_due(self.training.panel, origins, starts, self.settings.window)
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for index, (first, stop) in enumerate(pairwise(bounds)):
                own = self.origins[first:stop]
                yield self._round(own) if is_due is None else self._estimate(own, is_due[index])

    def stand_ins(self, first: int, stop: int, failure: str) -> list[Record]:
        return [
            self._stand_in(origin, failure)._replace(is_transient=True) for origin in self.origins[first:stop]
        ]

    def _round(self, origins: list[Origin]) -> list[Record]:
        if not self.assembled.model.batched and origins[0].series not in self.latest:
            self.latest.clear()  # series come one after another, and fits can be large
        later = [origin for origin in origins if not origin.estimates and origin.series in self.latest]
        if not later:
            return self._estimate(origins)
        records = {origin: self._stand_in(origin, "skipped") for origin in later if self._skips(origin)}
        if later := [origin for origin in later if origin not in records]:
            records.update(zip(later, self._refilter(later), strict=True))
        if fresh := [origin for origin in origins if origin not in records]:
            records.update(zip(fresh, self._estimate(fresh), strict=True))
        return [records[origin] for origin in origins]

    def _skips(self, origin: Origin) -> bool:
        """A model that must be fitted at each origin takes few of those that only serve calibration."""
        if origin.fold != INNER or self.assembled.refilters(self.latest[origin.series][0]):
            return False
        self._spare_origins[origin.series] += 1
        return self._spare_origins[origin.series] % THINNING != 0

    def _case(self, origin: Origin, start: int) -> Case:
        return self.cutter.case(origin.series, start, origin.end, origin.gap + origin.steps)

    def _estimate(self, origins: list[Origin], is_due: bool = True) -> list[Record]:
        self.latest = {} if self._keeping else self.latest  # a cohort's fits hold all its data
        cases = [self._case(origin, origin.start) for origin in origins]
        for origin in origins if self._spare_origins else ():
            del self._spare_origins[origin.series]
        if self._keeping and not is_due:
            fits = self._keeping.fit_batch(cases)
        else:
            model = self.assembled.model
            bystanders = self._bystanders(origins) if model.learns_across else []
            fits = self.assembled.fit_batch(cases + bystanders)
            if keeps_estimates(model):
                fit = next((fit for fit in fits if isinstance(fit, Fitted)), None)
                bare = fit.stages[0] if isinstance(fit, FittedAssembly) else fit
                self._keeping = replace(self.assembled, model=model.keeping(bare)) if bare else None
        return [self._keep(origin, fit, origin.start) for origin, fit in zip(origins, fits, strict=False)]

    def _refilter(self, origins: list[Origin]) -> list[Record]:
        """A sliding window moves on only when the model is estimated."""
        earlier, starts = zip(*(self.latest[origin.series] for origin in origins), strict=True)
        fits = self.assembled.apply_batch(earlier, list(map(self._case, origins, starts)))
        return list(map(self._keep, origins, fits, starts))

    def _bystanders(self, origins: list[Origin]) -> list[Case]:
        """The other series up to the same date, for a model that learns from them all."""
        panel = self.training.panel
        ends = np.clip(panel.starts[origins[0].series] + origins[0].end - panel.starts, 0, panel.lengths)
        cases = []
        for other in np.setdiff1d(np.flatnonzero(ends), [origin.series for origin in origins]).tolist():
            start = max(0, ends[other] - self.settings.window) if self.settings.window else 0
            if (observed := np.flatnonzero(~np.isnan(panel[other][start : ends[other]]))).size:
                cases.append(self.cutter.case(other, int(start + observed[0]), int(ends[other]), 0))
        return cases

    def _keep(self, origin: Origin, fit: Fitted | Exception, start: int) -> Record:
        if isinstance(fit, Exception):
            return self._failed(origin, fit)
        if isinstance(record := attempt(self._record, origin, fit), Exception):
            return self._failed(origin, record)
        self.latest[origin.series] = fit, start
        return record

    def _failed(self, origin: Origin, error: Exception) -> Record:
        self.latest.pop(origin.series, None)
        is_worded = isinstance(error, FitError) and str(error)
        record = self._stand_in(origin, str(error) if is_worded else f"{type(error).__name__}: {error}")
        return record._replace(is_transient=any(isinstance(cause, TRANSIENT) for cause in causes(error)))

    def _stand_in(self, origin: Origin, failure: str) -> Record:
        record = self._record(origin, SeasonalNaive().fit(*self._case(origin, origin.start)))
        summary = Summary(f"{record.summary.spec}, standing in", {})
        return record._replace(summary=summary, std_errors=None, failure=failure)

    def _record(self, origin: Origin, fit: Fitted) -> Record:
        marginals: StoredForecast = NO_VALUES, NO_VALUES, None
        if origin.steps:
            forecast = fit.forecast(origin.gap + origin.steps)
            marginals = stored(forecast, origin.gap, origin.steps)
            if self.settings.with_sums:
                actual = self.training.panel[origin.series][origin.end : origin.end + origin.steps]
                marginals = _with_sum(marginals, forecast, np.flatnonzero(~np.isnan(actual)))
        is_shown = self.settings.is_shown and origin.fold != INNER
        summary = fit.summary() if is_shown else UNSHOWN
        is_detailed = origin.fold == FINAL and self.training.detailed[origin.series]
        if not (is_detailed or self.settings.keeps_errors):
            return Record(summary, *marginals)
        values = fit.fitted_values()
        fitted = NO_VALUES if values is None else np.asarray(values, np.float64)[-origin.end :]
        if not is_detailed:
            return Record(summary, *marginals, fitted[-RECENT_FITTED:].copy())
        record = Record(summary, *marginals, fitted, fit.std_errors() if is_shown else None)
        y = self.training.panel[origin.series][origin.start : origin.end]
        residuals = fit.residuals(y) if is_shown and fitted.size == y.size else None
        return record if residuals is None else record._replace(residuals=residuals)


def stored(forecast: Forecast, gap: int, steps: int) -> StoredForecast:
    """What is stored of the steps after the gap."""
    point = np.asarray(forecast.point, np.float64)
    sd = np.full(point.shape, np.nan) if forecast.sd is None else np.asarray(forecast.sd, np.float64)
    if not point.shape == sd.shape == (gap + steps,):
        raise FitError(f"the forecast has the shape {point.shape}, not {gap + steps} steps")
    grid = None if type(forecast) is Normal else np.sort(forecast.quantiles(KNOTS)[gap:], axis=1)
    # One sum is finite only if all its terms are, and costs far less than testing each.
    if not math.isfinite(point.dot(sd) if grid is None else point.sum() + grid.sum()):
        raise FitError("the forecast is not finite")
    return (point[gap:], sd[gap:], grid) if gap else (point, sd, grid)


def _with_sum(marginals: StoredForecast, forecast: Forecast, counted: Ints) -> StoredForecast:
    """One more row: the sum over the counted steps, whose errors are correlated."""
    point, sd, grid = marginals
    point = np.append(point, point[counted].sum())
    if grid is None:
        assert isinstance(forecast, Normal)
        return point, np.append(sd, float(np.linalg.norm(forecast.loadings()[counted].sum(axis=0)))), None
    sums = Sampled(
        point[-1:], lambda count, rng: forecast.paths(count, rng)[:, counted].sum(1, keepdims=True), 0
    )
    return point, np.append(sd, np.nan), np.vstack((grid, sums.quantiles(KNOTS)))
