"""Whether the models suit the data. What would fail everywhere is a mistake, found before any fit."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import takewhile

from tsflow.backtest.cases import TrainingData
from tsflow.core.errors import InputError, listing, suggest
from tsflow.core.panel import Panel
from tsflow.models.base import Model
from tsflow.pipeline.candidates import Candidates
from tsflow.transforms.base import Transform

LONGEST_SECOND_STAGE = 2500  # periods ahead; carrying errors through the first model costs their cube


def model_mistakes(candidates: Candidates, training: TrainingData, reach: int) -> Iterator[InputError]:
    """`reach` is the furthest lead of any forecast."""
    panel, shared = training.panel, candidates.shared
    columns = [*panel.regressor_names, *panel.past_names, *training.calendar_columns]
    yield from domain_mistakes(shared, panel, "transforms")
    sees_raw_values = all(transform.keeps_values for transform in shared)
    checked_chains, is_installed = set(), cache(lambda library: find_spec(library) is not None)
    for label, model in candidates.fitted.items():
        if label in candidates.unasked:
            continue
        key = f"models.{label}"
        if sees_raw_values and repr(model.transforms) not in checked_chains:
            checked_chains.add(repr(model.transforms))
            yield from domain_mistakes(model.transforms, panel, f"{key}.transforms")
        yield from _regressor_mistakes(model, columns, f"{key}.regressors")
        if (model.residuals or model.volatility) and reach > LONGEST_SECOND_STAGE:
            option = "residuals" if model.residuals else "volatility"
            problem = (
                f"it reaches at most {LONGEST_SECOND_STAGE:,} periods ahead, and the run needs {reach:,}."
            )
            yield InputError(problem, "Shorten the horizon, resample, or remove it.", key=f"{key}.{option}")
        for part in model.parts():
            if missing := [library for library in part.libraries() if not is_installed(library)]:
                problem = f"{part.name} needs {listing(missing)}, not installed here."
                install = f'In the tsflow checkout: pip install ".[{part.extra}]"'
                yield InputError(problem, install if part.extra else "Install it.", key=key)


def domain_mistakes(transforms: Sequence[Transform], panel: Panel, key: str) -> Iterator[InputError]:
    """For the transforms that see the raw values: up to the first one that changes them."""
    keeping = len(list(takewhile(lambda transform: transform.keeps_values, transforms)))
    for transform in transforms[: keeping + 1]:
        outside = transform.outside_domain(panel.values)
        if outside is None or not outside.any():
            continue
        row = int(outside.argmax())
        series = panel.series_of(row)
        time = panel.calendar.label(int(panel.starts[series] + row - panel.offsets[series]))
        more = f", and {outside.sum() - 1:,} more like it" if outside.sum() > 1 else ""
        value = f"{panel.values[row]:g}, the value of series {panel.names[series]!r} at {time}"
        yield InputError(f"{transform.name} cannot take {value}{more}.", transform.domain_repair, key=key)


def _regressor_mistakes(model: Model, columns: Sequence[str], key: str) -> Iterator[InputError]:
    for name in (name for part in model.parts() for name in part.regressors or ()):
        if name.strip().casefold() not in map(str.casefold, columns):
            repair = suggest(name, columns) if columns else "Name it in dataset.regressors."
            yield InputError(f"{name!r} is not a regressor of the data.", repair, key=key)
    if model.regressors and not (model.reads_regressors or any(part.takes_past for part in model.parts())):
        yield InputError(
            f"{model.name} takes no regressors.", "Remove them, or use arima or regression.", key=key
        )


def unused_regressors(candidates: Candidates, training: TrainingData) -> list[str]:
    parts = [part for model in candidates.fitted.values() for part in model.parts()]
    unused = []
    if not candidates.regressor_readers():
        unused += [*training.panel.regressor_names, *training.calendar_columns]
    if not any(part.takes_past for part in parts):
        unused += training.panel.past_names
    return unused
