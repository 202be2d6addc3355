"""Shows how a run is going: a bar on a terminal, and an occasional plain line anywhere else."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from tsflow.cli.terminal import say
from tsflow.engine.observer import Observer

BAR_AFTER_SECONDS = 0.5  # on a quicker run a bar would only flicker
LINE_EVERY_SECONDS = 30  # keeps an hour's log to about a hundred lines


class TerminalObserver(Observer):
    """Prints what a run reads, its progress and its warnings."""

    def __init__(self, quiet: bool, unit: str = "fits") -> None:
        self.quiet, self.unit = quiet, unit
        self._bar: Any = None

    def describe(self, lines: Sequence[str]) -> None:
        if not self.quiet:
            say("\n".join([*lines, ""]))

    def note(self, message: str) -> None:
        say(message, error=True, wrap=sys.stderr.isatty())

    def start(self, units: int) -> None:
        self._units, self._done, self._failed = units, 0, 0
        self._started = self._last_line = time.monotonic()

    def advance(self, done: int, failed: int) -> None:
        self._done, self._failed, now = self._done + done, self._failed + failed, time.monotonic()
        if self.quiet or now - self._started < BAR_AFTER_SECONDS or not self._done:
            return
        rate = self._done / (now - self._started)
        left = timedelta(seconds=round((self._units - self._done) / rate))
        text = f"{self._done:,}/{self._units:,} {self.unit}, {rate:,.1f}/s, {left} left"
        text += f", {self._failed:,} failed" if self._failed else ""
        if sys.stderr.isatty():
            self._bar = self._bar or self._new_bar()
            self._bar.update(self._bar.task_ids[0], completed=self._done, description=text)
        elif now - self._last_line >= LINE_EVERY_SECONDS:
            self._last_line = now
            self.note(text)

    def _new_bar(self) -> Any:
        from rich.console import Console
        from rich.progress import BarColumn, Progress

        bar = Progress(
            BarColumn(20),
            "{task.description}",
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("", total=self._units)
        bar.start()
        return bar

    def finish(self) -> None:
        if self._bar:
            with suppress(OSError):  # the terminal may have hung up
                self._bar.stop()
            self._bar = None
