"""The one backtest loop. It takes origins in rounds: the origins that a model is given at once."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.errors import FitError
from tsflow.core.forecast import Forecast, Normal, Sampled
from tsflow.evaluation.cases import Cutter, Material
from tsflow.evaluation.marginals import KNOTS
from tsflow.evaluation.origins import FINAL, Layout, Origins
from tsflow.evaluation.outcome import NO_VALUES, Record
from tsflow.models.assemble import Assembled
from tsflow.models.base import Case, Fitted, Model, Summary
from tsflow.models.seasonal_naive import SeasonalNaive

BATCH_SERIES = 256
RECENT_FITTED = 200  # one-step predictions kept at each origin, where reconciliation needs errors


def arrange(model: Model, layout: Layout) -> tuple[Ints, Ints, Ints]:
    """The order in which to take the origins, where in it each round starts, and where a task may start."""
    origins = layout.origins
    if model.learns_across:
        rounds = np.where(origins.fold == FINAL, layout.cutoffs.max() + 1, layout.cutoffs)
    elif model.batched:
        turn = np.arange(len(origins)) - np.searchsorted(origins.series, origins.series)
        rounds = origins.series // BATCH_SERIES * (turn.max() + 1) + turn
    else:
        rounds = np.arange(len(origins))
    order = np.argsort(rounds, kind="stable")
    round_starts = np.flatnonzero(np.diff(rounds[order], prepend=-1))
    # A task may not start between an origin that only refilters and the one before it.
    place, followers = np.argsort(order), np.flatnonzero(~origins.estimates)
    opened = np.bincount(place[followers - 1] + 1, minlength=order.size + 1)
    closed = np.bincount(place[followers] + 1, minlength=order.size + 1)
    return order, round_starts, round_starts[np.cumsum(opened - closed)[round_starts] == 0]


class Backtest:
    def __init__(
        self,
        assembled: Assembled,
        material: Material,
        origins: Origins,
        salt: int,
        totals: bool,
        keeps_errors: bool,
    ) -> None:
        self.assembled, self.panel, self.cutter = assembled, material.panel, Cutter(material, salt)
        self.totals, self.keeps_errors, self.detailed = totals, keeps_errors, material.detailed
        columns = (
            origins.series,
            origins.start,
            origins.end,
            origins.gap,
            origins.steps,
            origins.fold,
            origins.estimates,
        )
        self.origins = list(zip(*(column.tolist() for column in columns), strict=True))
        self.latest: dict[int, tuple[Fitted, int]] = {}  # by series: its last fit, and where that fit starts

    def rounds(self, bounds: Sequence[int]) -> Iterator[list[Record]]:
        """The records of each round of origins, from `bounds[i]` up to `bounds[i + 1]`."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for first, stop in pairwise(bounds):
                yield self._round(self.origins[first:stop])

    def stand_ins(self, first: int, stop: int, failure: str) -> list[Record]:
        return [self._stand_in(origin, failure) for origin in self.origins[first:stop]]

    def _round(self, origins: list[tuple[int, ...]]) -> list[Record]:
        if not self.assembled.model.batched and origins[0][0] not in self.latest:
            self.latest.clear()  # series come one after another, and fits can be large
        fresh, later, fresh_cases, later_cases = [], [], [], []
        for origin in origins:
            series, start, end, gap, steps, _, estimates = origin
            if estimates or series not in self.latest:
                fresh.append(origin)
                fresh_cases.append(self.cutter.case(series, start, end, gap + steps))
            else:
                later.append(origin)
                later_cases.append(self.cutter.case(series, self.latest[series][1], end, gap + steps))
        records = {}
        if fresh:
            if self.assembled.model.learns_across:
                fresh_cases += self._bystanders(fresh)
            for origin, fit in zip(fresh, self.assembled.fit_batch(fresh_cases), strict=False):
                records[origin] = self._keep(origin, fit, origin[1])
        if later:
            fits, starts = zip(*(self.latest[origin[0]] for origin in later), strict=True)
            for origin, fit, start in zip(
                later, self.assembled.apply_batch(fits, later_cases), starts, strict=True
            ):
                records[origin] = self._keep(origin, fit, start)
        return [records[origin] for origin in origins]

    def _bystanders(self, origins: list[tuple[int, ...]]) -> list[Case]:
        """The other series up to the same date, for a model that learns from them all."""
        panel, (series, start, end, *_) = self.panel, origins[0]
        ends = np.clip(panel.starts[series] + end - panel.starts, 0, panel.lengths)
        cases = []
        for other in np.setdiff1d(np.flatnonzero(ends), [origin[0] for origin in origins]).tolist():
            if (observed := np.flatnonzero(~np.isnan(panel[other][: ends[other]]))).size:
                cases.append(self.cutter.case(other, int(observed[0]), int(ends[other]), 0))
        return cases

    def _keep(self, origin: tuple[int, ...], fit: Fitted | Exception, start: int) -> Record:
        try:
            if isinstance(fit, Exception):
                raise fit
            record = self._record(origin, fit)
        except Exception as error:  # one failing fit never ends a run
            self.latest.pop(origin[0], None)
            known = isinstance(error, FitError) and str(error)
            return self._stand_in(origin, known or f"{type(error).__name__}: {error}")
        self.latest[origin[0]] = fit, start
        return record

    def _stand_in(self, origin: tuple[int, ...], failure: str) -> Record:
        series, start, end, gap, steps, *_ = origin
        record = self._record(origin, SeasonalNaive().fit(*self.cutter.case(series, start, end, gap + steps)))
        return record._replace(
            summary=Summary(f"{record.summary.spec}, standing in", {}), std_errors=None, failure=failure
        )

    def _record(self, origin: tuple[int, ...], fit: Fitted) -> Record:
        series, _, end, gap, steps, fold, _ = origin
        point, sd, grid = NO_VALUES, NO_VALUES, None
        if steps:
            forecast = fit.forecast(gap + steps)
            point, sd, grid = _marginals(forecast, gap, steps)
            if self.totals:
                point, sd, grid = _with_total(
                    forecast, ~np.isnan(self._following(series, end, steps)), point, sd, grid
                )
        is_detailed = fold == FINAL and self.detailed[series]
        if not (is_detailed or self.keeps_errors):
            return Record(fit.summary(), point, sd, grid)
        fitted = (
            NO_VALUES if (values := fit.fitted_values()) is None else np.asarray(values, np.float64)[-end:]
        )
        if is_detailed:
            return Record(fit.summary(), point, sd, grid, fitted, fit.std_errors())
        return Record(fit.summary(), point, sd, grid, fitted[-RECENT_FITTED:].copy())

    def _following(self, series: int, end: int, steps: int) -> Floats:
        values = self.panel[series][end : end + steps]
        return np.pad(values, (0, steps - values.size), constant_values=np.nan)


