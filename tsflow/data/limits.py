"""Sizes past which input is refused at once. docs/data.md states them."""

from tsflow.core.errors import InputError

EXPANSION = 200  # how many times its size a compressed file may unpack to
EXPANSION_FLOOR = 100_000_000  # bytes, below which any expansion is harmless
SHEET_CELLS = 100_000_000  # in the rectangle from A1 to a sheet's last filled row and column
ROWS = 1_000_000_000
CATEGORIES = 200  # of a text regressor: models get a column for each
SPARSENESS = 100  # calendar positions for each distinct time, and panel values for each row
CALENDAR_FLOOR = 1_000_000  # positions, below which any sparseness is harmless
PANEL_FLOOR = 100_000_000  # values, likewise


def check_expansion(label: str, packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION * packed, EXPANSION_FLOOR):
        raise InputError(
            f"{label} expands to over {EXPANSION} times its size, the limit for a compressed file.",
            "If it really is data, unpack it or save it as CSV first.",
            key="dataset.path",
        )


def check_rows(label: str, rows: int) -> None:
    if rows > ROWS:
        problem = f"{label} has {rows:,} rows; the limit is {ROWS:,}."
        raise InputError(problem, "Split it into several runs.", key="dataset.path")


def check_calendar(positions: int, times: int, frequency: object) -> None:
    if positions > max(SPARSENESS * times, CALENDAR_FLOOR):
        raise InputError(
            f"by {frequency}, {times:,} distinct times make a calendar of {positions:,} periods; "
            f"the limit is {SPARSENESS} periods a time.",
            "Check the first and last times, or choose a coarser dataset.frequency or resample.every.",
            key="dataset.frequency",
        )


def check_panel(values: int, rows: int) -> None:
    if values > max(SPARSENESS * rows, PANEL_FLOOR):
        raise InputError(
            f"with their gaps, {rows:,} rows make {values:,} values; the limit is {SPARSENESS} values a row.",
            "Check dataset.id, or choose a coarser resample.every.",
            key="dataset.id",
        )
