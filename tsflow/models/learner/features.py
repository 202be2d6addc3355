"""Series as a supervised problem with a row for each series, origin and lead."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsflow.core.arrays import Floats, Ints, Times
from tsflow.core.context import Context
from tsflow.kernels.loading import load_kernel
from tsflow.models.boosting.lag_features import calendar_field
from tsflow.models.learner.drivers import PooledEffects
from tsflow.models.learner.indicators import Indicators
from tsflow.models.learner.series import Cycles, Warped
from tsflow.models.learner.terms import evaluate, period_days

Matrix = NDArray[np.float32]

SAMPLE_SERIES, SAMPLE_POINTS = 64, 25_000  # that drivers are chosen on: enough, and the same for any panel
MOST_LABELS, MOST_NUMBERS = 32, 8  # static values that become features
SQUASH = 2.0  # features are linear up to about this many recent errors, and logarithmic beyond
ALMOST_TWO_YEARS = np.timedelta64(690, "D")  # with less, the time of year only numbers the rows


class Request(NamedTuple):
    """The rows wanted of one series."""

    series: Warped
    origins: Ints  # ascending counts of the points seen, the last of which is observed
    targets: Ints  # (origins, leads): the positions to forecast
    spans: Ints | None = None  # the points that each origin may look back on, to imitate a new series


class FeatureRows(NamedTuple):
    """Features, and for each row the frame in which the target is (value - guess) / scale."""

    matrix: Matrix
    guesses: Floats
    scales: Floats


@dataclass(frozen=True)
class Statics:
    """The static and id values that tell kinds of series apart."""

    labels: list[tuple[str, str]]
    numbers: dict[str, Floats]  # each column's sorted values: a series' rank among them is its feature

    @classmethod
    def of(cls, contexts: Sequence[Context]) -> "Statics":
        counts = Counter(item for context in contexts for item in context.static.items())
        least = 1 if len(contexts) <= MOST_LABELS / 2 else 2  # a few series may be told apart by name
        labels = [
            (name, value)
            for (name, value), count in counts.most_common()
            if isinstance(value, str) and least <= count < len(contexts)
        ]
        # Where there are too many, those of young series come first: they need to be told their kind.
        longest = max(len(context.past) for context in contexts)
        young = {item for one in contexts if len(one.past) < longest / 4 for item in one.static.items()}
        labels.sort(key=lambda label: label not in young)
        numbers: dict[str, list[float]] = {}
        for name, value in counts:
            if not isinstance(value, str) and not np.isnan(value):
                numbers.setdefault(name, []).append(value)
        varied = [(name, np.sort(values)) for name, values in numbers.items() if len(values) > 1]
        return cls(labels[:MOST_LABELS], dict(varied[:MOST_NUMBERS]))

    def features(self, context: Context) -> list[float]:
        ranks = [
            known.searchsorted(context.static[name]) / known.size for name, known in self.numbers.items()
        ]
        return [*(float(context.static[name] == label) for name, label in self.labels), *ranks]


@dataclass(frozen=True)
class FeatureSet:
    """What a row holds, as settled on the training parts of one estimate."""

    cycles: Cycles
    drivers: PooledEffects
    indicators: Indicators
    statics: Statics
    typical_error: float  # the scale of a series too short to have its own
    reach: int  # the furthest lead that is learned
    has_years: bool

    @classmethod
    def of(cls, panel: Sequence[Warped], rng: np.random.Generator) -> "FeatureSet":
        contexts = [series.context for series in panel]
        cycles, reach = Cycles.of(contexts[0].periods), max(1, *(context.horizon for context in contexts))
        lengths = np.array([series.values.size for series in panel])
        drawn = np.argsort(-lengths * (1 + rng.random(lengths.size)))[:SAMPLE_SERIES]
        points = max(SAMPLE_POINTS // drawn.size, cycles.span)
        sample = [panel[i].latest(points) for i in np.sort(drawn).tolist()]
        errors = (np.abs(cycles.innovations(one.values, np.empty((0, one.values.size)))) for one in sample)
        typical = [error.sum() / np.count_nonzero(error) for error in errors if error.any()]
        times = panel[int(lengths.argmax())].context.times[: lengths.max()]
        return cls(
            cycles,
            PooledEffects.choose(sample, cycles),
            Indicators.choose(sample, cycles, reach),
            Statics.of(contexts),
            max(float(np.median(typical)) if typical else 0.0, 1e-9),
            reach,
            contexts[0].unit != "step" and bool(times[-1] - times[0] >= ALMOST_TWO_YEARS),
        )

    def driver_names(self, context: Context) -> list[str]:
        """The regressors, holidays and events that were found to matter."""
        columns = [
            (context.holiday_names if term.shape == "days" else context.regressor_names)[term.column]
            for term in self.drivers.terms
        ] + [context.past_names[column] for column in self.indicators.columns]
        return list(dict.fromkeys(context.sources.get(column, column) for column in columns))

    def rows(self, requests: Sequence[Request]) -> FeatureRows:
        own, extra, guesses, scales = (
            np.concatenate(part) for part in zip(*map(self._own, requests), strict=True)
        )
        leads = np.concatenate([(one.targets - one.origins[:, None] + 1).ravel() for one in requests])
        leads = np.minimum(leads, self.reach)
        times = np.concatenate([one.series.context.times[one.targets.ravel()] for one in requests])
        shared = [np.log(leads / self.reach), 3 * leads / self.reach, 2 / leads]
        shared += self._calendar(times, requests[0].series.context.unit)
        return FeatureRows(np.hstack((own, extra, np.array(shared, np.float32).T)), guesses, scales)

    def _own(self, request: Request) -> tuple[Matrix, Matrix, Floats, Floats]:
        """The features of the series' history, its other features, the guesses and the scales."""
        (values, _, context), origins, targets, spans = request
        cycles, drivers, kernel = self.cycles, self.drivers, load_kernel("learner_features")
        regressors = drivers.regressor_scale.apply(context.regressors, values.size)
        terms = evaluate(drivers.terms, regressors, context)
        effects = drivers.own_effects(values, terms, origins, cycles)
        if spans is None:
            spans = np.full(origins.size, cycles.span)
        effects[spans < cycles.span] = drivers.effects
        leading = np.ascontiguousarray(2 * regressors[drivers.leading].T)  # in standard deviations
        own = np.empty((targets.size, kernel.FEATURES + kernel.PER_DRIVER * leading.shape[1]), np.float32)
        guesses, scales = frames = np.empty((2, targets.size))
        kernel.describe(
            values, terms, effects, leading, np.cumulative_sum(leading, axis=0, include_initial=True),
            origins, spans, targets, *cycles, self.reach, self.typical_error, own, frames,
        )  # fmt: skip
        columns = self.indicators.features(context.past, origins, targets, cycles.recent)
        if context.holidays is not None and context.holiday_names:
            days = context.holidays[targets] + (period_days(context) - 1) / 2  # from the period's middle
            nearest = np.take_along_axis(days, np.abs(days).argmin(axis=2)[..., None], 2)[..., 0]
            nearest /= period_days(context)
            sides = nearest <= -0.5, np.abs(nearest) < 0.5, nearest >= 0.5
            columns += [2 * np.exp(-np.abs(nearest) / 3) * side for side in sides]
        static = self.statics.features(context)
        extra = np.empty((targets.size, len(columns) + len(static)), np.float32)
        extra[:, len(columns) :] = static
        for i, column in enumerate(columns):
            extra[:, i] = column.ravel()
        return _squashed(own), extra, guesses, scales

    def _calendar(self, times: Times, unit: str) -> list[Floats]:
        if unit == "step":
            short, long = self.cycles[:2]
            long_waves = _waves(times / long % 1, 2) if long > short else []
            return _waves(times % short / short, min(short // 2, 3)) + long_waves
        features, is_daily = [], unit in ("day", "business day")
        if within_day := unit in ("second", "minute", "hour"):
            features += _waves((times - times.astype("datetime64[D]")) / np.timedelta64(1, "D"), 3)
        if within_day or is_daily:
            features += list(np.eye(7)[:, calendar_field(times, "weekday")])
        if is_daily:
            features += _waves(calendar_field(times, "day") / 30.5, 2)
        return features + _waves(calendar_field(times, "dayofyear") / 365.25, 2 * self.has_years)


def _waves(phases: Floats, harmonics: int) -> list[Floats]:
    angles = (2 * np.pi * phases).astype(np.float32)
    return [wave(k * angles) for k in range(1, harmonics + 1) for wave in (np.sin, np.cos)]


def _squashed(features: Matrix) -> Matrix:
    """SQUASH * asinh(features / SQUASH). NumPy's own asinh takes seven times as long."""
    sizes = np.abs(features) * (1 / SQUASH)
    sizes += np.sqrt(sizes * sizes + 1)
    return np.copysign(SQUASH * np.log(sizes), features)
