"""The models of an experiment: those listed, the ensembles' members, and whether the data suits them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from tsflow.config.experiment import DEFAULT_MODELS
from tsflow.core.errors import InputError, listing, suggest
from tsflow.core.panel import Panel
from tsflow.models.base import Candidate, Model
from tsflow.models.ensemble import Ensemble
from tsflow.models.recipe import default_members
from tsflow.models.registry import parse_model
from tsflow.transforms.base import Transform


@dataclass(frozen=True)
class Lineup:
    listed: dict[str, Candidate]  # on the leaderboard
    fitted: dict[str, Model]  # every model to fit, unlisted members too
    members: dict[str, dict[str, str]]  # by ensemble: its own name for each member, and the label in `fitted`
    asked_for: list[str]  # the labels in `fitted` that the config itself names

    def has_volatility(self, label: str) -> bool:
        model = self.fitted.get(label)
        return model is not None and bool(model.models_volatility or model.volatility)


def line_up(models: Mapping[str, Candidate] | None, panel: Panel, has_regressors: bool) -> Lineup:
    if models is None:
        has_season = any(
            round(period) > 1 and period < panel.lengths.max() for period in panel.calendar.periods
        )
        models = {
            name: parse_model(name) for name in DEFAULT_MODELS if has_season or name != "seasonal_naive"
        }
    fitted = {label: model for label, model in models.items() if isinstance(model, Model)}
    asked_for, members = list(fitted), {}
    for label, ensemble in models.items():
        if not isinstance(ensemble, Ensemble):
            continue
        if ensemble.members is None:
            chosen = default_members(panel.calendar, has_regressors)
            members[label] = {
                name: _label_of(parse_model(options, name), name, fitted) for name, options in chosen.items()
            }
        else:
            members[label] = {}
            for name in ensemble.members:
                listed = (
                    [name] if name in models else [other for other in models if other.startswith(f"{name}(")]
                )
                members[label] |= {other: other for other in listed} or {
                    name: _label_of(parse_model(name), name, fitted)
                }
            asked_for += members[label].values()
    return Lineup(dict(models), fitted, members, list(dict.fromkeys(asked_for)))


def _label_of(member: Candidate, name: str, fitted: dict[str, Model]) -> str:
    """The label of the model with these options, added to `fitted` if it is new."""
    assert isinstance(member, Model)
    label = next((label for label, model in fitted.items() if model == member), None)
    label = label or (f"{name} (member)" if name in fitted else name)
    fitted.setdefault(label, member)
    return label


def check_models(
    lineup: Lineup, shared: Sequence[Transform], panel: Panel, columns: Sequence[str]
) -> Iterator[InputError]:
    """What would make a model fail everywhere is the config's mistake, and is found before any fit."""
    known = [*panel.regressor_names, *panel.past_names, *columns]
    checked: set[object] = set()
    yield from outside_domain(shared, panel, "transforms", checked)
    for label in lineup.asked_for:
        model, key = lineup.fitted[label], f"models.{label.partition('(')[0]}"
        if all(transform.keeps_values for transform in shared):
            yield from outside_domain(model.transforms, panel, f"{key}.transforms", checked)
        for part in model.parts():
            for library in set(part.libraries()) - checked:
                checked.add(library)
                if find_spec(library) is None:
                    install = (
                        f'In the tsflow checkout: pip install ".[{part.extra}]"'
                        if part.extra
                        else "Install it."
                    )
                    yield InputError(f"{part.name} needs the package {library}.", install, key=key)
            for name in part.regressors or ():
                if name.strip().casefold() not in map(str.casefold, known):
                    repair = suggest(name, known) if known else "Name it in dataset.regressors."
                    yield InputError(
                        f"{name!r} is not a regressor of the data.", repair, key=f"{key}.regressors"
                    )
        if model.regressors and not any(part.takes_regressors or part.takes_past for part in model.parts()):
            yield InputError(
                f"{model.name} takes no regressors.",
                "Remove them, or use arima or regression.",
                key=f"{key}.regressors",
            )


def outside_domain(
    transforms: Sequence[Transform], panel: Panel, key: str, checked: set[object]
) -> Iterator[InputError]:
    for transform in transforms:
        outside = None if repr(transform) in checked else transform.outside_domain(panel.values)
        checked.add(repr(transform))
        if outside is not None and outside.any():
            row = int(outside.argmax())
            series = int(np.searchsorted(panel.offsets, row, "right")) - 1
            time = panel.calendar.label(int(panel.starts[series] + row - panel.offsets[series]))
            more = f", and {outside.sum() - 1:,} more like it" if outside.sum() > 1 else ""
            problem = f"{transform.name} cannot take {panel.values[row]:g}, the value of series {panel.names[series]!r} at {time}{more}."
            yield InputError(problem, transform.domain_repair, key=key)
        if not transform.keeps_values:
            return


def used_regressors(lineup: Lineup, names: Sequence[str]) -> list[int]:
    """Which of these known-ahead columns some model is given."""
    used: set[int] = set()
    for model in lineup.fitted.values():
        if any(part.takes_regressors for part in model.parts()):
            wanted = {
                name.strip().casefold() for name in (names if model.regressors is None else model.regressors)
            }
            used.update(index for index, name in enumerate(names) if name.casefold() in wanted)
    return sorted(used)


def final_horizon(lineup: Lineup, panel: Panel, asked: int | None, default: int) -> int:
    """How far to look ahead. Regressors' future values are never made up."""
    horizon = default if asked is None else asked
    if not (used := used_regressors(lineup, panel.regressor_names)):
        return horizon
    is_given = ~np.isnan(panel.future[:, :, used])
    reach = np.logical_and.accumulate(is_given, axis=1).sum(axis=1)
    if (least := int(reach.min())) >= horizon or (asked is None and least):
        return min(horizon, least)
    series, column = np.unravel_index(reach.argmin(), reach.shape)
    position = int(panel.starts[series] + panel.lengths[series]) + least
    missing = listing(
        [repr(panel.regressor_names[used[i]]) for i in np.flatnonzero(reach[series] == reach[series, column])]
    )
    raise InputError(
        f"forecasting {horizon} ahead needs future values of {missing}, but series {panel.names[series]!r} "
        f"has none for {panel.calendar.extended(position + 1).label(position)}.",
        "Add rows with an empty target, or name a file in dataset.future. For values not known ahead, use "
        f"past_regressors. Or set forecast.horizon: {least}, or forecast: false.",
        key="dataset.regressors",
    )
