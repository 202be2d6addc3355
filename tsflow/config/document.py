"""A config as plain data that remembers where each key came from: files, `extends` and `--set`."""

import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from tsflow.config.parsing import Key, parse_yaml, plain
from tsflow.core.errors import InputError

MOST_BYTES = 10_000_000  # anything larger is a data file given by mistake
PATH_KEYS = ("dataset.path", "dataset.future", "scenarios.*.future", "plugins", "extends")


class GridPoint(NamedTuple):
    """Where a candidate comes from: the label that the file has, and its values of that label's grid."""

    label: str
    values: dict[str, Any]


@dataclass
class Document:
    """A config before validation: its values, where each was written, and the mistakes found so far."""

    data: dict[str, Any]
    places: dict[Key, str] = field(default_factory=dict)  # such as "sales.yaml:14"
    errors: list[InputError] = field(default_factory=list)
    grids: dict[str, GridPoint] = field(default_factory=dict)  # for the candidates that come from one

    def copy(self) -> "Document":
        return Document(deepcopy(self.data), dict(self.places), list(self.errors))

    def place(self, key: Key) -> str:
        """Where the key, or the nearest section around it, was written."""
        return next((self.places[key[:n]] for n in range(len(key), -1, -1) if key[:n] in self.places), "")

    def error(self, key: Key, problem: str, repair: str) -> InputError:
        return InputError(problem, repair, key=".".join(key), where=self.place(key))

    def complain(self, key: Key, problem: str, repair: str) -> None:
        """Note a mistake, to be reported with all the others."""
        self.errors.append(self.error(key, problem, repair))

    def locate(self, error: InputError) -> None:
        """Add the file and line to an error that names only a key. A grid's candidate stands for its grid."""
        for single in getattr(error, "errors", [error]):
            for candidate, point in self.grids.items():
                single.key = single.key.replace(f"models.{candidate}", f"models.{point.label}")
            if single.key and not single.where and not single.key.startswith("--"):
                single.where = self.place(tuple(single.key.split(".")))

    def set(self, dotted: str, value: Any, place: str) -> None:
        is_swept = dotted.startswith("sweep.")  # a swept key has dots of its own
        key = tuple(dotted.split(".", 1 if is_swept else -1))
        self.places = {known: at for known, at in self.places.items() if known[: len(key)] != key}
        for n in range(1, len(key) + 1):
            self.places.setdefault(key[:n], place)
        try:
            set_dotted(self.data, key, deepcopy(value))
        except InputError as error:
            self.complain(key, error.problem, error.repair)


def set_dotted(data: Any, key: Key, value: Any) -> None:
    for depth, part in enumerate(key):
        index: Any = part
        if isinstance(data, list) and part.isdecimal() and int(part) < len(data):
            index = int(part)
        elif not isinstance(data, dict) or not part:
            problem = f"{'.'.join(key[:depth]) or 'it'} has no key {part!r}."
            raise InputError(problem, "Set its whole value instead.")
        if depth == len(key) - 1:
            data[index] = value
        else:
            if isinstance(data, dict) and isinstance(data.get(index), bool | None):
                data[index] = {"enabled": False} if (part, data.get(index)) == ("forecast", False) else {}
            data = data[index]


def read_document(path: Path, chain: tuple[Path, ...] = ()) -> Document:
    """`chain` holds the files that extend this one."""
    not_a_config = "A config needs `dataset: {path: FILE}`. For a data file, `tsflow init FILE` writes one."
    try:
        with path.open("rb") as file:
            source = file.read(MOST_BYTES + 1)
    except OSError as error:
        problem = f"cannot read {path}: {error.strerror}."
        raise InputError(problem, f"Check the path. {not_a_config}") from None
    if len(source) > MOST_BYTES:
        raise InputError(f"a config may have at most {MOST_BYTES:,} bytes.", not_a_config, where=str(path))
    data, places, errors = parse_yaml(source, str(path))
    if not isinstance(data, dict):
        raise InputError("this is not a config: it has no keys.", not_a_config, where=str(path))
    return _completed(Document(data, places | {(): str(path)}, errors), path.parent, (*chain, path.resolve()))


def document_of(data: Mapping[str, Any]) -> Document:
    """From a dict, whose paths are relative to the working directory."""
    return _completed(Document(plain(data)), Path(), ())


def absolute_paths(dotted: str, value: Any, folder: Path) -> Any:
    """`value`, the setting of a dotted key, with the paths in it taken from `folder`."""
    dotted = dotted.removeprefix("sweep.")
    if isinstance(value, dict):
        prefix = f"{dotted}." if dotted else ""
        return {key: absolute_paths(prefix + key, item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [absolute_paths(dotted, item, folder) for item in value]
    if not isinstance(value, str) or not value.strip():
        return value
    path = os.path.normpath(folder.resolve() / os.path.expanduser(value))  # noqa: PTH111 - that one can raise
    # A model's option of these names may also be a name on a hub, or anything that a plugin means by it.
    is_models_file = (fnmatchcase(dotted, "models*.model") and Path(path, "config.json").exists()) or (
        fnmatchcase(dotted, "models*.path") and Path(path).exists()
    )
    return path if is_models_file or any(fnmatchcase(dotted, key) for key in PATH_KEYS) else value


def _completed(document: Document, folder: Path, chain: tuple[Path, ...]) -> Document:
    document.data = absolute_paths("", document.data, folder)
    if (parent := document.data.pop("extends", None)) is None:
        return document
    if not isinstance(parent, str) or not Path(parent).is_file():
        raise document.error(("extends",), f"there is no file {parent}.", "Name one YAML file.")
    if Path(parent).resolve() in chain:
        raise document.error(("extends",), f"{parent} ends up extending itself.", "Remove one `extends`.")
    base = read_document(Path(parent.removeprefix(f"{Path.cwd()}{os.sep}")), chain)
    data = _merged(base.data, document.data)
    return Document(data, base.places | document.places, base.errors + document.errors)


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _merged(base.get(key), value) for key, value in own.items()}
