"""Warnings as records: a kind and values that code can read, and the sentence that is made from them."""

from string import Formatter
from typing import Any

from tsflow.core.errors import listing

MOST_STORED = 1000  # items of a list that run.json keeps


class _Wording(Formatter):
    """Prints a list, or a dict of counts, as its first few items."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, dict):
            value = [f"{name} ({count:,})" for name, count in value.items()]
        return listing(value) if isinstance(value, list | tuple) else format(value, format_spec)


class Notice:
    """Something that a user should know of a run.

    `template` is a literal format string, never built from a user's text; a list prints as its first few
    items: `Notice("ended", "{count:,} series have ended: {series}.", count=2, series=["a", "b"])`.
    """

    def __init__(self, kind: str, template: str, /, **values: Any) -> None:
        self.kind, self.values = kind, values
        self.text = _Wording().format(template, **values)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Notice {self.kind}: {self.text}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Notice) and (self.kind, self.text) == (other.kind, other.text)

    def __hash__(self) -> int:
        return hash((self.kind, self.text))

    def record(self) -> dict[str, Any]:
        values = {
            name: list(value[:MOST_STORED]) if isinstance(value, list | tuple) else value
            for name, value in self.values.items()
        }
        return {"kind": self.kind, "values": values, "text": self.text}