def _marginals(forecast: Forecast, gap: int, steps: int) -> tuple[Floats, Floats, Floats | None]:
    point = np.asarray(forecast.point, np.float64)
    sd = np.full(point.shape, np.nan) if forecast.sd is None else np.asarray(forecast.sd, np.float64)
    if not point.shape == sd.shape == (gap + steps,):
        raise FitError(f"the forecast has the shape {point.shape}, not {gap + steps} steps")
    grid = None if type(forecast) is Normal else np.sort(forecast.quantiles(KNOTS)[gap:], axis=1)
    # One sum is finite only if all its terms are, and costs far less than testing each.
    if not math.isfinite(point.dot(sd) if grid is None else point.sum() + grid.sum()):
        raise FitError("the forecast is not finite")
    return (point[gap:], sd[gap:], grid) if gap else (point, sd, grid)


def _with_total(
    forecast: Forecast, counted: Floats, point: Floats, sd: Floats, grid: Floats | None
) -> tuple[Floats, Floats, Floats | None]:
    """One more row: the sum over the counted steps, whose errors are correlated."""
    total = np.append(point, point[counted].sum())
    if isinstance(forecast, Normal) and grid is None:
        return total, np.append(sd, np.linalg.norm(forecast.loadings()[counted].sum(axis=0))), None
    sums = Sampled(
        total[-1:], lambda count, rng: forecast.paths(count, rng)[:, counted].sum(1, keepdims=True), 0
    )
    return total, np.append(sd, np.nan), np.vstack((grid, sums.quantiles(KNOTS)))
