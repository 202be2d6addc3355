"""The config that `tsflow init` writes: what a reading found, with the other candidates beside each guess."""

import os
import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from tsflow.core.errors import InputError, listing, suggest
from tsflow.core.frequency import DAY
from tsflow.data.calendars.arranging import IrregularTimesError
from tsflow.data.calendars.repeats import RepeatedTimesError
from tsflow.data.cells.numerals import UnreadCellsError
from tsflow.data.cells.times import read_times
from tsflow.data.coded import coded, combine
from tsflow.data.dataset import Dataset, load_dataset
from tsflow.data.examples import EXAMPLES
from tsflow.data.options import DatasetOptions, ResampleOptions
from tsflow.data.proposals import PROPOSED, propose_drivers, target_merit, time_merit
from tsflow.data.sources.files import open_path
from tsflow.data.sources.source import TableSource
from tsflow.data.sources.stacked_tables import SeveralTablesError
from tsflow.data.sources.workbook import SeveralSheetsError
from tsflow.data.tables.columns import UndecidedError, choose_columns, label_candidates
from tsflow.data.tables.misreads import DoubtfulMarkerError
from tsflow.data.tables.table import telling_apart, tidy_labels

_ORDER = (
    "path",
    "example",
    "sheet",
    "layout",
    "time",
    "target",
    "id",
    *PROPOSED,
    "missing",
    "date_format",
    "decimal",
)
_LEVELS = re.compile(r"temp|price|rate|level|speed|humid|pressure|weight|percent|%|close|index|score", re.I)
_CHOICES = {
    "dataset.date_format": ("date_format: day first", "date_format: month first"),
    "dataset.decimal": ('decimal: "."', 'decimal: ","'),
}
_REST = """
# Without `models`, it compares the default ones and their ensemble.
# models: [seasonal_naive, ets, arima]
# validation: {horizon: 12, folds: 3}
"""


@dataclass
class _Draft:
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
        return load_dataset(
            self.options, ResampleOptions.model_validate(self.resample) if self.resample else None
        )


def starter_config(
    data: Path | None,
    *,
    example: str | None = None,
    time: Sequence[str] | str | None = None,
    target: str | None = None,
    id: Sequence[str] | str | None = None,
    config_folder: Path,
) -> str:
    """`time`, `target` and `id` are as typed: a name, a position, or several with commas between."""
    if (data is None) == (example is None):
        raise InputError("init needs one source of data.", "Give a data file or --example NAME.")
    if example is not None and example not in EXAMPLES:
        raise InputError(f"there is no example {example!r}.", suggest(example, EXAMPLES))
    draft = _Draft({"example": example} if data is None else {"path": str(data.absolute())})
    typed = {
        key: [text] if isinstance(text, str) else list(text)
        for key, text in (("time", time), ("target", target), ("id", id))
        if text
    }
    _take_arguments(draft, typed)
    outcome = _settle(draft)
    if isinstance(outcome, Dataset):
        _record(draft, outcome)
        outcome = _propose_drivers(draft, outcome)
    if data is not None:
        with suppress(ValueError):  # no relative path leads to another drive
            draft.dataset["path"] = Path(
                os.path.relpath(data.absolute(), config_folder.absolute())
            ).as_posix()
    return _render(draft, outcome)


def _take_arguments(draft: _Draft, typed: dict[str, list[str]]) -> None:
    source = None
    if "path" in draft.dataset and any(
        re.search(r",|^\d+$", text) for texts in typed.values() for text in texts
    ):
        with suppress(SeveralSheetsError, SeveralTablesError):
            source = draft.source()

    def columns(text: str) -> list[str | int]:
        if source and source.matches(text):
            return [text]
        return [int(part) if part.isdecimal() else part for part in map(str.strip, text.split(","))]

    for key, texts in typed.items():
        found = [column for text in texts for column in columns(text)]
        draft.dataset[key] = found if key != "target" else found[0] if len(found) == 1 else texts[0]


