"""Turns the config's scenarios into future values of the regressors, and checks them against the data."""

from collections.abc import Iterator, Sequence

import numpy as np

from tsflow.backtest.options import ScenarioOptions
from tsflow.core.arrays import Bools, Floats
from tsflow.core.errors import InputError, find_name
from tsflow.core.notices import Notice
from tsflow.data.dataset import Dataset
from tsflow.pipeline.candidates import Candidates


class Scenario:
    """One scenario's `future`, laid out like the panel's, and the regressors that it `changes`."""

    def __init__(self, name: str, options: ScenarioOptions, dataset: Dataset, is_ahead: Bools) -> None:
        """`is_ahead` is (series, steps after its end): where the horizon is."""
        self.name, self.panel, self.key = name, dataset.panel, f"scenarios.{name}"
        steps, given = is_ahead.shape[1], dataset.panel.future
        self._plain = np.full((len(given), steps, given.shape[2]), np.nan)
        self._plain[:, : given.shape[1]] = given[:, :steps]
        future, self.changes = self._plain.copy(), set[str]()
        if not self.panel.regressor_names:
            raise InputError(
                "the data has no regressors to change.", "Name them in dataset.regressors.", key=self.key
            )
        if options.future:
            from tsflow.data.future import read_future

            plan = read_future(options.future, dataset, f"{self.key}.future", steps)
            future = np.where(np.isnan(plan), future, plan)
            is_changed = _differs(future, self._plain).any(axis=(0, 1))
            self.changes.update(np.array(self.panel.regressor_names)[is_changed].tolist())
        for written, value in options.set.items():
            column = self._column(written, "set")
            future[:, :, column] = self._coded(column, value, f"{self.key}.set.{written}")
        for written, factor in options.scale.items():
            column = self._column(written, "scale")
            if self.panel.regressor_names[column] in self.panel.categories:
                raise InputError(
                    f"{written!r} is text, and cannot be scaled.", "Use set.", key=f"{self.key}.scale"
                )
            future[:, :, column] *= factor
        self.future = np.where(is_ahead[..., None], future, self._plain)

    def check(self, candidates: Candidates, labels: Sequence[str]) -> None:
        """Refuses it if it names a regressor that none of these models uses."""
        for name in sorted(self.changes):
            if not any(candidates.reads(label, name) for label in labels):
                chosen = f"{labels[0]}, the model of forecast.csv, does not use"
                who = chosen if len(labels) == 1 else "no model uses"
                repair = "Name one that does in forecast.model, such as arima or the default ensemble."
                raise InputError(f"{who} {name!r}.", repair, key=self.key)

    def warnings(self) -> Iterator[Notice]:
        panel, is_changed = self.panel, _differs(self.future, self._plain)
        for column, name in enumerate(panel.regressor_names):
            seen = panel.regressors[:, column]
            values = np.where(is_changed[..., column], self.future[..., column], np.nan)
            if name in panel.categories:  # one series can learn from the others what a label does
                is_outside = ~np.isnan(values) & ~np.isin(values, seen)
            else:
                least, greatest = (
                    extreme.reduceat(seen, panel.offsets[:-1])[:, None] for extreme in (np.fmin, np.fmax)
                )
                is_outside = (values < least) | (values > greatest)
            if is_outside.any():
                yield Notice(
                    "scenario_outside",
                    "Scenario {scenario!r} takes {regressor!r} outside what the data has seen, at {count:,} "
                    "points, so its effect there is a guess. Series: {series}.",
                    scenario=self.name, regressor=name, count=int(is_outside.sum()),
                    series=[panel.names[i] for i in np.flatnonzero(is_outside.any(axis=1))],
                )  # fmt: skip
        if not is_changed.any():
            yield Notice(
                "scenario_same", "Scenario {scenario!r} changes no value in the horizon.", scenario=self.name
            )

    def _column(self, written: str, section: str) -> int:
        names, problem = self.panel.regressor_names, f"{written!r} is not in dataset.regressors."
        column = find_name(written, names, problem, f"{self.key}.{section}")
        self.changes.add(names[column])
        return column

    def _coded(self, column: int, value: bool | float | str, key: str) -> float:
        name = self.panel.regressor_names[column]
        if labels := self.panel.categories.get(name):
            if not isinstance(value, str):
                value = str(value).lower() if isinstance(value, bool) else f"{value:g}"
            return find_name(value, labels, f"{name!r} is never {value!r} in the data.", key)
        if isinstance(value, str):
            problem = f"{name!r} is a number or a flag, and {value!r} is text."
            raise InputError(problem, "Write a number, true or false.", key=key)
        return float(value)


def _differs(future: Floats, plain: Floats) -> Bools:
    return (future != plain) & ~np.isnan(future)
