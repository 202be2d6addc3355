"""Text and tables on the terminal. Users' text is never markup, and never a control sequence."""

import errno
import json
import math
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from datetime import datetime
from io import StringIO
from typing import Any, TextIO

WIDTH = 80
MOST_ROWS = 20  # with its header, a table then fits one screen
WIDEST_LABEL = 30  # a longer one folds
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def clean(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def write(text: str, stream: TextIO) -> None:
    """A reader that has gone, such as `head` or a closed terminal, does not stop the command."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # the last is Windows' broken pipe
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: str = "", error: bool = False, wrap: bool = True) -> None:
    for line in clean(text).split("\n"):
        if wrap:
            line = textwrap.fill(
                line, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
        write(f"{line}\n", sys.stderr if error else sys.stdout)


def show_json(value: object) -> None:
    """In ASCII, which reads the same whatever encoding a Windows shell takes it to be in."""
    from tsflow.rundir.folder import to_json

    write(json.dumps(json.loads(to_json(value)), indent=1) + "\n", sys.stdout)


def cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and 1e4 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.4g}" if 1e-4 <= abs(value) < 1e4 else f"{value:.3g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(":00").removesuffix(" 00:00")
    return clean(str(value)).replace("\n", " ")


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]], highlight: int | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, name in enumerate(header):
        is_number = all(isinstance(row[index], int | float | None) for row in rows)
        table.add_column(
            Text(clean(name)), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold"
        )
    for index, row in enumerate(rows):
        table.add_row(*(Text(cell(value)) for value in row), style="bold" if index == highlight else None)
    console = Console(
        file=StringIO(), force_terminal=sys.stdout.isatty(), width=None if sys.stdout.isatty() else WIDTH
    )
    console.print(table)
    write(console.file.getvalue(), sys.stdout)  # type: ignore[attr-defined]


def show_rows(rows: Sequence[dict[str, Any]], columns: Sequence[str], highlight: int | None = None) -> None:
    """The first of these rows, and a count of the rest."""
    show_table(columns, ([row.get(name) for name in columns] for row in rows[:MOST_ROWS]), highlight)
    if len(rows) > MOST_ROWS:
        say(f"... and {len(rows) - MOST_ROWS:,} more")


def show_scores(rows: list[dict[str, Any]], asked: list[str], last: list[str]) -> None:
    """The ranking metric, which is first in `asked`, then as many others as there is room for."""

    def width(name: str) -> int:
        return 2 + min(WIDEST_LABEL, max(len(name), *(len(cell(row[name])) for row in rows[:MOST_ROWS])))

    widest_interval = [name for name in rows[0] if name.startswith("coverage_")][-1:]
    columns = ["rank", "model", asked[0]]
    for name in (f"test_{asked[0]}", *asked, "mape", "mase", "rmse", *widest_interval, "smape"):
        if name in rows[0] and name not in columns and sum(map(width, [*columns, name, *last])) <= WIDTH:
            columns.append(name)
    show_rows(rows, [*columns, *last], highlight=0)
