"""One written date or clock time at a time: its words and digits, and what they can mean."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from enum import IntEnum
from typing import NamedTuple

from tsflow.core.frequency import HOUR, MINUTE, SECOND, WEEKDAYS
from tsflow.data.cells.numerals import plain
from tsflow.data.options import DATE_ORDERS

DAY_FIRST, MONTH_FIRST, YEAR_FIRST, YEAR_WEEK, YEAR_QUARTER, YEAR_SPAN = DATE_ORDERS

_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei maj",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus augusti",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 5, len(name))
    if name[:length] != "jui"  # juin or juillet
}
_FILLERS = frozenset(
    [day[:length] for day in WEEKDAYS for length in (2, 3, 4, 5, 9)]
    + re.findall(r"\w+", "montag dienstag mittwoch donnerstag freitag samstag sonntag di mi do so")
    + re.findall(r"\w+", "st nd rd er of de del at fy cy yr y x ending commencing beginning 年 月 日")
)
# Quarters, weeks, half years and months.
_UNIT_WORDS = {"q": "q qtr quarter quartal k t", "w": "w wk week kw cw", "h": "h s", "m": "m mm"}
_UNIT_LETTERS = {word: letter for letter, words in _UNIT_WORDS.items() for word in words.split()}
_RANGE = re.compile(r"(?<=.{5})\s(?:-|to|bis)\s.{5,}|(?<=\d{4}-\d\d-\d\d)/\d{4}-.*|\s?[\[(].*[\])]$|\*+$")
_LOOSE_CLOCK = re.compile(r"(?<=\d\d)[ T]+(\d\d?\.\d\d(?:\.\d\d)?|\d\d? ?[AaPp][Mm]|(?<=T)\d{6}Z?)$")
_DAY = (
    r"^(\d{8}|\d{4}[-/.]\d\d[-/.]\d\d"
    r"|(?:\d\d?[-/.]\d\d?[-/.]|\d\d?[-/]?[A-Za-z]{3}[-/]?)\d\d(?:\d\d)?)"
)
# How programs write times, and the usual spelling of each. Both Python and Arrow take these patterns.
RESPELLINGS = (
    (_DAY + r"[-:_](\d\d:\d\d)", r"\1 \2"),  # 01JAN2023:13:00
    (_DAY + r"[-:_T ](\d\d)[-.]?(\d\d)[-.]?(\d\d(?:\.\d+)?(?: ?[AP]M)?)$", r"\1 \2:\3:\4"),
    (_DAY + r"[:_T ](\d\d)[-h]?(\d\d)$", r"\1 \2:\3"),  # 20230101:1300
    (_DAY + r"[:_T ](\d\d)h?$", r"\1 \2:00"),
    (r"^(?:\w{3} )?([A-Za-z]{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", r"\2 \1 \4 \3"),  # C's ctime
    (r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 "),
    (r"^((?:1[89]|20)\d\d):(Q?\d\d?)$", r"\1-\2"),  # 1990:1
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,:](?P<fraction>\d{1,9}))?)?)?"
    r" ?(?:(?P<half>[AP])\.?M\.?|UHR)? ?(?P<zone>[A-Z]{1,4})?"
    r" ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: [A-Z]{3,4}|\[.*\]| \(.*\))?",
    re.ASCII,
)
NUMBERED_HOUR = re.compile(r"(?:HE|hour) ?(\d\d?)|([0-2]\d)(?:X| - [0-2]\d)", re.I)
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1}
_ZONE_HOURS |= {"MESZ": 2, "EET": 2, "EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7}
_ZONE_HOURS |= {"MDT": -6, "PST": -8, "PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11}
LIKELY_YEARS = range(1600, 2300)  # where digits could be read in several ways
_DIGIT_RUNS = {1: "n", 2: "n", 4: "Y", 6: "S", 8: "D"}
_LONGEST = 80  # characters; longer text is no date, and would only slow the patterns

Tokens = tuple[str, ...]


class Grain(IntEnum):
    """How long a period a written time names."""

    FINE = 0
    QUARTER = 1
    YEAR = 2


class Written(NamedTuple):
    """A date as its text gives it."""

    year: int  # under 100 where the century is not written
    month: int = 1
    day: int = 1
    grain: Grain = Grain.FINE


def fold(text: str) -> str:
    """In lower case and without accents, for comparing words."""
    decomposed = unicodedata.normalize("NFKD", plain(text).casefold())
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def split_clock(cell: str) -> tuple[str, str]:
    """The date, without the end of a range or a note, and the clock time after it."""
    text = _RANGE.sub("", plain(cell[: 2 * _LONGEST]).removeprefix("'"))
    for pattern, usual in RESPELLINGS:
        text = re.sub(pattern, usual, text)
    if found := re.search(r"\d?\d:", text):
        return text[: found.start()], text[found.start() :]
    if found := _LOOSE_CLOCK.search(text):
        return text[: found.start()], found[1]
    return text, ""


def read_clock(text: str) -> tuple[int, int | None] | None:
    """The microseconds since midnight and any UTC offset. None if this is no clock time."""
    start = re.split(r" - |(?<=^\d\d:\d\d)-(?=\d\d:\d\d$)|/\d{4}-", plain(text))[0]  # of a range
    # DST or * marks the hour that comes twice, which the order of the rows tells too.
    match = _CLOCK.fullmatch(start.upper().removesuffix("DST").rstrip(" *"))
    if not match or (match["zone"] and match["zone"] not in _ZONE_HOURS):
        return None
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    latest = (25 if hour == 25 else 24, 0, 0)  # a market's day has 25 hours when the clocks go back
    if minute > 59 or second > 59 or (hour, minute, second) > latest or (match["half"] and hour > 12):
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "P")
    ticks = hour * HOUR + minute * MINUTE + second * SECOND + int((match["fraction"] or "").ljust(6, "0")[:6])
    if match["sign"]:
        offset = int(match["hours"]) * HOUR + int(match["minutes"] or 0) * MINUTE
        return (ticks, offset if match["sign"] == "+" else -offset) if offset <= 14 * HOUR else None
    return ticks, _ZONE_HOURS[match["zone"]] * HOUR if match["zone"] else None


def tokenize(text: str) -> Tokens:
    """The runs of digits and the words that carry meaning."""
    if len(text) > _LONGEST or re.search(r"[<>=%$€£+?]|^-|^\s*#\d+\s*$", text):
        return ()
    found = re.findall(r"[0-9]+|[^\W0-9_]+", re.sub(r"(?<=\d)t$|^week (?=[a-z])|^w/[ec] ", "", fold(text)))
    return tuple(_UNIT_LETTERS.get(token, token) for token in found if token not in _FILLERS)


def orders_of(tokens: Tokens) -> tuple[str, ...]:
    """The orders that may read these tokens differently; none if they speak for themselves."""
    match _shape(tokens):
        case "nnY" | "nnn" | "nMn" | "D":
            return DAY_FIRST, MONTH_FIRST, YEAR_FIRST
        case "nn":
            return MONTH_FIRST, YEAR_FIRST
        case "Yn" | "nY" | "S":
            return YEAR_FIRST, YEAR_WEEK, YEAR_QUARTER, YEAR_SPAN
    return ()


def _shape(tokens: Tokens) -> str:
    """A letter a token: n, Y, S and D for up to 2, 4, 6 and 8 digits, M for a month, or a unit's letter."""
    return "".join(map(_letter, tokens))


