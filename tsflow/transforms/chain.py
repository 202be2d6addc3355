"""A model's transforms in order: its own, with the cleaning steps among them."""

from itertools import takewhile
from typing import NamedTuple

from tsflow.core.arrays import Floats
from tsflow.core.context import Context
from tsflow.transforms.base import UNCHANGED, FittedTransform, Transform
from tsflow.transforms.beside_regressors import NamedHolidays, RegressorSelection, UnexplainedShocks
from tsflow.transforms.closures import Closures
from tsflow.transforms.early_season import EarlySeason
from tsflow.transforms.shocks import Pulses, Shocks

Chain = tuple[Transform, ...]


class Layer(NamedTuple):
    """A fitted transform and its input."""

    options: Transform
    transform: FittedTransform
    y: Floats
    context: Context


Layers = dict[int, Layer]  # by place in the chain: the transforms that found something to do


def run_chain(
    chain: Chain, y: Floats, context: Context, earlier: Layers | None
) -> tuple[Layers, Floats, Context]:
    """Fits each transform, or renews the `earlier` one, and applies it."""
    layers = {}
    for index, options in enumerate(chain):
        if earlier is None:
            fitted = options.fit(y, context)
        else:
            fitted = options.renew(earlier[index].transform if index in earlier else UNCHANGED, y, context)
        if fitted is not UNCHANGED:
            layers[index] = Layer(options, fitted, y, context)
            y, context = fitted.apply(y, context), fitted.apply_to_context(context)
    return layers, y, context


def plain_chain(own: Chain, cleans: bool, pulses: tuple[str, ...]) -> Chain:
    """For a method without regressors. Peaks are judged once the regressors' effects are out."""
    hidden = (Pulses(names=pulses),) if pulses else ()
    return _around(own, cleans, (*hidden, EarlySeason(), Shocks()) if cleans else hidden)


def regressing_chain(own: Chain, cleans: bool, is_learner: bool, exempt: tuple[str, ...] | None) -> Chain:
    """For a method with regressors. Those not `exempt` must show an effect, unless that is None."""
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
