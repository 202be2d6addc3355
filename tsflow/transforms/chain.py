"""Where the steps that nobody asked for go among a model's own transforms."""

from itertools import takewhile

from tsflow.transforms.base import Transform
from tsflow.transforms.beside_regressors import NamedHolidays, RegressorSelection, UnexplainedShocks
from tsflow.transforms.closures import Closures
from tsflow.transforms.early_season import EarlySeason
from tsflow.transforms.shocks import Pulses, Shocks

Chain = tuple[Transform, ...]


def plain_chain(own: Chain, cleans: bool, pulses: tuple[str, ...]) -> Chain:
    """For a method without regressors. Peaks are judged once the regressors' effects are out."""
    hidden = (Pulses(names=pulses),) if pulses else ()
    return _around(own, cleans, (*hidden, EarlySeason(), Shocks()) if cleans else hidden)


def regressing_chain(own: Chain, cleans: bool, is_learner: bool, exempt: tuple[str, ...] | None) -> Chain:
    """For a method with regressors. With `exempt` None, it keeps them all."""
    selection = () if exempt is None else (RegressorSelection(exempt=exempt),)
    aids = () if is_learner else (*selection, NamedHolidays())
    return _around(
        own, cleans, (*aids, EarlySeason(beside_regressors=True), UnexplainedShocks()) if cleans else ()
    )


def _around(own: Chain, cleans: bool, added: Chain) -> Chain:
    """Closures come before any change of the values, and `added` after the last use of regressors."""
    raw = len(list(takewhile(lambda transform: transform.keeps_values, own)))
    regressed = max((i + 1 for i, transform in enumerate(own) if transform.takes_regressors), default=raw)
    closures = (Closures(),) if cleans else ()
    return (*own[:raw], *closures, *own[raw:regressed], *added, *own[regressed:])
