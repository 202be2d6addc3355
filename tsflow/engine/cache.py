"""Step outputs on disk, one file a key: a line with each table's size and checksum, then the tables."""

import json
import os
import re
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from tsflow.engine.files import PARTIAL, replacing, write_text
from tsflow.engine.step import Call, Deferred, Result, Step, Tables, Task, digest, map_nested

_OWN_FILE = re.compile(rf"\.?[0-9a-f]{{32}}\.(arrows|json)(\.[\w-]+{re.escape(PARTIAL)})?")


class Cache:
    """A folder of step outputs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.arrows"

    def read(self, key: str, names: Collection[str] | None = None) -> Tables | None:
        """All of an entry's tables, or the named ones. None if it is absent or damaged."""
        streams = self._checked_streams(key, names)
        return streams and {name: pa.ipc.open_stream(data).read_all() for name, data in streams.items()}

    def _checked_streams(self, key: str, names: Collection[str] | None = None) -> dict[str, Any] | None:
        streams = {}
        try:
            with self._path(key).open("rb") as file:
                index, start = json.loads(file.readline()), file.tell()
                for name in names or index:
                    offset, size, checksum = index[name]
                    file.seek(start + offset)
                    streams[name] = pa.allocate_buffer(size)  # Arrow reuses memory, where bytes fault in anew
                    if file.readinto(streams[name]) < size or _checksum(key, name, streams[name]) != checksum:
                        return None
        except (OSError, ValueError, LookupError, TypeError):
            return None
        return streams

    def write(self, key: str, tables: Tables) -> None:
        streams, index, offset = [], {}, 0
        for name, table in tables.items():
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as stream:
                stream.write_table(table)
            streams.append(data := sink.getvalue())
            index[name] = offset, data.size, _checksum(key, name, data)
            offset += data.size
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._path(key)) as temporary, temporary.open("wb") as file:
            file.writelines([json.dumps(index).encode(), b"\n", *streams])

    def why_stale(self, step: Step, last_run: Mapping[str, Mapping[str, str]]) -> str | None:
        """Why `step` must run, or None if it is cached. Planning and running both ask here."""
        if self._path(step.key).exists():
            return None if self._checked_streams(step.key) else "its cache entry is damaged"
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


def _checksum(key: str, name: str, data: pa.Buffer) -> int:
    return zlib.crc32(data, zlib.crc32(f"{key}{name}".encode()))


class CacheEntry(NamedTuple):
    """An argument that a task reads from the cache: all of an entry's tables, or the named one."""

    cache: Cache
    key: str
    name: str | None = None


class _Lost(Exception):
    """An entry was pruned or damaged before a task could read it."""


def _load(argument: Any) -> Any:
    if isinstance(argument, Deferred):
        return argument.function(*map_nested(_load, argument.arguments))
    if not isinstance(argument, CacheEntry):
        return argument
    cache, key, name = argument
    if (tables := cache.read(key, name and [name])) is None:
        raise _Lost
    return tables[name] if name else tables


@dataclass(frozen=True)
class CachedTask:
    """A step's only task, which reads its inputs from the cache and writes its output there, past the driver.

    It gives tables back only if it may not or cannot store them. Where an input is lost it does nothing, and
    the executor computes the output when that is asked for.
    """

    task: Task
    cache: Cache
    key: str

    def __call__(self, careful: bool) -> Result:
        task = self.task
        if isinstance(task, Call):
            try:
                task = replace(task, arguments=map_nested(_load, task.arguments))
            except _Lost:
                return Result({})
        if (result := task(careful)).repeatable:
            with suppress(OSError):
                self.cache.write(self.key, result.tables)
                return result._replace(tables={})
        return result


class Writer(NamedTuple):
    """A task that writes steps' outputs to a file. `write` gets the parts, each worked out in its turn."""

    write: Callable[[Iterator[Any]], None]
    parts: list[Deferred]

    def __call__(self, careful: bool) -> Result:
        try:
            self.write(map(_load, self.parts))
        except _Lost:
            return Result({}, failed=1)
        return Result({})