def _settle(draft: _Draft) -> Dataset | InputError:
    """Reads the data, choosing where a run would stop. Returns the error that only the user can settle."""
    while True:
        before = (dict(draft.dataset), draft.resample)
        try:
            return draft.load()
        except SeveralSheetsError as error:
            draft.dataset["sheet"] = error.sheets[0]
            draft.comments["sheet"] = f"a guess; or {listing(error.sheets[1:], 20)}"
        except SeveralTablesError as error:
            if "target" in draft.dataset or not error.targets:
                raise
            draft.dataset["target"] = error.targets[0]
            draft.comments["target"] = f"a guess; other tables hold {listing(error.targets[1:], 20)}"
        except UndecidedError as error:
            _guess_column(draft, error)
        except UnreadCellsError as error:
            if len(error.cells) > 5 or "decimal" in error.repair:
                raise
            draft.dataset["missing"] = [*draft.dataset.get("missing", ()), *error.cells]
            draft.comments["missing"] = "these cells are not numbers; check that they mean no value"
            failure: InputError = error
        except DoubtfulMarkerError as error:
            known = [*draft.dataset.get("missing", ())]
            draft.dataset["missing"] = [*known, f"{error.marker:g}"] if error.marker < 0 else known
            draft.comments["missing"] = f"a guess; {error.problem} List it only if it means no value"
            failure = error
        except (RepeatedTimesError, IrregularTimesError) as error:
            _group_rows(draft, error)
            failure = error
        except InputError as error:
            if error.key not in _CHOICES:
                raise
            return error
        if before == (draft.dataset, draft.resample):
            raise failure


def _guess_column(draft: _Draft, error: UndecidedError) -> None:
    source, merit = draft.source(), target_merit if error.part == "target" else time_merit
    candidates = sorted(
        error.candidates, key=lambda columns: merit(source, source.find(columns[0], "")), reverse=True
    )
    guess = candidates[0]
    draft.dataset[error.part] = guess if error.part == "time" else guess[0]
    others = listing([_flow(columns) for columns in candidates if columns != guess], 20)
    draft.comments[error.part] = f"a guess; the other candidates: {others}"
    if error.part == "target":
        draft.comments["target"] += ". To forecast them all, put `layout: wide` in its place"


def _group_rows(draft: _Draft, error: InputError) -> None:
    """Rows that share a time are series if some columns tell them apart, and else transactions."""
    source = draft.source()
    columns = choose_columns(source, draft.options)
    if draft.resample or columns.headers or not columns.time:
        raise error
    labelling = label_candidates(source, columns)
    cells = source.read(dict.fromkeys([*columns.time, *(columns.ids or ()), *labelling], "text"))
    keys = [coded(cells[column]) for column in (*columns.time, *(columns.ids or ()))]
    labels = {column: tidy_labels(cells[column]) for column in labelling}
    height, times = keys[0].codes.size, int(combine(keys[: len(columns.time)])[0].max()) + 1
    if isinstance(error, RepeatedTimesError) and times > 0.95 * height and height > 40:
        raise error  # a few repeats in one series are a mistake to look at
    # An id has a row at most times, which an order number or a customer does not.
    labels = {column: each for column, each in labels.items() if 1 < len(each.labels) <= 4 * height / times}

    time = columns.time[0]
    ticks = (
        np.unique(read_times(cells[time], source.title(time), draft.options.date_format).ticks)
        if len(columns.time) == 1
        else np.zeros(1)
    )
    gaps = np.unique(np.diff(ticks), return_counts=True)[1]
    are_events = gaps.size > max(0.5 * gaps.sum(), 12)  # hardly two gaps between times are alike
    if "id" not in draft.dataset and not are_events and (ids := telling_apart(labels, keys)):
        chosen = [labels[column] for column in ids]
        is_unique = combine([*keys, *chosen])[0].max() + 1 >= 0.99 * height
        if is_unique and (combine(chosen)[0].max() + 1) * times <= 4 * height:
            draft.dataset["id"] = [source.reference(column) for column in sorted(ids)]
            return
    if labels and "id" not in draft.dataset:
        names = listing([_flow(source.reference(column)) for column in labels], 12)
        draft.comments["id"] = f"for a series each, name any of: {names}"
    _gather(draft, "mean" if _LEVELS.search(source.names[columns.values[0]]) else "sum")


