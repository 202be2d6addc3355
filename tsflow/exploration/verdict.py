"""What kind of series this is, and the model that its plots point to."""

from dataclasses import dataclass

import numpy as np

from tsflow.core.arrays import Floats, fill_linear, fill_or_zero
from tsflow.exploration.correlation import (
    Correlogram,
    acf,
    correlogram,
    ljung_box,
    squared_deviations,
    varies,
)
from tsflow.exploration.decomposition import decompose
from tsflow.exploration.hypotheses import LEAST_POINTS, MOST_POINTS, adf, arch_lm, kpss
from tsflow.exploration.orders import arma_orders, garch_orders
from tsflow.exploration.seasonality import Seasonality
from tsflow.exploration.spectrum import around_line, find_cycle
from tsflow.exploration.spread import steadied

STRONG_SEASON = 0.64  # the strength from which Wang, Smith and Hyndman take a seasonal difference
LONGEST_SEASONAL_ORDER = 24  # longer periods are better served by Fourier terms or a decomposition
NO_MEMORY = 2.33  # standard errors of the first autocorrelation: 99% of white noise lies below, and no walk
SURE = 0.01  # several tests stand behind one verdict, so each must be stricter than 5%


@dataclass(frozen=True)
class Verdict:
    """The kinds that a series belongs to, and the orders of the model that suits it."""

    kinds: tuple[str, ...]
    direction: int = 0  # of the trend
    drifts: bool = False  # the trend is sure enough for a constant in the differenced model
    cycle: float | None = None
    order: tuple[int, int, int] = (0, 0, 0)
    seasonal_order: tuple[int, int, int] = (0, 0, 0)
    period: int = 1  # of the seasonal order
    garch: tuple[int, int] | None = None
    stationary: Floats | None = None  # the series that the orders were read from


def _needs_difference(y: Floats) -> bool:
    """ADF lacks power on short series and KPSS rejects persistent ones too often, so both decide."""
    if not varies(y) or acf(y, 1)[1] < NO_MEMORY / np.sqrt(y.size):
        return False
    unit_root, steady = adf(y), kpss(y)
    if unit_root is None or steady is None:
        return not varies(np.diff(y))
    if y.size < 50:  # ADF picks its lags from too few points, and rejects at random
        return steady.p_value < 0.1
    if unit_root.p_value < SURE:
        return False
    if unit_root.p_value < 0.05:
        return steady.p_value <= SURE
    return steady.p_value < 0.1 or acf(y, 1)[1] > 0.9


def _effective_size(y: Floats) -> float:
    """How many independent values would make a mean as certain as these do."""
    memory = max(acf(y, 1)[1], 0.0) if varies(y) else 0.0
    return y.size * (1 - memory) / (1 + memory)


