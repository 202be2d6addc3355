"""Direct seasonal autoregression: a robust regression for each lead, on recent values and earlier cycles."""

from dataclasses import dataclass, replace

import numpy as np

from tsflow.core.arrays import Floats, Ints
from tsflow.core.context import Context
from tsflow.core.forecast import Normal
from tsflow.models.base import Fitted, Model, Summary
from tsflow.models.baselines.walk import fit_walk
from tsflow.models.lead_errors import deviations
from tsflow.models.seasonal_profile import fit_with_profiles
from tsflow.stats.means import fill_seasonal, trailing_mean
from tsflow.transforms.gaps import trailing_gap

ROWS = 2000  # the latest origins that each regression learns from
LEAST_ROWS = 20  # a few more than a regression has inputs
SHORT_CYCLES, LONG_CYCLES = 7, 5  # how many earlier cycles the averages cover
MOST_LEADS = 400  # with a regression of their own; later ones repeat the last cycle of the forecast
RIDGE = 25.0  # the prior precision of each coefficient
REWEIGHTINGS = 2  # steps from least squares towards the median; each costs one more regression
BATCH = 8  # regressions at a time, which bounds memory
# In a long series a band of leads shares a regression, and is wider by this share of its first lead. That was
# as accurate on loads, prices and daily sales. Short series cost little, and M4's hourly ones lost 1% by it.
BAND_GROWTH, LEAST_BANDED_ROWS = 0.6, 1000
_SCATTERED = np.arange(ROWS) * 0.618034 % 1  # each origin's place in a band; the golden ratio fits no cycle


class Direct(Model):
    """A regression for each lead on the latest values and the same time in earlier cycles."""

    name = "direct"
    fit_seconds = 5e-4

    @property
    def is_automatic(self) -> bool:
        return True

    def kernels(self) -> tuple[str, ...]:
        return ("profiles",)

    def fit(self, y: Floats, context: Context) -> Fitted:
        periods = context.seen_periods(y.size, 2.3)
        if periods and periods[0] != int(periods[0]):
            return fit_with_profiles(
                lambda rest: _fit(rest, 1, 0, context.horizon), y, context, periods, "auto"
            )
        short = int(periods[0]) if periods else 1
        # A whole number of short cycles keeps both in phase: 364 days for a year.
        long = short * round(periods[1] / short) if len(periods) > 1 else 0
        return _fit(y, short, long, context.horizon)


def _lagged(values: Floats, lag: int) -> Floats:
    """NaN where the series has no value that far back."""
    return np.concatenate((np.full(min(lag, values.size), np.nan), values[: max(values.size - lag, 0)]))


