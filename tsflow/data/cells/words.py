"""What the names of columns and rows give away."""

import re
import unicodedata

from tsflow.data.cells.spelling import fold

_NAMES = {
    "date": "date datum fecha data datetime timestamp ds period periode timeperiod dt observationdate",
    "year": "year yr yyyy jahr annee ano anno jaar fiscalyear",
    "quarter": "quarter qtr quartal trimestre",
    "month": "month mon mo mn mm mnth monat mois mes mese maand",
    "week": "week wk isoweek weeknumber woche kw semaine semana",
    "yearday": "doy dayofyear yday julianday jday",
    "day": "day dy dd dayofmonth tag jour dia giorno dag",
    "clock": "time zeit uhrzeit",
    "hour": "hh stunde heure hora",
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
_HOUR = re.compile(
    r"(delivery|trading|operating|opr|market|local)?(hour|hr|he)"
    r"(end(ing|ed)?|begin(ning)?|start(ing)?|ofday|number)?(utc|[ecmp][sdp]t)?"
)
_END = re.compile(
    r"\b((hour|period|interval|stunden|perioden)?end(ing|ed|e|time|date|zeit)?"
    r"|weekending|he|w ?e|bis|until|hasta|einde)\b|\w fine?$"
)
_KEY = re.compile(
    r"\b(id|code|no|nr|num|number|nummer|zip|postcode|sku|ean|upc|mpan|mprn|serial|phone|key|ref)s?\b"
    r"|^(order|invoice|receipt|ticket|meter|device|sensor|account|customer|store|station)$"
)
_COUNT = re.compile(
    r"\b((event|session|order|visit(or)?|call|click|(page)?view|user|ticket|transaction|sign ?up|arrival"
    r"|request|trip|ride|case|booking|purchase|download|incident|sale|unit|hit|conversion|lead|message|error)s"
    r"|counts?|anzahl|qty|quantity|sold|demand|n)\b"
)
_MEASUREMENT = re.compile(r"\b([kmg]?wh?|k wh|m3|mm|kg|lit(re|er)s|temp\w*|meter|reading|level|speed)\b")
_TAKINGS = re.compile(
    r"\b(revenue|turnover|takings|umsatz|amount|customers|guests|footfall|traffic|volume)\b"
)
LEVEL_WORDS = re.compile(
    r"temp|price|rate|level|speed|humid|pressure|weight|percent|%|close|index|score", re.I
)
_STATISTIC = re.compile(r"min(imum)?|max(imum)?|median|count|anzahl|(st(an)?d(ard)?|st) ?dev(iation)?|std")
_TIME_WORDS = re.compile(r"date|datum|time|period|month|year|week|\bday|created")


def part_named(name: str) -> str | None:
    """The part of a time that a column of this name holds, if the name says."""
    letters = re.sub(r"[\W_]", "", fold(name))
    return "hour" if _HOUR.fullmatch(letters) else _PART_OF.get(letters)


def mentions_time(name: str) -> bool:
    return bool(part_named(name) or _TIME_WORDS.search(fold(name)))


def words_of(name: str) -> str:
    """A header as lower-case words with spaces between, however they were joined."""
    return re.sub(r"[\W_]+", " ", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).strip()


def names_period_end(name: str) -> bool:
    """Whether a time column's header says that it holds the ends of periods, as Hour Ending does."""
    words = words_of(name)
    return bool(_END.search(words)) and not re.search(r"start|begin|\b(from|von)\b", words)


def names_key(name: str) -> bool:
    """Whether a header says that its numbers name things. "Order" does, and "Orders" counts them."""
    return bool(_KEY.search(re.sub(r"\b(no|number|num) of\b", "", words_of(name))))


def names_count(name: str) -> bool:
    """Whether a header says that its column counts events, or things sold."""
    return bool(_COUNT.search(words_of(name)))


def names_unit(name: str) -> bool:
    """Whether a header says that its column is a measurement."""
    return bool(_MEASUREMENT.search(words_of(name)))


def names_flow(name: str) -> bool:
    """Whether a header says that its column adds up over time, and so is 0 while a shop is shut."""
    words = words_of(name)
    return bool(_COUNT.search(words) or _TAKINGS.search(words)) and not LEVEL_WORDS.search(words)


def names_notes(name: str) -> bool:
    """Whether a column is for remarks, or has no name."""
    return not name or bool(re.search(r"\b(note|comment|remark|memo|bemerkung)", words_of(name)))


def is_statistic(cell: str) -> bool:
    """Whether a cell labels a row that sums up the others, such as Max."""
    return bool(_STATISTIC.fullmatch(words_of(cell)))


def mentions_total(cell: str) -> bool:
    return bool(_TOTAL.search(fold(cell)))


def is_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(fold(cell).strip(" :/")))


def name_key(name: str) -> str:
    """A column's name as it is compared: regardless of case, spacing and the form of its accents."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