def _letter(token: str) -> str:
    if token.isascii() and token.isdigit():
        return _DIGIT_RUNS.get(len(token), "?")
    return "M" if token in MONTHS else token if token in _UNIT_WORDS else "?"


def read_date(tokens: Tokens, order: str) -> Written | None:
    """What the tokens mean in one order. None if that is no day of the calendar."""
    try:
        written = _interpret(tokens, order)
        if written:
            date(written.year + 2000 * (written.year < 100), written.month, written.day)
    except ValueError:
        return None
    return written


def _interpret(tokens: Tokens, order: str) -> Written | None:
    shape = _shape(tokens)
    if "?" in shape:
        return None
    if shape in ("S", "D"):
        text = tokens[0]
        cuts = (0, 4, 6, 8) if shape == "S" or order == YEAR_FIRST else (0, 2, 4, 8)
        written = _interpret(tuple(filter(None, (text[cuts[i] : cuts[i + 1]] for i in range(3)))), order)
        if written and shape == "D" and order != YEAR_FIRST and written.year not in LIKELY_YEARS:
            return None  # 20040502 is not 20 April 502
        return written
    values = [MONTHS.get(token) or int(token) for token in tokens if token not in _UNIT_WORDS]
    if any(kind == "Y" and int(token) < 100 for kind, token in zip(shape, tokens, strict=True)):
        return None
    if order == YEAR_SPAN or shape == "YY":  # 2019/20
        follows = shape in ("Yn", "YY") and values[1] in (values[0] + 1, (values[0] + 1) % 100)
        return Written(values[0], grain=Grain.YEAR) if follows else None
    match shape:
        case "Y":
            return Written(values[0], grain=Grain.YEAR)
        case "Ynn" | "YMn" | "Ymnn":
            return Written(values[0], values[1], values[2])
        case "MnY" | "Mnn":
            return Written(values[2], values[0], values[1])
        case "nMY":
            return Written(values[2], values[1], values[0])
        case "nnY" | "nnn" | "nMn":
            return _three_numbers(shape, values, order)
        case "YM" | "nM" | "Ymn":
            return Written(values[0], values[1])
        case "MY" | "Mn" | "mnY":
            return Written(values[1], values[0])
        case "nn":
            return Written(values[0], values[1]) if order == YEAR_FIRST else Written(values[1], values[0])
        case "Yn" | "nY":
            unit = {YEAR_WEEK: "w", YEAR_QUARTER: "q"}.get(order, "m")
            return _part_of_year(unit, max(values), min(values))
        case "Yqn" | "Ywn" | "Yhn" | "Ynq":
            return _part_of_year(shape.strip("Yn"), values[0], values[1])
        case "qnY" | "wnY" | "hnY" | "nqY" | "nhY" | "qnn":
            return _part_of_year(shape.strip("Yn"), values[1], values[0])
        case "nqn":  # 1Q19 or 19Q1
            year, quarter = values if len(tokens[0]) == 2 else values[::-1]
            return _part_of_year("q", year, quarter)
        case "Ywnn":
            return Written(*date.fromisocalendar(*values).timetuple()[:3])
    return None


