"""The config that `tsflow init` writes: what a reading found, with the other candidates beside each guess."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsflow.core.errors import InputError, listing, suggest
from tsflow.core.frequency import DAY
from tsflow.core.options import listed
from tsflow.data.calendars.arranging import IrregularTimesError
from tsflow.data.calendars.repeats import RepeatedTimesError
from tsflow.data.cells.numerals import UnreadCellsError
from tsflow.data.cells.times import read_times
from tsflow.data.cells.words import LEVEL_WORDS
from tsflow.data.coded import coded, count_combinations, encode
from tsflow.data.dataset import Dataset
from tsflow.data.examples import EXAMPLES
from tsflow.data.init.draft import CHOICES, Draft, as_yaml, render
from tsflow.data.init.merits import target_merit, time_merit
from tsflow.data.init.proposals import propose_drivers
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.stacked_tables import SeveralTablesError
from tsflow.data.sources.workbook import SeveralSheetsError
from tsflow.data.tables.columns import UndecidedError, choose_columns, label_candidates
from tsflow.data.tables.markers import DoubtfulMarkerError
from tsflow.data.tables.table import telling_apart, tidy_labels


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
    draft = Draft({"example": example} if data is None else {"path": str(data.absolute())})
    typed = {"time": time, "target": target, "id": id}
    _take_arguments(draft, {key: listed(texts) for key, texts in typed.items() if texts})
    outcome = _settle(draft)
    if data is not None:
        if isinstance(outcome, Dataset):
            _record(draft, outcome.options)
            outcome = _propose_drivers(draft, outcome)
        with suppress(ValueError):  # no relative path leads to another drive
            relative = os.path.relpath(data.absolute(), config_folder.absolute())
            draft.dataset["path"] = Path(relative).as_posix()
    return render(draft, outcome)


def _take_arguments(draft: Draft, typed: dict[str, list[str]]) -> None:
    source = None
    may_be_no_names = any(re.search(r",|^\d+$", text) for texts in typed.values() for text in texts)
    if "path" in draft.dataset and may_be_no_names:
        with suppress(SeveralSheetsError, SeveralTablesError):
            source = draft.source()

    def columns(text: str) -> list[str | int]:
        if source and source.matches(text):
            return [text]
        return [int(part) if part.isdecimal() else part for part in map(str.strip, text.split(","))]

    for key, texts in typed.items():
        found = [column for text in texts for column in columns(text)]
        draft.dataset[key] = found if key != "target" else found[0] if len(found) == 1 else texts[0]


def _settle(draft: Draft) -> Dataset | InputError:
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
            if error.key not in CHOICES:
                raise
            return error
        if before == (draft.dataset, draft.resample):
            raise failure


def _guess_column(draft: Draft, error: UndecidedError) -> None:
    source, merit = draft.source(), target_merit if error.part == "target" else time_merit
    candidates = sorted(
        error.candidates, key=lambda columns: merit(source, source.find(columns[0], "")), reverse=True
    )
    guess = candidates[0]
    draft.dataset[error.part] = guess if error.part == "time" else guess[0]
    others = listing([as_yaml(columns) for columns in candidates if columns != guess], 20)
    draft.comments[error.part] = f"a guess; the other candidates: {others}"
    if error.part == "target":
        draft.comments["target"] += ". To forecast them all, put `layout: wide` in its place"


def _group_rows(draft: Draft, error: InputError) -> None:
    """Rows that share a time are series if some columns tell them apart, and else transactions."""
    source = draft.source()
    columns = choose_columns(source, draft.options)
    if draft.resample or columns.headers or not columns.time:
        raise error
    labelling = label_candidates(source, columns)
    cells = source.read(dict.fromkeys([*columns.time, *(columns.ids or ()), *labelling], "text"))
    keys = [coded(cells[column]) for column in (*columns.time, *(columns.ids or ()))]
    height, times = keys[0].codes.size, count_combinations(keys[: len(columns.time)])
    if isinstance(error, RepeatedTimesError) and times > 0.95 * height and height > 40:
        raise error  # a few repeats in one series are a mistake to look at
    # An id has a row at most times, which an order number or a customer does not.
    labelling = [column for column in labelling if len(encode(cells[column])[1]) <= 4 * height / times]
    labels = {column: each for column in labelling if len((each := tidy_labels(cells[column])).labels) > 1}

    are_events = False
    if len(columns.time) == 1:
        time = columns.time[0]
        ticks = read_times(cells[time], source.title(time), draft.options.date_format).ticks
        gaps = np.diff(np.unique(ticks))
        are_events = np.unique(gaps).size > max(0.5 * gaps.size, 12)  # hardly two gaps are alike
    if "id" not in draft.dataset and not are_events and (ids := telling_apart(labels, keys)):
        chosen = [labels[column] for column in ids]
        is_unique = count_combinations([*keys, *chosen]) >= 0.99 * height
        if is_unique and count_combinations(chosen) * times <= 4 * height:
            draft.dataset["id"] = [source.reference(column) for column in sorted(ids)]
            return
    if labels and "id" not in draft.dataset:
        names = listing([as_yaml(source.reference(column)) for column in labels], 12)
        draft.comments["id"] = f"for a series each, name any of: {names}"
    _gather(draft, "mean" if LEVEL_WORDS.search(source.names[columns.values[0]]) else "sum")


def _gather(draft: Draft, how: str) -> None:
    """The shortest period that mostly has rows, while that leaves enough periods to learn from."""
    draft.resample = {"every": "day", "how": how}
    daily = draft.load().panel
    filled = np.mean(np.nan_to_num(daily.values) != 0)
    days = np.ptp(daily.calendar.ticks) // DAY
    if filled < 0.1 and days > 720:
        draft.resample = {"every": "month", "how": how}
    elif filled < 0.7 and days > 180:
        draft.resample = {"every": "week", "how": how}


def _record(draft: Draft, options: DatasetOptions) -> None:
    found = {"time": options.time, "target": options.target, "id": options.id, "sheet": options.sheet}
    draft.dataset |= {key: value for key, value in found.items() if value not in (None, ())}
    if options.layout == "wide":
        draft.dataset["layout"] = "wide"


def _propose_drivers(draft: Draft, dataset: Dataset) -> Dataset:
    """Sets the keys that the file bears out, and offers the others. Returns the reading with them."""
    for proposal in propose_drivers(draft.source(), dataset):
        draft.comments[proposal.key] = proposal.comment
        draft.optional[proposal.key] = proposal.value
        if proposal.is_safe:
            with suppress(InputError):  # it stays an offer
                dataset = replace(draft, dataset=draft.dataset | {proposal.key: proposal.value}).load()
                draft.dataset[proposal.key] = draft.optional.pop(proposal.key)
    return dataset
