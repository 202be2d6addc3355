"""What a reading inferred and left out, gathered on the way for the user and for the resolved config."""

from dataclasses import dataclass, field

from tsflow.core.notices import Notice


@dataclass
class ReadingLog:
    """The inferences, notes and warnings of one reading."""

    settled: dict[str, object] = field(default_factory=dict)  # dataset options that were inferred
    facts: list[str] = field(default_factory=list)  # phrases about the file
    notes: list[str] = field(default_factory=list)  # whole lines
    warnings: list[Notice] = field(default_factory=list)

    def warn(self, kind: str, template: str, /, **values: object) -> None:
        self.warnings.append(Notice(kind, template, **values))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
