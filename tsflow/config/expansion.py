"""Grids and sweeps: one document with lists of values becomes many candidates or many documents."""

import math
from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from typing import Any

from tsflow.config.document import Document, GridPoint, set_dotted
from tsflow.config.experiment import DEFAULT_MODELS
from tsflow.config.parsing import Key
from tsflow.core.errors import InputError
from tsflow.core.options import compact, listed

# Both stop a mistyped list at once, before it takes hours or all the memory.
MOST_CANDIDATES = 20_000  # in a run, and over all the runs of a sweep
MOST_RUNS = 1_000


def override(document: Document, dotted: str, value: Any, place: str) -> None:
    """Set a dotted key. One inside `models` starts from the list, or the defaults, that stood there."""
    if dotted.startswith("models."):
        if document.data.get("models") is None:
            document.data["models"] = list(DEFAULT_MODELS)
        label_models(document)
    document.set(dotted, value, place)


def label_models(document: Document) -> None:
    """Turn a list of types, or a single one, into the mapping that it stands for."""
    models = document.data.get("models")
    if not isinstance(models, list | str):
        return
    document.data["models"] = labelled = {}
    for index, item in enumerate([models] if isinstance(models, str) else models):
        key = ("models", str(index))
        if isinstance(item, dict) and "type" in item:
            item = {str(item["type"]): item}
        for label, options in item.items() if isinstance(item, dict) else [(str(item), None)]:
            if label in labelled:
                repair = "Give each a label of its own: `models: {first: {type: ...}, second: {type: ...}}`."
                document.complain(key, f"{label!r} is listed twice.", repair)
            labelled[label], document.places["models", label] = options, document.place(key)


def expand_grids(document: Document) -> None:
    """Replace each model with its candidates, also where an ensemble names it as a member."""
    label_models(document)
    if not isinstance(models := document.data.get("models"), dict):
        return
    grids = {}
    for label, options in models.items():
        if isinstance(options, str | None):
            options = {"type": options or label}
        if isinstance(options, dict):
            options = {"type": label, **options}
            grids[label] = _axes(document, ("models", label, "grid"), options.pop("grid", None))
        models[label] = options
    if (count := sum(map(combinations, grids.values()))) > MOST_CANDIDATES:
        largest = max(grids, key=lambda label: combinations(grids[label]))
        problem = f"the grids make {count:,} candidates, and the limit is {MOST_CANDIDATES:,}."
        raise document.error(("models", largest, "grid"), problem, "Try fewer values.")
    document.data["models"] = {}
    candidates: dict[str, list[str]] = {label: [] for label in models}
    for label, options in models.items():
        for values in _product(grids.get(label, {})):
            candidates[label].append(_add_candidate(document, label, deepcopy(options), values))
    for options in filter(is_ensemble, document.data["models"].values()):
        for key in filter(options.get, ("members", "add")):
            options[key] = [name for one in listed(options[key]) for name in candidates.get(str(one), [one])]


def is_ensemble(options: Any) -> bool:
    return isinstance(options, dict) and str(options.get("type")).lower() == "ensemble"


def _add_candidate(document: Document, label: str, options: Any, values: dict[str, Any]) -> str:
    settings = " ".join(f"{key}={compact(value)}" for key, value in values.items())
    name = f"{label}({settings})" if values else label
    if name in document.data["models"]:
        problem = f"two candidates are called {name}."
        document.complain(("models", label), problem, "Remove the repeated value.")
    document.data["models"][name] = options
    if values:
        document.grids[name] = GridPoint(label, values)
    for key, value in values.items():
        try:
            set_dotted(options, tuple(key.split(".")), deepcopy(value))
        except InputError as error:
            document.complain(("models", label, "grid", key), error.problem, error.repair)
    return name


def expand_sweep(document: Document) -> Iterator[tuple[dict[str, Any], Document]]:
    """Each combination of swept values with its document; one without values if nothing is swept."""
    axes = _axes(document, ("sweep",), document.data.pop("sweep", None))
    if combinations(axes) > MOST_RUNS:
        problem = f"this makes {combinations(axes):,} runs, and the limit is {MOST_RUNS:,}."
        raise document.error(("sweep",), problem, "Try fewer values.")
    for values in _product(axes):
        variant = document.copy() if values else document
        for dotted, value in values.items():
            override(variant, dotted, value, document.place(("sweep", dotted)))
        yield values, variant


def combinations(axes: dict[str, list[Any]]) -> int:
    return math.prod(map(len, axes.values()))


def _product(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _axes(document: Document, key: Key, axes: Any) -> dict[str, list[Any]]:
    if not isinstance(axes, dict | None):
        document.complain(key, f"{axes!r} is not a mapping.", "Write `key: [value, value]` under it.")
        return {}
    valid = {name: values for name, values in (axes or {}).items() if isinstance(values, list) and values}
    repair = "List the values to try, such as [1, 2]. Write a nested key with dots: validation.horizon."
    for name, values in (axes or {}).items():
        if name not in valid:
            document.complain((*key, name), f"{values!r} is not a list of values.", repair)
    return valid
