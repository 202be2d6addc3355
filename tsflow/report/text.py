"""Numbers, times and names as a reader wants to see them."""

import math
from typing import Any

from tsflow.core.arrays import Times

BLANK = "–"
_METRICS = {"smape": "sMAPE", "bias": "Bias", "pinball": "Pinball", "brier": "Brier", "aicc": "AICc"}
_PERCENTAGES = ("mape", "smape")


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def number(value: Any, digits: int = 4, like: float | None = None) -> str:
    """To `digits` significant digits of `like`, so that a column lines up, or else of the value."""
    if is_missing(value):
        return BLANK
    size = abs(like or value)
    if size == 0:
        return "0"
    if not 1e-4 <= size < 1e13 or abs(value) >= 1e13:
        return f"{value:.{digits - 1}e}"
    return f"{value:z,.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}"


def column(values: list[Any], digits: int = 4) -> list[str]:
    """Numbers with the same decimals: enough for the smallest, unless it is next to nothing."""
    sizes = sorted(abs(value) for value in values if not is_missing(value) and value and math.isfinite(value))
    like = max(sizes[0], sizes[len(sizes) // 2] / 100) if sizes else None
    return [number(value, digits, like) for value in values]


def percent(value: Any, signed: bool = False, digits: int = 1) -> str:
    return BLANK if is_missing(value) else f"{value:{'+' if signed else ''}z,.{digits}f}%"


def p_value(value: Any) -> str:
    if is_missing(value):
        return BLANK
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def p_equals(value: float) -> str:
    return ("p < 0.001" if value < 0.001 else f"p = {value:.2g}").replace(" ", "\N{NO-BREAK SPACE}")


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 or noun.endswith('series') else 's'}"


def metric_name(metric: str) -> str:
    if metric.startswith("test_"):
        return f"Test {metric_name(metric.removeprefix('test_'))}"
    return _METRICS.get(metric, metric.upper())


def metric_axis(metric: str) -> str:
    return metric_name(metric) + (" (%)" if metric.removeprefix("test_") in _PERCENTAGES else "")


def metric_value(metric: str, value: Any) -> str:
    return number(value, 3) + ("%" if metric in _PERCENTAGES and not is_missing(value) else "")


def time_labels(times: Times) -> list[str]:
    """ISO times, no longer than it takes to tell them exactly. One time alone keeps its day."""
    if times.dtype.kind != "M":
        return [str(step) for step in times.tolist()]
    units: Any = ("Y", "M", "D", "m") if times.size > 1 else ("D", "m")
    unit = next((unit for unit in units if (times.astype(f"datetime64[{unit}]") == times).all()), "s")
    return [str(time).replace("T", " ") for time in times.astype(f"datetime64[{unit}]")]


def time_axis(times: Times) -> str:
    return "Time" if times.dtype.kind == "M" else "Step"


def shortened(name: str, most: int = 48) -> str:
    """Without its middle: series' names tend to differ at the end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
