"""The `transforms` and `models` of a config, from what the series show."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Record = dict[str, Any]  # one series in diagnostics.json


def _commonest(values: Iterable[T]) -> T:
    return Counter(values).most_common(1)[0][0]


def _flow(value: Any) -> str:
    """YAML on one line. Keys and words are our own, so none needs its quotes."""
    return json.dumps(value).replace('"', "")


def suggest_config(
    judged: Sequence[Record], periods: tuple[float, ...], lowest: float, cleaning: Sequence[Any] = ()
) -> str:
    """YAML for the commonest findings.

    `periods` are the data set's, `lowest` is its lowest value, and `cleaning` holds transforms to keep.
    """
    kinds = Counter(kind for record in judged for kind in record["kinds"])
    most = {kind for kind, count in kinds.items() if 2 * count > len(judged)}
    seasons = _commonest(tuple(record.get("seasons", ())) for record in judged)
    transforms = list(cleaning)
    if lowest >= 0 and (steadier := _commonest(one.get("suggested", {}).get("transform") for one in judged)):
        transforms.append("log1p" if steadier == "log" and lowest == 0 else steadier)

    # Models use the data set's periods unless told otherwise, and a seasonal order takes the shortest.
    own = {} if not seasons or seasons == periods else {"periods": [p if p % 1 else int(p) for p in seasons]}
    unlisted = own if set(seasons) - set(periods) else {}  # automatic models drop a period by themselves
    models: dict[str, dict[str, Any]] = {"naive": {}}
    if seasons or (periods and 5 * kinds["seasonal"] > len(judged)):
        models["seasonal_naive"] = own
    alike = [one["suggested"] for one in judged if "suggested" in one and tuple(one["seasons"]) == seasons]
    if most & {"too_short", "constant"} or not alike:
        models["mean"] = {}
    elif "intermittent" in most:
        models |= {"mean": {}, "croston": {"variant": "sba"}, "ets": unlisted}
    else:
        models |= {"mean": {}} if "white_noise" in most else {}
        models |= {"drift": {}} if "trending" in most and not seasons else {}
        models["suggested"] = _arima(alike, seasons, most) | own
        models |= {"arima": unlisted, "ets": unlisted}
        if seasons and (len(seasons) > 1 or alike[0]["period"] == 1):
            models["mstl"] = unlisted
    lines = [f"transforms: {_flow(transforms)}", "models:"]
    for label, options in models.items():
        lines += [f"  {label}:", *(f"    {key}: {_flow(value)}" for key, value in options.items())]
    return "\n".join(lines)


def _arima(suggested: Sequence[Record], seasons: tuple[float, ...], most: set[str]) -> dict[str, Any]:
    order, seasonal_order = _commonest(
        (tuple(one["order"]), tuple(one["seasonal_order"])) for one in suggested
    )
    options: dict[str, Any] = {"type": "arima", "order": order}
    if any(seasonal_order):
        options["seasonal_order"] = seasonal_order
    if len(seasons) > any(seasonal_order):
        options["harmonics"] = "auto"
    if _commonest(one["drift"] for one in suggested) and order[1] + seasonal_order[1] == 1:
        options["constant"] = True
    if "volatility_clusters" in most:
        p, q = _commonest([tuple(one["garch"]) for one in suggested if one["garch"]] or [(1, 1)])
        options["volatility"] = {"kind": "garch", "p": p, "q": q} if q else {"kind": "arch", "p": p}
    return options
