"""How a run tells of its progress."""

import logging
from collections.abc import Sequence


class Observer:
    """Hears how a run is going. This one logs."""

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
