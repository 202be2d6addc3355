"""A config in the making, and its text."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

import yaml

from tsflow.core.errors import InputError
from tsflow.data.dataset import Dataset, load_dataset
from tsflow.data.init.proposals import PROPOSED
from tsflow.data.options import DatasetOptions, ResampleOptions
from tsflow.data.sources.files import open_path
from tsflow.data.sources.source import TableSource

_ORDER = ("path", "example", "sheet", "layout", "time", "target", "id", *PROPOSED, "missing")
CHOICES = {
    "dataset.date_format": ("date_format: day first", "date_format: month first"),
    "dataset.decimal": ('decimal: "."', 'decimal: ","'),
}
_REST = """
# Without `models`, it compares the default ones and their ensemble.
# models: [seasonal_naive, ets, arima]
# validation: {horizon: 12, folds: 3}
"""


@dataclass
class Draft:
    """The config so far, with a comment for each guess."""

    dataset: dict[str, Any]
    resample: dict[str, str] | None = None
    comments: dict[str, str] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)  # keys that are written as comments

    @property
    def options(self) -> DatasetOptions:
        return DatasetOptions(**self.dataset)

    def source(self) -> TableSource:
        return open_path(self.dataset["path"], self.options)

    def load(self) -> Dataset:
        resample = ResampleOptions.model_validate(self.resample) if self.resample else None
        return load_dataset(self.options, resample)


def as_yaml(value: Any) -> str:
    """A value as YAML on one line. Text is quoted unless it is plainly a name."""
    if isinstance(value, list | tuple):
        return as_yaml(value[0]) if len(value) == 1 else f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_yaml(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"([^\W\d]|\.\./)([\w./ -]*\w)?", value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=1 << 30).strip()


def _comment(text: str, indent: str = "") -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return [f"{indent}# {line}" for line in textwrap.wrap(printable, 96, break_on_hyphens=False)]


def render(draft: Draft, outcome: Dataset | InputError) -> str:
    found = [*outcome.reading, *map(str, outcome.warnings)] if isinstance(outcome, Dataset) else []
    lines = [*(line for text in found for line in _comment(text)), "dataset:"]
    for key in _ORDER:
        if comment := draft.comments.get(key):
            lines += _comment(comment if key in PROPOSED else f"{key}: {comment}", "  ")
        if key in draft.dataset:
            lines.append(f"  {key}: {as_yaml(draft.dataset[key])}")
        if key in draft.optional:
            lines.append(f"  # {key}: {as_yaml(draft.optional[key])}")
    if isinstance(outcome, InputError):
        lines += _comment(f"Choose one before running, since {outcome.problem}", "  ")
        lines += [f"  # {choice}" for choice in CHOICES[outcome.key]]
    if draft.resample:
        lines += ["", "# The rows are not one a period, so they are gathered into periods.", "resample:"]
        lines += [f"  every: {draft.resample['every']}  # hour, day, week, month, quarter or year"]
        lines += [f"  how: {draft.resample['how']}  # sum, mean, median, min, max, first, last or count"]
    if "holidays" in draft.optional:
        lines += ["", *_comment(draft.comments["holidays"])]
        lines.append(f"# holidays: {as_yaml(draft.optional['holidays'])}")
    return "\n".join(lines) + "\n" + _REST
