"""What a report is made of. Blocks hold plain text: the template and the script do all the escaping."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tsflow.core.arrays import Bools, Ints, offsets_of
from tsflow.report import text

INK, MUTED, ALERT = "ink", "muted", "alert"  # colours are the names of variables in report.css
PALETTE = tuple(f"colour-{number}" for number in range(8))


@dataclass(frozen=True, eq=False)
class PerSeries:
    """An array for each series, of which the page shows the chosen one's. So one block serves them all."""

    values: NDArray[Any]
    offsets: Ints
    coarse: Bools | None = None  # the series whose numbers are stored only as finely as a chart shows them

    @classmethod
    def where(cls, present: Bools, *values: Any) -> "PerSeries":
        """For each series that is `present`, an item from each of `values`: arrays by series or constants."""
        items = np.column_stack([np.broadcast_to(one, present.shape)[present] for one in values])
        return cls(items.ravel(), offsets_of(present * len(values)))

    def of(self, series: int) -> NDArray[Any]:
        return self.values[self.offsets[series] : self.offsets[series + 1]]


Values = NDArray[Any] | Sequence[Any] | PerSeries


def values_of(values: Values, series: int) -> Any:
    return values.of(series) if isinstance(values, PerSeries) else values


@dataclass
class Mark:
    """One thing drawn on a chart. A band runs from `y` up to `upper`. A link is a line with no hover."""

    kind: Literal["line", "link", "points", "band", "bars", "stems"]
    x: Values
    y: Values
    name: str = ""  # marks that share a name share a legend entry
    colour: str = INK
    upper: Values | None = None
    labels: Values | None = None  # hover text for each point
    caption: str = ""  # hover text for the whole mark
    dashed: bool = False
    dotted: bool = False  # a line with a dot at each point
    width: float = 1.8
    opacity: float = 1.0
    hidden: bool = False  # until its legend entry is pressed


@dataclass
class Span:
    """A labelled stretch of the x axis, or a single place on it."""

    start: Any
    end: Any
    label: str = ""


@dataclass(kw_only=True)
class Block:
    """One titled item of a section."""

    title: str = ""
    note: str = ""
    wide: bool = True  # otherwise it shares a row
    when: dict[str, int] = field(default_factory=dict)  # shown only while these pickers have these choices
    needs: PerSeries | None = None  # shown only for a series that has some of these
    names_series: bool = False  # the title ends with "for" and the chosen series, if there are several


@dataclass(kw_only=True)
class Chart(Block):
    """Marks over one pair of axes."""

    kind = "chart"
    x_name: str
    y_name: str
    marks: list[Mark]
    size: Literal["short", "normal", "tall"] = "normal"
    spans: list[Span] = field(default_factory=list)
    cutoffs: Values = ()  # vertical reference lines
    levels: list[float] = field(default_factory=list)  # horizontal reference lines
    targets: list[float] = field(default_factory=list)  # a reference line over each group of bars
    recent: Values = ()  # if it holds an x, open on the stretch from there, with a button for the whole
    slider: bool = False
    stacked: bool = False
    log_x: bool = False
    log_y: bool = False
    from_zero: bool = False

    @property
    def zooms(self) -> bool:
        return len(self.recent.values if isinstance(self.recent, PerSeries) else self.recent) > 0

    @property
    def legend(self) -> list[Mark]:
        first = {mark.name: mark for mark in reversed(self.marks) if mark.name}
        entries = [first[name] for name in dict.fromkeys(mark.name for mark in self.marks if mark.name)]
        entries.sort(key=lambda mark: mark.kind == "band")
        return entries if len(entries) > 1 or self.stacked else []


@dataclass
class Cell:
    """A table cell with more than plain text."""

    text: str
    colour: str = ""  # of a swatch, or of the bar
    bar: float | None = None  # 0 to 1
    strong: bool = False
    is_series: bool = False  # a link that opens the series of this name


