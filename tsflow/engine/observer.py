"""How a run tells of its progress."""

import logging
from collections.abc import Sequence


class Observer:
    """Receives a run's progress. This base class sends its messages to the `tsflow` logger."""

    def describe(self, lines: Sequence[str]) -> None:
        logging.getLogger("tsflow").info("\n".join(lines))

    def note(self, message: str) -> None:
        logging.getLogger("tsflow").warning(message)

    def start(self, units: int) -> None:
        pass

    def advance(self, done: int, failed: int) -> None:
        pass

    def finish(self) -> None:
        pass


class Silent(Observer):
    """For work whose messages are not the user's concern."""

    def note(self, message: str) -> None:
        pass
