"""What a report is made of. Blocks hold plain text: the template and the script do all the escaping."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

Values = NDArray[Any] | Sequence[Any]

INK, MUTED, ALERT = "ink", "muted", "alert"  # colours are the names of variables in report.css
PALETTE = tuple(f"colour-{number}" for number in range(8))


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


@dataclass(kw_only=True)
class Chart(Block):
    """Marks over one pair of axes."""

    kind = "chart"
    x_name: str
    y_name: str
    marks: list[Mark]
    size: Literal["short", "normal", "tall"] = "normal"
    spans: list[Span] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)  # horizontal reference lines
    targets: list[float] = field(default_factory=list)  # a reference line over each group of bars
    recent: Any = None  # open on the stretch from this x, with a button for the whole
    slider: bool = False
    log_x: bool = False
    log_y: bool = False
    from_zero: bool = False

    @property
    def legend(self) -> list[Mark]:
        first = {mark.name: mark for mark in reversed(self.marks) if mark.name}
        entries = [first[name] for name in dict.fromkeys(mark.name for mark in self.marks if mark.name)]
        return sorted(entries, key=lambda mark: mark.kind == "band") if len(entries) > 1 else []


@dataclass
class Cell:
    """A table cell with more than plain text."""

    text: str
    colour: str = ""  # of a swatch, or of the bar
    bar: float | None = None  # 0 to 1
    strong: bool = False


@dataclass(kw_only=True)
class TableBlock(Block):
    """Rows of text under headings."""

    kind = "table"
    columns: list[str]
    rows: Sequence[Sequence[str | Cell]]
    text_columns: Sequence[int] = (0,)  # the others hold numbers
    first_rows: int = 14  # the rest are behind a button

    @property
    def longest_barred(self) -> int:
        """Characters of the longest number beside a bar, so that the bars can line up."""
        cells = (cell for row in self.rows for cell in row if isinstance(cell, Cell) and cell.bar is not None)
        return max((len(cell.text) for cell in cells), default=0)

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[str | Cell]], **block: Any) -> "TableBlock":
        return cls(columns=list(columns), rows=list(zip(*columns.values(), strict=True)), **block)


@dataclass(kw_only=True)
class Bullets(Block):
    """A list of sentences."""

    kind = "bullets"
    items: Sequence[str]
    warning: bool = False


@dataclass(kw_only=True)
class Code(Block):
    """Text to copy, in a fixed-width font."""

    kind = "code"
    text: str
    folded: bool = False


@dataclass
class Headline:
    """A headline number."""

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
    figures: list[Headline]
    sections: list[Section]
    pickers: list[Picker] = field(default_factory=list)
    picker_note: str = ""
    warnings: int = 0
