"""What the names of columns and rows give away."""

import re
import unicodedata

from tsflow.data.cells.spelling import fold

_NAMES = {
    "date": "date datum fecha data datetime timestamp ds period periode timeperiod dt observationdate",
    "year": "year yr yyyy jahr annee ano anno jaar fiscalyear",
    "quarter": "quarter qtr quartal trimestre",
    "month": "month mon mo mm mnth monat mois mes mese maand",
    "week": "week wk isoweek weeknumber woche kw semaine semana",
    "yearday": "doy dayofyear yday julianday jday",
    "day": "day dy dd dayofmonth tag jour dia giorno dag",
    "clock": "time zeit uhrzeit",
    "hour": "hour hr hh he hourending stunde heure hora",
    "minute": "minute",
    "second": "second sec",
    "step": "step t index idx timeidx",
}
PARTS = tuple(_NAMES)  # from the longest to the shortest
_PART_OF = {name: part for part, names in _NAMES.items() for name in names.split()}
_TOTAL = re.compile(
    r"\b((sub|grand ?)?totals?|totale|totaal|totaux|sum|summe|somme|gesamt\w*|insgesamt|\w*ergebnis"
    r"|average|avg|mean|mittelwert|annual|ytd|overall)\b|合計|合计"
)


def part_named(name: str) -> str | None:
    """The part of a time that a column of this name holds, if the name says."""
    return _PART_OF.get(re.sub(r"[\W_]", "", fold(name)))


def mentions_time(name: str) -> bool:
    return bool(part_named(name) or re.search(r"date|datum|time|period|month|year|week|\bday", fold(name)))


def mentions_total(cell: str) -> bool:
    return bool(_TOTAL.search(fold(cell)))


def is_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(fold(cell).strip(" :/")))


def name_key(name: str) -> str:
    """A column's name as it is compared: regardless of case, spacing and the form of its accents."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
