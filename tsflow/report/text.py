"""Numbers, times and names as a reader wants to see them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsflow.core.arrays import Times

BLANK = "–"
_METRICS = {"smape": "sMAPE", "bias": "Bias", "pinball": "Pinball", "brier": "Brier", "aicc": "AICc"}
_PERCENTAGES = ("mape", "smape")
_TIME_UNITS = {"year": "Y", "quarter": "M", "month": "M", "hour": "m", "minute": "m", "second": "s"}


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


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
    sizes = sorted(abs(value) for value in values if not is_missing(value) and value)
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
    if metric.startswith("coverage_"):
        return f"In {metric.removeprefix('coverage_')}% interval"
    if metric.startswith("test_"):
        return f"Test {metric_name(metric.removeprefix('test_'))}"
    return _METRICS.get(metric, metric.upper())


def metric_axis(metric: str) -> str:
    is_share = metric.removeprefix("test_") in _PERCENTAGES or metric.startswith("coverage_")
    return metric_name(metric) + " (%)" * is_share


def metric_value(metric: str, value: Any) -> str:
    return number(value, 3) + ("%" if metric in _PERCENTAGES and not is_missing(value) else "")


def named_score(metric: str, value: Any) -> str:
    return f"{metric_name(metric)} {metric_value(metric, value)}"


def time_labels(times: Times, unit: str) -> NDArray[np.object_]:
    """As fine as the unit of the data's frequency."""
    distinct, places = np.unique(times, return_inverse=True)
    if times.dtype.kind != "M":
        return np.array([f"{step:.0f}" for step in distinct.tolist()], object)[places]
    months = distinct.astype("datetime64[M]").astype(np.int64)
    if unit == "quarter" and (months % 3 != 1).all():  # a fiscal quarter from February has no such name
        labels = [f"{1970 + month // 12} Q{month % 12 // 3 + 1}" for month in months.tolist()]
    else:
        shown: Any = _TIME_UNITS.get(unit, "D")
        labels = [label.replace("T", " ") for label in np.datetime_as_string(distinct, shown).tolist()]
    return np.array(labels, object)[places]


def time_axis(unit: str) -> str:
    return "Step" if unit == "step" else "Time"


def shortened(name: str, most: int = 48) -> str:
    """Without its middle: series' names tend to differ at the end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def short_names(names: Sequence[str], most: int = 36) -> list[str]:
    """Shortened, but never so that two different names look the same."""
    alike = defaultdict(set)
    for name in names:
        alike[shortened(name, most)].add(name)
    short = {}
    for label, group in alike.items():
        if len(group) == 1:
            short[group.pop()] = label
        else:  # leave out what they share instead
            ends = zip(min(group), max(group), strict=False)
            shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], ends))
            start = max(shared - most // 6, 0)
            rests = [name[start:] for name in group]
            labels = short_names(rests, most - 1) if start else rests
            short |= {name: "…" * bool(start) + rest for name, rest in zip(group, labels, strict=True)}
    is_clear = len(set(short.values())) == len(short)
    return [short[name] if is_clear else name for name in names]


def cut_note(shown: int, total: int, things: str, source: str = "") -> str:
    """What a table or a set of charts says when it shows only a part."""
    rest = f"; {source} has them all" if source else ""
    return f"The first {shown:,} of {total:,} {things}{rest}." if shown < total else ""


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
