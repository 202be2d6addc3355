"""The models of an experiment: those listed, and the ensembles' members."""

from dataclasses import dataclass, field, replace

from tsflow.backtest.cases import TrainingData
from tsflow.backtest.rounds import keeps_estimates
from tsflow.combine.weights import learns_weights
from tsflow.config.experiment import DEFAULT_MODELS, Experiment
from tsflow.core.panel import Panel
from tsflow.models.base import Candidate, Model
from tsflow.models.ensemble import Ensemble
from tsflow.models.recipe import members_for, suits_network
from tsflow.models.registry import parse_model
from tsflow.transforms.base import Transform


@dataclass(frozen=True)
class Candidates:
    """What is ranked, and what must be fitted for that."""

    listed: dict[str, Candidate]  # on the leaderboard
    fitted: dict[str, Model]  # every model to fit, unlisted members too
    shared: tuple[Transform, ...]
    # By ensemble: each member's name, and its label in `fitted`.
    members: dict[str, dict[str, str]] = field(default_factory=dict)
    unasked: set[str] = field(default_factory=set)  # the labels that only the default ensemble brought in

    def only(self, label: str) -> "Candidates":
        """One listed model, with its members."""
        members = {label: self.members[label]} if label in self.members else {}
        needed = {label, *members.get(label, {}).values()}
        fitted = {own: model for own, model in self.fitted.items() if own in needed}
        return replace(self, listed={label: self.listed[label]}, fitted=fitted, members=members)

    def has_volatility(self, label: str) -> bool:
        model = self.fitted.get(label)
        return model is not None and bool(model.models_volatility or model.volatility)

    def keeps_own_intervals(self, label: str) -> bool:
        """By default. Rescaling Croston's quantiles would turn its counts into fractions."""
        return self.has_volatility(label) or (label in self.fitted and self.fitted[label].name == "croston")

    def learns_spread(self, label: str, panel: Panel) -> bool:
        """Whether its quantiles come from the direct learner, alone or as a part for every series."""
        if label in self.members:
            return "network" in self.members[label] and suits_network(panel)
        return label in self.fitted and keeps_estimates(self.fitted[label])

    def may_be_shown(self, label: str) -> bool:
        """False for the default ensemble's own variants. A plain type shares fits with runs that list it."""
        return label not in self.unasked or self.fitted[label] == parse_model(self.fitted[label].name)

    def regressor_readers(self) -> list[Model]:
        is_shared = any(transform.takes_regressors for transform in self.shared)
        return [model for model in self.fitted.values() if is_shared or model.reads_regressors]

    def reads(self, label: str, regressor: str) -> bool:
        """Whether a listed model, or one of its members, is given this regressor."""
        labels, readers = self.members.get(label, {label: label}).values(), self.regressor_readers()
        return any(self.fitted.get(own) in readers and self.fitted[own].selects(regressor) for own in labels)

    def using_every_driver(self, training: TrainingData) -> list[str]:
        """The listed models that read all that the config names. The default ensemble does."""
        panel, readers = training.panel, self.regressor_readers()
        return [
            label
            for label, model in self.listed.items()
            if not isinstance(model, Model)
            or (
                (model in readers or not (panel.regressor_names or training.calendar_columns))
                and (model.takes_past or not panel.past_names)
                and (model.learns_across or not panel.static)
            )
        ]

    def learns_weights(self) -> bool:
        return any(
            isinstance(one, Ensemble) and learns_weights(one, self.members[label])
            for label, one in self.listed.items()
        )

    def baselines(self) -> list[str]:
        """The listed naive models that have no options."""
        plain = (parse_model("naive"), parse_model("seasonal_naive"))
        return [label for label, model in self.listed.items() if model in plain]

    def add_named_members(self, ensemble: str, names: tuple[str, ...]) -> None:
        """A name is a label or a type."""
        members = {
            name: name if name in self.listed else self._label_of(parse_model(name), name) for name in names
        }
        self.members.setdefault(ensemble, {}).update(members)
        self.unasked.difference_update(members.values())

    def add_default_members(self, ensemble: str, options: dict[str, object]) -> None:
        before = set(self.fitted)
        self.members[ensemble] = {
            name: self._label_of(parse_model(own, name), name) for name, own in options.items()
        }
        self.unasked.update(self.fitted.keys() - before)

    def _label_of(self, member: Candidate, name: str) -> str:
        """The label of the model with these options, which is added if it is new."""
        assert isinstance(member, Model)
        label = next((label for label, model in self.fitted.items() if model == member), None)
        if label is None:
            label = f"{name} (member)" if name in self.fitted or name in self.listed else name
            self.fitted[label] = member
        return label


def list_candidates(experiment: Experiment, shared: tuple[Transform, ...], panel: Panel) -> Candidates:
    listed = experiment.models or _default_models(experiment, panel)
    candidates = Candidates(
        listed, {label: model for label, model in listed.items() if isinstance(model, Model)}, shared
    )
    has_event_columns = any(event.treat in ("pulse", "step") for event in experiment.events.values())
    has_regressors = bool(panel.regressor_names or experiment.holidays or has_event_columns)
    for label, ensemble in listed.items():
        if isinstance(ensemble, Ensemble) and ensemble.members:
            candidates.add_named_members(label, ensemble.members)
        elif isinstance(ensemble, Ensemble):
            candidates.add_default_members(label, members_for(panel, has_regressors))
            candidates.add_named_members(label, ensemble.add)
    return candidates


def _default_models(experiment: Experiment, panel: Panel) -> dict[str, Candidate]:
    has_season = any(1 < round(period) < panel.lengths.max() for period in panel.calendar.periods)
    wants_season = has_season or experiment.forecast.model == "seasonal_naive"
    return {name: parse_model(name) for name in DEFAULT_MODELS if wants_season or name != "seasonal_naive"}