def _gather(draft: _Draft, how: str) -> None:
    """The shortest period that mostly has rows, while that leaves enough periods to learn from."""
    draft.resample = {"every": "day", "how": how}
    daily = draft.load().panel
    filled = np.mean(np.nan_to_num(daily.values) != 0)
    days = (daily.calendar.times[-1] - daily.calendar.times[0]).astype(np.int64) // DAY
    if filled < 0.1 and days > 720:
        draft.resample = {"every": "month", "how": how}
    elif filled < 0.7 and days > 180:
        draft.resample = {"every": "week", "how": how}


def _record(draft: _Draft, dataset: Dataset) -> None:
    options = dataset.options
    if "example" in draft.dataset:
        return
    found = {"time": options.time, "target": options.target, "id": options.id, "sheet": options.sheet}
    draft.dataset |= {key: value for key, value in found.items() if value not in (None, ())}
    if options.layout == "wide":
        draft.dataset["layout"] = "wide"


def _propose_drivers(draft: _Draft, dataset: Dataset) -> Dataset:
    """Sets the keys that the file bears out, and offers the others. Returns the reading with them."""
    if "example" in draft.dataset:
        return dataset
    for proposal in propose_drivers(draft.source(), dataset):
        draft.comments[proposal.key] = proposal.comment
        draft.optional[proposal.key] = proposal.value
        if proposal.is_safe:
            with suppress(InputError):  # it stays an offer
                dataset = replace(draft, dataset=draft.dataset | {proposal.key: proposal.value}).load()
                draft.dataset[proposal.key] = draft.optional.pop(proposal.key)
    return dataset


def _flow(value: Any) -> str:
    """A value as YAML on one line. Text is quoted unless it is plainly a name."""
    if isinstance(value, list | tuple):
        return _flow(value[0]) if len(value) == 1 else f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str):
        return str(value)
    is_plain = re.fullmatch(r"([^\W\d]|\.\./)([\w./ -]*\w)?", value) and yaml.safe_load(value) == value
    return (
        value
        if is_plain
        else yaml.safe_dump(value, default_style='"', allow_unicode=True, width=1 << 30).strip()
    )


def _comment(text: str, indent: str = "") -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return [f"{indent}# {line}" for line in textwrap.wrap(printable, 96, break_on_hyphens=False)]


def _render(draft: _Draft, outcome: Dataset | InputError) -> str:
    found = [*outcome.reading, *map(str, outcome.warnings)] if isinstance(outcome, Dataset) else []
    lines = [*(line for text in found for line in _comment(text)), "dataset:"]
    for key in _ORDER:
        lines += (
            _comment(draft.comments[key] if key in PROPOSED else f"{key}: {draft.comments[key]}", "  ")
            if key in draft.comments
            else []
        )
        lines += [f"  {key}: {_flow(draft.dataset[key])}"] if key in draft.dataset else []
        lines += [f"  # {key}: {_flow(draft.optional[key])}"] if key in draft.optional else []
    if isinstance(outcome, InputError):
        lines += _comment(f"Choose one before running, since {outcome.problem}", "  ")
        lines += [f"  # {choice}" for choice in _CHOICES[outcome.key]]
    if draft.resample:
        lines += ["", "# The rows are not one a period, so they are gathered into periods.", "resample:"]
        lines += [f"  every: {draft.resample['every']}  # hour, day, week, month, quarter or year"]
        lines += [f"  how: {draft.resample['how']}  # sum, mean, median, min, max, first, last or count"]
    if "holidays" in draft.optional:
        lines += [
            "",
            *_comment(draft.comments["holidays"]),
            f"# holidays: {_flow(draft.optional['holidays'])}",
        ]
    return "\n".join(lines) + "\n" + _REST