@dataclass
class Numbers:
    """A column of numbers, or of ranges up to `upper`, for each series."""

    values: PerSeries
    like: PerSeries | float  # the number whose four digits set the decimals; 0 gives each value its own
    upper: PerSeries | None = None
    signed: bool = False
    unit: str = ""

    def of(self, series: int) -> list[str]:
        """The twin of `cellTexts` in tables.js: the first series shown must be readable without a script."""
        like = self.like.of(series)[0] if isinstance(self.like, PerSeries) else self.like

        def spelled(value: float) -> str:
            sign, unit = "+" * (self.signed and value > 0), self.unit * (not text.is_missing(value))
            return sign + text.number(value, like=like) + unit

        ends = [map(spelled, end.of(series).tolist()) for end in (self.values, self.upper) if end]
        return [" to ".join(cell) for cell in zip(*ends, strict=True)]


TextColumns = dict[str, Sequence[str | Cell]]  # by heading
SeriesColumns = dict[str, PerSeries | Numbers]


@dataclass(kw_only=True)
class TableBlock(Block):
    """Rows of text under headings. With `sources`, the rows are those of the chosen series."""

    kind = "table"
    columns: list[str]
    rows: Sequence[Sequence[str | Cell]]
    sources: Sequence[PerSeries | Numbers] = ()  # one for each column
    text_columns: Sequence[int] = (0,)  # the others hold numbers
    first_rows: int = 14  # the rest are behind a button
    is_index: bool = False  # the list of series, which the reader searches and sorts

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[str | Cell]], **block: Any) -> "TableBlock":
        return cls(columns=list(columns), rows=list(zip(*columns.values(), strict=True)), **block)

    @classmethod
    def by_series(cls, columns: SeriesColumns, opening: int, **block: Any) -> "TableBlock":
        """The first column holds text. `opening` is the series that the page opens on."""
        sources = list(columns.values())
        texts = [index for index, source in enumerate(sources) if isinstance(source, PerSeries)]
        cells = {heading: list(source.of(opening)) for heading, source in columns.items()}
        return cls.of(cells, sources=sources, text_columns=texts, needs=sources[0], **block)

    @property
    def longest_barred(self) -> int:
        """Characters of the longest number beside a bar, so that the bars can line up."""
        cells = (cell for row in self.rows for cell in row if isinstance(cell, Cell) and cell.bar is not None)
        return max((len(cell.text) for cell in cells), default=0)

    @cached_property
    def characters(self) -> int:
        """About how wide it is with its headings and its long texts wrapped. Print scales it by this."""
        widths = [max(map(len, heading.split()), default=0) for heading in self.columns]
        for index, column in enumerate(zip(*self.rows, strict=True)):
            longest = max(len(cell if isinstance(cell, str) else cell.text) for cell in column)
            widths[index] = max(widths[index], min(longest, 24) if index in self.text_columns else longest)
        return sum(widths) + 2 * len(widths) + 8 * bool(self.longest_barred)


@dataclass(kw_only=True)
class Bullets(Block):
    """A list of sentences."""

    kind = "bullets"
    items: Sequence[str] | PerSeries
    warning: bool = False

    @classmethod
    def where(cls, applies: Bools, sentence: str | Sequence[str], **block: Any) -> "Bullets":
        """One sentence for the series that it applies to, or one for each of them."""
        return cls(items=PerSeries.where(applies, np.array(sentence, object)), **block)

    def __post_init__(self) -> None:
        if isinstance(self.items, PerSeries):
            self.needs = self.items


@dataclass(kw_only=True)
class Code(Block):
    """Text to copy, in a fixed-width font."""

    kind = "code"
    text: str
    folded: bool = False


@dataclass
class Headline:
    """A figure at the head of the page."""

    label: str
    value: str
    detail: str = ""


@dataclass
class Picker:
    """A menu that decides which blocks are shown."""

    key: str
    label: str
    choices: list[str]
    chosen: int = 0


@dataclass
class Section:
    """Blocks under a heading that the page links to."""

    title: str
    blocks: Sequence[Block]
    note: str = ""
    picker: Picker | None = None  # one that concerns this section alone


@dataclass
class Page:
    """A whole report: its answer first, then its sections."""

    kind: str
    title: str
    facts: list[str]
    answer: str
    detail: str
    headlines: list[Headline]
    sections: list[Section]
    pickers: list[Picker] = field(default_factory=list)
    warnings: int = 0
    unit: str = "step"  # of the data's frequency, which decides how charts spell a time
