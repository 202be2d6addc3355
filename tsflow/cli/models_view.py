"""The model types on the terminal."""

from tsflow.cli.terminal import say, show_table
from tsflow.config.reference import option_rows, own_options, summary
from tsflow.core.errors import InputError, suggest
from tsflow.models.base import Model
from tsflow.models.registry import MODELS

NOTES = {
    "takes_regressors": "Takes regressors.",
    "takes_past": "Takes past regressors.",
    "extra": "An optional extra.",
}


def show_types() -> None:
    rows = []
    for name in MODELS.names():
        cls = MODELS[name]
        notes = [note for flag, note in NOTES.items() if getattr(cls, flag, False)]
        rows.append([name, " ".join([summary(cls), *notes]), ", ".join(own_options(cls))])
    show_table(["type", "what it does", "options"], rows)
    say(f"\nAll but ensemble and given also take {', '.join(own_options(Model))} and grid.")
    say("`tsflow models TYPE` explains a type's options.")


def show_type(name: str) -> None:
    if name not in MODELS.names():
        raise InputError(f"unknown model type {name!r}.", suggest(name, MODELS.names()))
    cls = MODELS[name]
    say(f"{name}: {summary(cls)}\n")
    for owner in (cls, Model) if issubclass(cls, Model) else (cls,):
        for option, values, default, text in option_rows(owner):
            say(f"{option} ({values}{default and f'; default {default}'}): {text}")