def _three_numbers(shape: str, values: list[int], order: str) -> Written | None:
    first, second, third = values
    if order == YEAR_FIRST:
        return None if shape == "nnY" else Written(first, second, third)
    by_month = order == MONTH_FIRST and shape != "nMn"
    return Written(third, first, second) if by_month else Written(third, second, first)


def _part_of_year(unit: str, year: int, number: int) -> Written:
    if unit == "w":
        return Written(*date.fromisocalendar(year, number, 1).timetuple()[:3])
    months = {"m": 1, "q": 3, "h": 6}[unit]
    return Written(year, months * (number - 1) + 1, 1, Grain.FINE if unit == "m" else Grain.QUARTER)


def is_date(cell: str) -> bool:
    if cell[4:5] == cell[7:8] == "-":  # most files, which then need none of the patterns
        with suppress(ValueError):
            return datetime.fromisoformat(cell).year >= 100
    day, clock = split_clock(cell)
    tokens = tokenize(day)
    if clock and read_clock(clock) is None:
        return False
    return any(read_date(tokens, order) for order in orders_of(tokens) or (YEAR_FIRST,))


def is_clock(cell: str) -> bool:
    has_minutes = re.match(r"\s*\d\d?(:\d\d|\.\d\d\.\d\d\s*$)", cell)
    return bool(NUMBERED_HOUR.fullmatch(cell) or (has_minutes and read_clock(cell)))


def is_part_of_year(cell: str) -> bool:
    """A month's name, or a quarter such as Q1."""
    return bool(re.fullmatch(r"M|[qm]n", _shape(tokenize(cell))))
