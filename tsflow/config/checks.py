"""Checks between a config's sections, on the plain data: they are made even if a section is invalid."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from tsflow.config.expansion import is_ensemble
from tsflow.config.experiment import DEFAULT_MODELS
from tsflow.config.parsing import Key
from tsflow.core.errors import suggest
from tsflow.core.options import listed
from tsflow.models.registry import MODELS

Mistake = tuple[Key, str, str]  # where, the problem and the repair


def mistakes_across_sections(
    data: dict[str, Any], written: Mapping[str, str], has_frame: bool
) -> Iterator[Mistake]:
    """`written` gives each candidate's label as the file has it, before its grid was expanded."""
    dataset, forecast, models = (_section(data, name) for name in ("dataset", "forecast", "models"))
    if not (has_frame or dataset.get("path") or dataset.get("example")):
        yield ("dataset",), "there is no data.", "Add `dataset: {path: FILE}`, or `example: air_passengers`."
    if data.get("models") == {}:
        yield ("models",), "no model is listed.", "List some, or remove the key for the defaults."
    chosen, labels = forecast.get("model"), models or DEFAULT_MODELS
    if chosen is not None and str(chosen) not in labels:
        yield ("forecast", "model"), f"{chosen!r} is not under `models`.", suggest(str(chosen), labels)
    for key in ("metrics", "rank_by"):
        named = [name.lower() for name in texts(data.get(key))]
        if "brier" in named and forecast.get("threshold") is None:
            yield (key,), "brier scores the chance of passing a threshold.", "Add forecast.threshold."
        if "msis" in named and forecast.get("levels") == []:
            yield (key,), "msis scores an interval.", "Add a level to forecast.levels."
    if "hierarchy" in data and _section(data, "validation").get("align") == "end":
        yield ("validation", "align"), "a hierarchy needs shared cutoffs.", "Use align: date."
    yield from _member_mistakes(models, written)


def _member_mistakes(models: dict[str, Any], written: Mapping[str, str]) -> Iterator[Mistake]:
    ensembles = [label for label, options in models.items() if is_ensemble(options)]
    for label, option in product(ensembles, ("members", "add")):
        for member in texts(models[label].get(option)):
            key = ("models", written[label], option)
            if member in ("ensemble", *ensembles, *(written[other] for other in ensembles)):
                yield key, f"{member!r} is an ensemble.", "List its members instead."
            elif "given" in (member, str(_section(models, member).get("type")).lower()):
                yield key, f"{member!r} is a given forecast, not a model.", "Remove it from the members."
            elif member not in (*models, *written.values()) and member not in MODELS.names():
                repair = suggest(member, [*written.values(), *MODELS.names()])
                yield key, f"{member!r} is neither a label nor a type.", repair


def _section(data: dict[str, Any], name: str) -> dict[str, Any]:
    return value if isinstance(value := data.get(name), dict) else {}


def texts(value: Any) -> list[str]:
    """Of a key that takes one text or a list of them."""
    return [item for item in listed(value) if isinstance(item, str)]
