"""Step outputs on disk, one checksummed file a key."""

import json
import os
import re
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from tsflow.engine.files import PARTIAL, replacing, write_text
from tsflow.engine.step import Call, Result, Step, Tables, Task, digest, map_nested

_OWN_FILE = re.compile(rf"\.?[0-9a-f]{{32}}\.(arrows|json)(\.[\w-]+{re.escape(PARTIAL)})?")


class Cache:
    """A folder of step outputs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.arrows"

    def read(self, key: str) -> Tables | None:
        """None for an entry that is absent or damaged."""
        try:
            data = memoryview(self._path(key).read_bytes())
        except OSError:
            return None
        if len(data) <= 4 or zlib.crc32(data[:-4], zlib.crc32(key.encode())) != int.from_bytes(data[-4:]):
            return None
        source, tables = pa.BufferReader(data[:-4]), {}
        while source.tell() < source.size():
            table = pa.ipc.open_stream(source).read_all()
            tables[table.schema.metadata[b"name"].decode()] = table
        return tables

    def write(self, key: str, tables: Tables) -> None:
        sink = pa.BufferOutputStream()
        for name, table in tables.items():
            with pa.ipc.new_stream(sink, table.schema.with_metadata({"name": name})) as stream:
                stream.write_table(table)
        data = sink.getvalue()
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._path(key)) as temporary, temporary.open("wb") as file:
            file.write(data)
            file.write(zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(4))

    def why_stale(self, step: Step, last_run: Mapping[str, Mapping[str, str]]) -> str | None:
        """Why `step` must run, or None if it is cached. Planning and running both ask here."""
        if self.read(step.key) is not None:
            return None
        if self._path(step.key).exists():
            return "its cache entry is damaged"
        if (before := last_run.get(step.name)) is None:
            return "not run before"
        changed = [name for name, value in step.ingredients.items() if before.get(name) != value]
        return f"{' and '.join(changed)} changed" if changed else "not in the cache"

    def last_run(self, experiment: str) -> dict[str, dict[str, str]]:
        """What each step was made from when this experiment last ran. It only ever explains."""
        try:
            return dict(json.loads((self.folder / f"{digest(experiment)}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def remember(self, experiment: str, steps: Sequence[Step]) -> None:
        """Note these steps for `last_run`, and mark their entries as in use for `prune`."""
        for step in steps:
            with suppress(OSError):
                os.utime(self._path(step.key))
        with suppress(OSError):
            notes = json.dumps({step.name: step.ingredients for step in steps})
            write_text(self.folder / f"{digest(experiment)}.json", notes)

    def prune(self, unused_days: float) -> tuple[int, int]:
        """Delete entries unused for that long, and nothing that is not the cache's. Gives files and bytes."""
        files = size = 0
        for path in self.folder.glob("*"):
            # A partial file may belong to a run that is writing it now.
            least_age = max(unused_days, 1 / 24) if path.name.endswith(PARTIAL) else unused_days
            with suppress(FileNotFoundError):
                status = path.stat()
                if _OWN_FILE.fullmatch(path.name) and time.time() - status.st_mtime >= least_age * 86400:
                    path.unlink()
                    files, size = files + 1, size + status.st_size
        return files, size


class CacheEntry(NamedTuple):
    """An argument that a task reads from the cache."""

    key: str


@dataclass(frozen=True)
class CachedTask:
    """A step's only task, which reads its inputs from the cache and writes its output there, past the driver.

    It gives tables back only if it may not or cannot store them. Where an input has been pruned it does
    nothing, and the executor computes the output when that is asked for.
    """

    task: Task
    cache: Cache
    key: str

    def __call__(self, careful: bool) -> Result:
        task = self.task
        if isinstance(task, Call):
            try:
                task = replace(task, arguments=map_nested(self._load, task.arguments))
            except FileNotFoundError:
                return Result({})
        if (result := task(careful)).repeatable:
            with suppress(OSError):
                self.cache.write(self.key, result.tables)
                return result._replace(tables={})
        return result

    def _load(self, argument: Any) -> Any:
        if not isinstance(argument, CacheEntry):
            return argument
        if (tables := self.cache.read(argument.key)) is None:
            raise FileNotFoundError(argument.key)
        return tables
