"""The `dataset` and `resample` sections of a config."""

import re
from datetime import date
from os import PathLike, fspath
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from tsflow.core.calendar import moment_bounds
from tsflow.core.errors import InputError, suggest
from tsflow.core.frequency import WEEKDAYS, Frequency
from tsflow.core.options import OneOrMore, Options, reject
from tsflow.data.examples import EXAMPLES

Aggregate = Literal["sum", "mean", "median", "min", "max", "first", "last", "count"]
Interpolation = Literal["linear", "nearest", "previous", "spline"]

DATE_ORDERS = ("day first", "month first", "year first", "year week", "year quarter", "year span")
DATE_KEYWORDS = (*DATE_ORDERS, "unix", "excel", "step")


def _as_text(value: Any) -> Any:
    """YAML reads 2020 as a number and `true` as a flag, but here each stands for what a cell says."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | date) else value


def _column(value: Any) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | int) or (isinstance(value, int) and value < 0):
        reject(f"{value!r} is not a column.", "Give its name, or its position counted from 0.")
    return value


def _frequency(text: str) -> str:
    if Frequency.parse(text) is None:
        units = ("second", "minute", "hour", "day", "business day", "week", "month", "quarter", "year")
        reject(f"{text!r} is not a frequency.", f"{suggest(text, units)} Multiples read like '15 minutes'.")
    return text


def _moment(text: str) -> str:
    try:
        moment_bounds(text, steps=text.lstrip("-").isdigit())
    except InputError as error:
        reject(error.problem, error.repair)
    return text


def _example(name: str) -> str:
    if name not in EXAMPLES:
        reject(f"there is no example {name!r}.", suggest(name, EXAMPLES))
    return name


def _weekday(day: object) -> str:
    if (name := str(day).lower()) not in WEEKDAYS:
        reject(f"{name!r} is not a day of the week.", suggest(name, WEEKDAYS))
    return name


def _date_format(text: str) -> str:
    codes = re.findall("%(.?)", text)
    has_year, are_known = {*codes} & {*"YyG"}, {*codes} <= {*"aAbBdfGHIjmMpSuUVwWyYzZ"}
    if text not in DATE_KEYWORDS and not (has_year and are_known and len({*codes}) == len(codes)):
        repair = f"Write it like '%d/%m/%Y', or use one of: {', '.join(DATE_KEYWORDS)}."
        reject(f"{text!r} is not a strptime format with a year.", repair)
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError):
        reject(f"{name!r} is not a text encoding.", "Use a name such as cp1250, shift_jis or mac_roman.")
    return name


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        reject(f"{name!r} is not a time zone.", suggest(name, sorted(available_timezones()), 5))
    return name


FilePath = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda path: fspath(path) if isinstance(path, PathLike) else path),
]
Weekday = Annotated[str, PlainValidator(_weekday, json_schema_input_type=Literal[*WEEKDAYS])]
Text = Annotated[str, BeforeValidator(_as_text)]
Column = Annotated[str | int, PlainValidator(_column, json_schema_input_type=str | int)]
FrequencyName = Annotated[str, AfterValidator(_frequency)]
Moment = Annotated[Text, AfterValidator(_moment)]


class DatasetOptions(Options):
    """Where the data is and how to read it."""

    path: FilePath | None = Field(
        None,
        description="A csv, tsv, txt (also .gz), xlsx or parquet file, a glob of them, or a Parquet folder.",
    )
    example: Annotated[str, AfterValidator(_example)] | None = Field(
        None, description=f"A bundled data set: {', '.join(EXAMPLES)}."
    )
    time: OneOrMore[Column] | None = Field(
        None,
        description="The time column: a name, a 0-based position, or several such as [Year, Month]. "
        "[] numbers the rows. Default: the one column that can be it.",
    )
    target: Column | None = Field(
        None, description="The column to forecast. Default: the one numeric column left."
    )
    id: OneOrMore[Column] | None = Field(
        None, description="The columns that tell series apart, read verbatim and joined with '/'."
    )
    regressors: OneOrMore[Column] = Field(
        (),
        description="Columns known ahead: numbers, true/false or text categories. "
        "Their future comes from rows after the last target value, or from `future`.",
    )
    past_regressors: OneOrMore[Column] = Field((), description="Columns known only up to each cutoff.")
    static: OneOrMore[Column] = Field(
        (), description="Columns that describe a series, and never change within it."
    )
    mask: Column | None = Field(
        None, description="A true/false column: where true, the value is left out of training and of scores."
    )
    future: FilePath | None = Field(
        None, description="A file with the regressors' future values, by time and id."
    )
    layout: Literal["long", "wide"] | None = Field(
        None,
        description="long: a row per series and time. wide: a column per series. "
        "Default: long, unless the headers are dates or months.",
    )
    frequency: FrequencyName | None = Field(
        None, description="The data's own frequency, such as month or '15 minutes'. Default: inferred."
    )
    periods: OneOrMore[Annotated[float, Field(ge=1, le=1e7)]] | None = Field(
        None, description="Seasonal periods, after any resampling; [] for none. Default: from the frequency."
    )
    absent: Literal["missing", "zero", "skip", "closed"] | None = Field(
        None,
        description="What a period with no row means; skip takes the rows as consecutive, and closed "
        "skips only the times of the week that never have one. "
        "Default: zero for transactions and counts of events, "
        "skip for trading days, closed for opening hours, else missing.",
    )
    derive: Literal["log_return", "pct_change", "diff"] | None = Field(
        None, description="Makes this change from one value to the next, unscaled, the target."
    )
    start: Moment | None = Field(None, description="Leave out rows before this time.")
    end: Moment | None = Field(None, description="Leave out values after this time; 2020 includes all of it.")
    where: dict[Text, OneOrMore[Text]] = Field(
        default_factory=dict, description="Keep the rows whose column holds one of these values."
    )
    date_format: Annotated[str, AfterValidator(_date_format)] | None = Field(
        None,
        description="A strptime format such as '%d/%m/%Y', or one of: "
        f"{', '.join(DATE_KEYWORDS)}. Needed only where the file is ambiguous.",
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. Default: inferred.")
    sheet: Column | None = Field(
        None, description="A workbook's sheet, by name or 0-based position. Default: the one with data."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        None, description="The text encoding, such as cp1250. Default: inferred."
    )
    timezone: Annotated[str, AfterValidator(_timezone)] | None = Field(
        None, description="The zone of the local clock, such as Europe/Berlin. UTC offsets are moved to it."
    )
    missing: OneOrMore[Text] | None = Field(
        None,
        description="More cell values that mean missing, such as -200. "
        "A marker such as -999 far from all other values is found unasked, unless this is [].",
    )

    @model_validator(mode="after")
    def _one_source(self) -> "DatasetOptions":
        if self.path and self.example:
            reject("both path and example are given.", "Remove one of them.", at="example")
        if self.future and not self.regressors:
            reject("there are no regressors to read from it.", "Name them in `regressors`.", at="future")
        return self

    @property
    def step(self) -> Frequency | None:
        return Frequency.parse(self.frequency or "")

    def column_names(self) -> list[str]:
        """Every column that is given by name."""
        given = [*(self.time or ()), self.target, *(self.id or ()), *self.regressors, *self.past_regressors]
        return [name for name in (*given, *self.static, self.mask, *self.where) if isinstance(name, str)]


class ResampleOptions(Options):
    """A change of frequency."""

    every: FrequencyName = Field(
        description="The new frequency: minute, hour, day, week, month, quarter, year, "
        "a multiple such as '15 minutes', or a pandas alias."
    )
    how: Literal[Aggregate, Interpolation] | None = Field(
        None,
        description="The target's aggregate or, towards a finer frequency, its interpolation. "
        "Default: sum, or linear.",
    )
    columns: dict[Text, Literal[Aggregate, "mode"]] = Field(
        default_factory=dict, description="An aggregate for each regressor. Default: mean or, for text, mode."
    )
    week_start: Weekday | None = Field(None, description="The first day of a week. Default: monday.")
    coverage: float = Field(
        1.0,
        gt=0,
        le=1,
        description="The share of a period's values that its sum needs; "
        "for transactions, the share of the first and last period that the data must span.",
    )

    @property
    def step(self) -> Frequency:
        step = Frequency.parse(self.every)
        assert step
        return step
