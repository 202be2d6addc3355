"""Measures a command as a whole process, with the workers that it starts."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

TSFLOW = (Path(sys.executable).with_name("tsflow"),)


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float  # the peak of the resident memory of all its processes together

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.gigabytes:.2f} GB"


def measure(
    command: Sequence[object], folder: Path, environment: Mapping[str, str] | None = None
) -> Measured:
    before, started, peak = _children_cpu(), time.perf_counter(), 0
    process = psutil.Popen(
        list(map(str, command)),
        cwd=folder,
        env={**os.environ, **(environment or {})},
        stdout=subprocess.DEVNULL,
    )
    while True:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
            )
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(0.1):
                raise subprocess.CalledProcessError(status, str(command))
            return Measured(time.perf_counter() - started, _children_cpu() - before, peak / 1e9)


def median_seconds(commands: Sequence[Sequence[object]], folder: Path) -> float:
    """For commands too quick to watch."""
    seconds = []
    for command in commands:
        started = time.perf_counter()
        subprocess.run(list(map(str, command)), cwd=folder, capture_output=True)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def run_command(
    folder: Path, config: Mapping[str, Any], *options: object, cache: str | None = None
) -> list[object]:
    """`tsflow run` on this config, with an empty cache unless one is named."""
    name = f"config-{time.monotonic_ns()}"
    (folder / f"{name}.yaml").write_text(json.dumps(config))
    return [*TSFLOW, "run", f"{name}.yaml", "--quiet", "--cache", cache or f"{name}-cache", *options]


def latest_steps(folder: Path) -> list[dict[str, Any]]:
    newest = max(folder.glob("runs/*/run.json"), key=lambda path: path.stat().st_mtime_ns)
    return json.loads(newest.read_text())["steps"]


def report(job: str, result: object, target: str = "") -> None:
    print(f"{job:58} {result}{f'  (target: {target})' if target else ''}", flush=True)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