def _trend_direction(adjusted: Floats) -> int:
    """A trend is steps that lean one way, or a slope that the series keeps returning to."""
    steps, swings = np.diff(adjusted), around_line(adjusted)
    line = adjusted - swings
    # Steps that persist make their mean less certain. Steps that undo each other are left to the second test.
    sure = 2.3 if steps.size < 100 else 3  # a long series has power to spare
    if abs(steps.mean()) > sure * steps.std(ddof=1) / np.sqrt(_effective_size(steps)):
        return int(np.sign(steps.mean()))
    if not varies(swings):
        return 0
    # Means of blocks average the noise away, which would hide how long the swings last.
    width = max(swings.size // 30, 1)
    slow = swings[swings.size % width :].reshape(-1, width).mean(axis=1)
    clarity = line.std() / max(slow.std(), 1e-12) * np.sqrt(_effective_size(slow))
    if clarity < 4 or line.std() < 0.15 * swings.std():
        return 0
    unit_root, steady = adf(adjusted, trend=True), kpss(swings)
    # ADF is fooled by a wandering level under heavy noise, which KPSS sees.
    reverts = unit_root and steady and unit_root.p_value < SURE and steady.p_value > 0.05
    return int(np.sign(line[-1] - line[0])) if clarity > 12 or reverts else 0


def _overall_direction(adjusted: Floats) -> int:
    """No test can tell a trend of changing slope from wandering, but anyone would call this a trend."""
    swings = around_line(adjusted)
    line = adjusted - swings
    return int(np.sign(line[-1] - line[0])) if line.var() > 1.5 * swings.var() else 0


def _is_white(y: Floats) -> bool:
    if not varies(y):
        return True
    first = correlogram(y, 1)  # the likeliest lag to matter, which a test of many would water down
    # At this level Ljung-Box rejects short white noise about twice as often as it should.
    return ljung_box(y).p_value >= SURE / 2 and abs(first.acf[1]) < 1.4 * first.band


def _innovations(stationary: Floats) -> Floats:
    """What a short autoregression leaves. The squares of any autocorrelated series are correlated too."""
    lags = min(10, stationary.size // 10)
    windows = np.lib.stride_tricks.sliding_window_view(stationary - stationary.mean(), lags + 1)
    return windows[:, -1] - windows[:, :-1] @ np.linalg.lstsq(windows[:, :-1], windows[:, -1])[0]


def squares_correlogram(stationary: Floats, lags: int) -> Correlogram | None:
    """Of the squared surprises in a stationary series."""
    shocks = _innovations(fill_linear(stationary)[-MOST_POINTS:])
    if np.ptp(shocks) <= 1e-9 * np.nanmax(np.abs(stationary)) or not varies(squared_deviations(shocks)):
        return None
    return correlogram(squared_deviations(shocks), lags)


def _garch(stationary: Floats) -> tuple[int, int] | None:
    if stationary.size < 100 or (squares := squares_correlogram(stationary, 10)) is None:
        return None
    spells = arch_lm(_innovations(fill_linear(stationary)[-MOST_POINTS:]))
    # One wild point can fail the test too, but leaves no run of correlated squares.
    lasting = squares.acf[1:].sum() > 3 * squares.band
    return garch_orders(squares) if spells and spells.p_value < SURE / 10 and lasting else None


def judge(raw: Floats, seasonality: Seasonality) -> Verdict:
    observed = raw[~np.isnan(raw)]
    if observed.size < LEAST_POINTS:
        return Verdict(("too_short",))
    if not varies(raw):
        return Verdict(("constant",))
    seasons = seasonality.periods
    if seasonality.intermittent:
        return Verdict(("intermittent", "seasonal") if seasons else ("intermittent",))

    y = steadied(raw, seasonality.steadier)
    y = y / np.nanmax(np.abs(y))
    parts = decompose(y, seasons, "stl")
    adjusted = y - parts.season
    bridged = fill_linear(adjusted)
    period = next((int(p) for p in seasons[:1] if p == int(p) and p <= LONGEST_SEASONAL_ORDER), 1)
    # The seasonal order takes care of one period. Any others are taken out before reading the plots.
    stationary = adjusted + parts.seasons[period] if period > 1 else adjusted
    seasonal_differences = int(period > 1 and parts.strength(parts.seasons[period]) > STRONG_SEASON)
    if seasonal_differences:
        stationary = stationary[period:] - stationary[:-period]

    direction = _trend_direction(bridged) if varies(adjusted) else 0
    differences = 0
    if direction and not seasonal_differences:
        stationary, differences = np.diff(stationary), 1
    while differences + seasonal_differences < 2 and _needs_difference(fill_or_zero(stationary)):
        stationary, differences = np.diff(stationary), differences + 1
    if np.sum(~np.isnan(stationary)) < LEAST_POINTS / 2 or np.nanstd(stationary) < 1e-10:
        stationary = np.zeros(stationary.size)  # gaps or an exact pattern left nothing to read

    (p, q), (seasonal_p, seasonal_q) = arma_orders(stationary, period)
    cycle = find_cycle(bridged)
    garch = None if seasons else _garch(stationary)  # a seasonal variance would pass for spells
    wanders = differences > 0 or (seasonal_differences and _needs_difference(bridged))
    white = _is_white(stationary) and not (seasons or cycle)
    drifts = direction != 0 and differences + seasonal_differences == 1
    if white:
        p = q = 0
    elif wanders and not direction:
        direction = _overall_direction(bridged)
    walks = white and differences == 1 and varies(stationary)
    found = {
        "white_noise": white and not differences,
        "random_walk": walks,
        "trending": direction != 0,
        "wandering": wanders and not (direction or walks),
        "stationary": not (white or differences or direction or seasons),
        "seasonal": bool(seasons),
        "cyclic": cycle is not None,
        "variance_grows_with_level": seasonality.steadier is not None,
        "volatility_clusters": garch is not None,
    }
    return Verdict(
        tuple(kind for kind, holds in found.items() if holds),
        direction,
        drifts,
        cycle,
        (p, differences, q),
        (seasonal_p, seasonal_differences, seasonal_q),
        period,
        garch,
        stationary if varies(stationary) else None,
    )
