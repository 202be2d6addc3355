"""A model that misbehaves on demand, on the series whose first value is `on`."""

import os
import sys
import time
from pathlib import Path

import numpy as np

import tsflow

HOARD = []


class Faulty(tsflow.Model):
    does: str = "nothing"
    on: float | None = None
    folder: str = ""

    def fit(self, y, context):
        if self.on is None or y[0] == self.on:
            getattr(self, self.does)()
        return Level(y[-1])

    def nothing(self):
        pass

    def raise_error(self):
        raise ValueError("no good")

    def leave(self):
        sys.exit(3)

    def lack_a_file(self):
        Path(self.folder, "needed").read_bytes()

    def die(self):
        os._exit(9)

    def die_once(self):
        if not (mark := Path(self.folder, "died")).exists():
            mark.touch()
            os._exit(9)

    def hoard(self):
        """loky looks at a worker's memory once a second."""
        if not HOARD:
            HOARD.append(np.ones(45_000_000))
            time.sleep(1.1)

    def hang(self):
        time.sleep(600)

    def sign(self):
        Path(self.folder, f"pid-{os.getpid()}").touch()

    def wait_for_go(self):
        self.sign()
        while not Path(self.folder, "go").exists():
            time.sleep(0.02)


class Level(tsflow.Fitted):
    def __init__(self, level):
        self.level = level

    def forecast(self, horizon):
        return tsflow.Normal(np.full(horizon, self.level), np.ones(horizon))