class Inputs:
    """What the regressions see of a series, all measured from its mean over the last short cycle."""

    def __init__(self, y: Floats, short: int, long: int) -> None:
        short = max(short, 2)
        self.warm_up = max(2 * short, long)
        self.gap = trailing_gap(y)
        stop = y.size - self.gap
        self.start = max(stop - ROWS - max(SHORT_CYCLES * short, LONG_CYCLES * long), 0)
        self.observed = ~np.isnan(y[self.start : stop])
        self.origin = y[stop - 1]
        self.y = y = fill_seasonal(y[self.start : stop], (short,)) - self.origin
        self.rows = min(y.size - self.warm_up, ROWS)
        self.level = level = trailing_mean(y, short)
        # Each cycle's source is read at the target's phase, in the latest cycle before the origin.
        self.cycles = [
            (y, short),
            (_lagged(y, short), short),
            (trailing_mean(y, SHORT_CYCLES, short), short),
        ]
        recent = [y, _lagged(y, 1), _lagged(level, short)]
        recent += [trailing_mean(y, SHORT_CYCLES * short), trailing_mean(y, max(short // 4, 3))]
        if long:
            self.cycles += [(y, long), (trailing_mean(y, LONG_CYCLES, long), long)]
            recent += [_lagged(level, long), _lagged(trailing_mean(level, LONG_CYCLES, long), long)]
        self.at_origin = np.array([*recent, *(_lagged(source, lag) for source, lag in self.cycles)]) - level

    def design(self, first: int, leads: Ints) -> Floats:
        """(len(leads), inputs, origins from `first` on). A row of `leads` has one lead, or one an origin."""
        origins = np.arange(first, self.y.size)
        design = np.empty((len(leads), len(self.cycles) + len(self.at_origin), origins.size))
        design[:, len(self.cycles) :] = self.at_origin[:, first:]
        for row, (source, lag) in enumerate(self.cycles):
            back = (-np.arange(leads.max() + 1) % lag)[leads]
            np.subtract(source[origins - back], self.level[first:], out=design[:, row])
        return design

    def regress(self, edges: Ints) -> tuple[Floats, Floats]:
        """The coefficients and the error variance of each band of leads, from one edge up to the next."""
        first = self.y.size - self.rows
        leads = edges[:-1, None] + (np.diff(edges)[:, None] * _SCATTERED[: self.rows]).astype(np.int64)
        design, targets = self.design(first, leads), np.arange(first, self.y.size) + leads
        known = (targets < self.y.size) & self.observed.take(targets, mode="clip") & self.observed[first:]
        changes = (self.y.take(targets, mode="clip") - self.level[first:]) * known
        rows, width = np.maximum(known.sum(axis=1, keepdims=True), 1), design.shape[1]
        weights, noise = known.astype(np.float64), 0.1 * np.sum(changes**2, axis=1, keepdims=True) / rows
        for _ in range(REWEIGHTINGS + 1):
            weighted = design * weights[:, None]
            gram = weighted @ design.mT
            ridge = RIDGE * noise * weights.sum(axis=1, keepdims=True) / rows
            gram += (ridge + 1e-12 * gram[:, :1, 0] + 1e-300)[:, :, None] * np.eye(width)
            coefficients = np.linalg.solve(gram, weighted @ changes[:, :, None]).mT
            errors = np.abs(changes - (coefficients @ design)[:, 0]) * known
            typical = errors.sum(axis=1, keepdims=True) / rows
            least = 0.7 * typical + 1e-300
            weights, noise = known * least / np.maximum(errors, least), 1.5 * typical**2
        return coefficients[:, 0], np.sum(errors**2, axis=1) / np.maximum(rows - width, rows / 4)[:, 0]


def _fit(y: Floats, short: int, long: int, horizon: int) -> Fitted:
    inputs = Inputs(y, short, long)
    count = min(max(inputs.gap + horizon, 1), MOST_LEADS, inputs.rows - LEAST_ROWS)
    if count < 1 or not inputs.observed[inputs.warm_up :].sum() > LEAST_ROWS:
        return fit_walk(y, short)
    starts, growth = [1], BAND_GROWTH if inputs.rows >= LEAST_BANDED_ROWS else 0.0
    while (start := starts[-1] + 1 + int(growth * starts[-1])) <= count:
        starts.append(start)
    edges = np.array([*starts, count + 1])
    batches = [inputs.regress(edges[first : first + BATCH + 1]) for first in range(0, len(starts), BATCH)]
    coefficients, variances = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    leads, middles = np.arange(1, count + 1), (edges[:-1] + edges[1:] - 1) / 2
    by_lead = np.array([np.interp(leads, middles, row) for row in (*coefficients.T, variances)])
    return FittedDirect(inputs, short, long, by_lead[:-1].T, by_lead[-1])


@dataclass(slots=True)
class FittedDirect(Fitted):
    """Coefficients for each lead, interpolated between the bands' regressions."""

    inputs: Inputs
    short: int
    long: int
    coefficients: Floats  # (leads, inputs)
    variances: Floats

    def forecast(self, horizon: int) -> Normal:
        inputs, count = self.inputs, len(self.coefficients)
        latest = inputs.design(inputs.y.size - 1, np.arange(1, count + 1)[:, None])[:, :, 0]
        path = np.concatenate((inputs.y, inputs.level[-1] + np.sum(latest * self.coefficients, axis=1)))
        cycle = path[-(self.long or self.short) :]
        path = np.concatenate((path[-count:], np.resize(cycle, max(inputs.gap + horizon - count, 0))))
        sd = deviations(self.variances, inputs.gap + horizon)
        return Normal(inputs.origin + path[inputs.gap : inputs.gap + horizon], sd[inputs.gap :])

    def summary(self) -> Summary:
        periods = [period for period in (self.short, self.long) if period > 1]
        return Summary(f"Direct{periods or ''}", {"sigma2": float(self.variances[0])})

    def fitted_values(self) -> Floats:
        inputs = self.inputs
        first = inputs.warm_up
        changes = self.coefficients[0] @ inputs.design(first, np.array([[1]]))[0]
        # A bridged gap would show an origin inside it the value that ends the gap.
        predicted = np.where(inputs.observed[first:], inputs.origin + inputs.level[first:] + changes, np.nan)
        return np.concatenate(
            (np.full(inputs.start + first + 1, np.nan), predicted[:-1], np.full(inputs.gap, np.nan))
        )

    def apply(self, y: Floats, context: Context) -> "FittedDirect":
        return replace(self, inputs=Inputs(y, self.short, self.long))
