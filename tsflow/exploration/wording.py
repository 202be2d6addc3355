"""A verdict in plain words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tsflow.core.frequency import YEAR, Frequency
from tsflow.exploration.hypotheses import MOST_POINTS
from tsflow.exploration.seasonality import Seasonality
from tsflow.exploration.verdict import Verdict

KIND_NAMES = {
    "too_short": "too short to judge",
    "constant": "constant",
    "intermittent": "intermittent",
    "white_noise": "white noise",
    "random_walk": "a random walk",
    "trending": "trending",
    "wandering": "wandering",
    "stationary": "stationary",
    "seasonal": "seasonal",
    "cyclic": "cyclic",
    "variance_grows_with_level": "variance that grows with level",
    "volatility_clusters": "volatility that clusters",
}
_OF_THE_VARIANCE = ("variance_grows_with_level", "volatility_clusters")
_TESTS = {  # the name, and what a p-value under and over 5% says
    "adf": ("ADF", "no unit root", "may have a unit root"),
    "kpss": ("KPSS", "not stationary", "may be stationary"),
    "ljung_box": ("Ljung-Box", "autocorrelated", "may be white noise"),
    "arch_lm": ("ARCH-LM", "correlated squares", "may be steady"),
}


class TestSummary(NamedTuple):
    """A hypothesis test as a row of a table."""

    name: str
    lags: int
    statistic: float
    p_value: str
    reading: str


def tests_of(record: Mapping[str, Any]) -> list[TestSummary]:
    """The tests of one series' record in diagnostics.json."""
    readings = []
    for key, (name, rejected, kept) in _TESTS.items():
        if outcome := record.get(key):
            p = outcome["p_value"]
            least, most = (0.01, 0.1) if key == "kpss" else (0.001, 1.1)  # the ends of KPSS's table
            shown = f"p < {least}" if p <= least else f"p > {most}" if p >= most else f"p = {p:.3f}"
            reading = rejected if p < 0.05 else kept
            readings.append(TestSummary(name, outcome["lags"], outcome["statistic"], shown, reading))
    return readings


def test_settings(points: int) -> str:
    """What a reader needs besides the lags to repeat the tests."""
    end = f" All but Ljung-Box use the last {MOST_POINTS:,} points." * (points > MOST_POINTS)
    return (
        "ADF has a constant, and lags by AIC. KPSS tests a steady level, with a Bartlett window of 3√n/13 "
        f"lags. ARCH-LM takes deviations from the mean. ADF and KPSS see gaps bridged by straight lines.{end}"
    )


def duration(points: float, step: Frequency) -> str:
    """A period as people say it: "12 months", "365 days", "11 years"."""
    amount, unit = points * step.size, step.unit
    if unit != "step" and points * step.length > 1.9 * YEAR:
        amount, unit = points * step.length / YEAR, "year"
    for small, large, ratio in (("second", "minute", 60), ("minute", "hour", 60), ("hour", "day", 24)):
        if unit == small and amount > 2 * ratio:
            amount, unit = amount / ratio, large
    return f"{round(amount, 1 if amount < 50 else 0):,g} {unit}s"


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def headline(kinds: Sequence[str]) -> str:
    """Such as "Trending and seasonal, with variance that grows with level."."""
    names = KIND_NAMES
    if {"random_walk", "trending"} <= set(kinds):
        names = names | {"random_walk": "a random walk with drift", "trending": ""}
    level = _joined([names[kind] for kind in kinds if names[kind] and kind not in _OF_THE_VARIANCE])
    variance = _joined([KIND_NAMES[kind] for kind in kinds if kind in _OF_THE_VARIANCE])
    return f"{level}, with {variance}.".capitalize() if variance else f"{level}.".capitalize()


def panel_headline(kinds_by_series: Sequence[Sequence[str]]) -> str:
    counts = Counter(kind for kinds in kinds_by_series for kind in kinds)
    parts = [
        f"{count:,} {('has', 'have')[count > 1] if kind in _OF_THE_VARIANCE else ('is', 'are')[count > 1]} "
        + KIND_NAMES[kind]
        for kind, count in counts.most_common()
    ]
    return f"Of {len(kinds_by_series):,} series, {_joined(parts)}."


def findings(verdict: Verdict, seasonality: Seasonality, step: Frequency) -> list[str]:
    """One sentence for each kind, with what it means for forecasting."""
    seasons = _joined([f"every {duration(period, step)}" for period in seasonality.periods])
    sentences = {
        "too_short": "There are too few values for any test.",
        "constant": "Every value is the same.",
        "intermittent": "Many values are zero, so forecast the rate of demand rather than each sale.",
        "white_noise": "Its past says nothing about its next value: the mean is hard to beat.",
        "random_walk": "Its steps are white noise: the last value, plus any drift, is hard to beat.",
        "trending": f"It trends {'upward' if verdict.direction > 0 else 'downward'}.",
        "wandering": "Its level wanders with no mean to return to, so it needs differencing.",
        "stationary": "It returns to a steady mean, and recent values help to predict the next.",
        "seasonal": f"A season repeats {seasons}.",
        "cyclic": f"It swings in a cycle of about {duration(verdict.cycle or 0, step)}. Unlike a season, "
        "a cycle keeps no fixed beat.",
        "variance_grows_with_level": f"It swings more as its level rises, and {seasonality.steadier} "
        "evens that out.",
        "volatility_clusters": "Calm and wild spells cluster, which a GARCH model can put in the intervals.",
    }
    return [sentences[kind] for kind in verdict.kinds]
