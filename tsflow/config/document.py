"""A config as plain data that remembers where each key came from: files, `extends` and `--set`."""

import os
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tsflow.config.yaml12 import Loader
from tsflow.core.errors import InputError, InputErrors

MOST_BYTES = 10_000_000
MOST_NODES = 1_000_000  # with every alias expanded
MOST_DEPTH = 40
PATH_KEYS = ("dataset.path", "dataset.future", "plugins", "extends")

Key = tuple[str, ...]


@dataclass
class Document:
    data: dict[str, Any]
    places: dict[Key, str] = field(default_factory=dict)  # such as "sales.yaml:14"
    errors: list[InputError] = field(default_factory=list)

    def copy(self) -> "Document":
        return Document(deepcopy(self.data), dict(self.places), list(self.errors))

    def place(self, key: Key) -> str:
        """Where the key, or the nearest section around it, was written."""
        return next((self.places[key[:n]] for n in range(len(key), -1, -1) if key[:n] in self.places), "")

    def error(self, key: Key, problem: str, repair: str) -> InputError:
        return InputError(problem, repair, key=".".join(key), where=self.place(key))

    def locate(self, error: InputError) -> None:
        """Add the file and line to an error that names only a key."""
        for single in getattr(error, "errors", [error]):
            if single.key and not single.where and not single.key.startswith("--"):
                single.where = self.place(tuple(single.key.split(".")))

    def set(self, dotted: str, value: Any, place: str) -> None:
        key = tuple(
            dotted.split(".", 1 if dotted.startswith("sweep.") else -1)
        )  # a swept key has dots of its own
        self.places = {known: at for known, at in self.places.items() if known[: len(key)] != key}
        for n in range(1, len(key) + 1):
            self.places.setdefault(key[:n], place)
        try:
            set_dotted(self.data, key, deepcopy(value))
        except InputError as error:
            self.errors.append(self.error(key, error.problem, error.repair))


def set_dotted(data: Any, key: Key, value: Any) -> None:
    for depth, part in enumerate(key):
        index: Any = part
        if isinstance(data, list) and part.isdecimal() and int(part) < len(data):
            index = int(part)
        elif not isinstance(data, dict) or not part:
            raise InputError(
                f"{'.'.join(key[:depth]) or 'it'} has no key {part!r}.", "Set its whole value instead."
            )
        if depth == len(key) - 1:
            data[index] = value
        else:
            if isinstance(data, dict) and isinstance(data.get(index), bool | None):
                data[index] = {"enabled": False} if (part, data.get(index)) == ("forecast", False) else {}
            data = data[index]


def read_document(path: Path, chain: tuple[Path, ...] = ()) -> Document:
    try:
        with path.open("rb") as file:
            source = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}.", "Check the path. `tsflow init DATA` writes a config."
        ) from None
    if len(source) > MOST_BYTES:
        raise InputError(f"a config may have {MOST_BYTES:,} bytes.", _NOT_A_CONFIG, where=str(path))
    data, places, errors = parse_yaml(source, lambda line: f"{path}:{line}")
    if not isinstance(data, dict):
        raise InputError("this is not a config: it has no keys.", _NOT_A_CONFIG, where=str(path))
    return _completed(Document(data, places | {(): str(path)}, errors), path.parent, (*chain, path.resolve()))


def document_of(data: Mapping[str, Any]) -> Document:
    """From a dict, whose paths are relative to the working directory."""
    return _completed(Document(plain(data)), Path(), ())


def plain(value: Any) -> Any:
    """A deep copy with text keys and lists, as YAML would give."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return (
        os.fspath(value)
        if isinstance(value, os.PathLike)
        else value.tolist()
        if hasattr(value, "tolist")
        else value
    )


_NOT_A_CONFIG = (
    "A config needs at least `dataset: {path: FILE}`. For a data file, `tsflow init FILE` writes one."
)


def parse_yaml(
    source: str | bytes, place: Callable[[int], str]
) -> tuple[Any, dict[Key, str], list[InputError]]:
    places: dict[Key, str] = {}
    errors: list[InputError] = []
    try:
        loader = Loader(source)
        if (root := loader.get_single_node()) is None:
            return None, {}, []
        _expanded_size(root, {}, 0, place)
        _note_places(root, (), places, errors, place)
        return plain(loader.construct_document(root)), places, errors
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        repair = "Indent with spaces, and quote text that holds any of : # % * [ ] { }."
        raise InputError(
            f"invalid YAML: {error.problem}.", repair, where=place(mark.line + 1 if mark else 1)
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        problem = f"invalid YAML: {str(error).splitlines()[0]}."
        raise InputError(problem, "Save the config as plain UTF-8 text.", where=place(1)) from None


def _children(node: yaml.Node) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    """Each child's key, the node that starts its line, and its value."""
    if isinstance(node, yaml.MappingNode):
        yield from (
            (key.value if isinstance(key.value, str) else "?", key, value) for key, value in node.value
        )
    elif isinstance(node, yaml.SequenceNode):
        yield from ((str(index), item, item) for index, item in enumerate(node.value))


def _expanded_size(node: yaml.Node, sizes: dict[int, int], depth: int, place: Callable[[int], str]) -> int:
    if id(node) not in sizes and depth <= MOST_DEPTH:
        sizes[id(node)] = 1 + sum(
            _expanded_size(child, sizes, depth + 1, place) for *_, child in _children(node)
        )
    if depth > MOST_DEPTH or sizes[id(node)] > MOST_NODES:
        problem = (
            f"with its aliases expanded, a config may have {MOST_NODES:,} values, {MOST_DEPTH} levels deep."
        )
        raise InputError(
            problem,
            "Remove the alias that repeats or contains itself.",
            where=place(node.start_mark.line + 1),
        )
    return sizes[id(node)]


def _note_places(
    node: yaml.Node, key: Key, places: dict[Key, str], errors: list[InputError], place: Callable[[int], str]
) -> None:
    lines: dict[str, int] = {}
    for name, start, child in _children(node):
        line, inner = start.start_mark.line + 1, (*key, name)
        if name in lines:
            problem = f"this key is already on line {lines[name]}."
            errors.append(
                InputError(problem, "Merge the two, or rename one.", key=".".join(inner), where=place(line))
            )
        lines[name], places[inner] = line, place(line)
        _note_places(child, inner, places, errors, place)


def absolute_paths(dotted: str, value: Any, folder: Path) -> Any:
    """`value`, the setting of a dotted key, with the paths in it taken from `folder`."""
    dotted = dotted.removeprefix("sweep.")
    if isinstance(value, dict):
        prefix = f"{dotted}." if dotted else ""
        return {key: absolute_paths(prefix + key, item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [absolute_paths(dotted, item, folder) for item in value]
    if isinstance(value, str) and value.strip():
        # A model's `model` may be a folder of weights.
        if dotted in PATH_KEYS or (
            dotted.startswith("models.")
            and dotted.endswith(".model")
            and os.path.isfile(folder / value / "config.json")
        ):  # noqa: PTH113
            return os.path.normpath(folder.resolve() / os.path.expanduser(value))  # noqa: PTH111
    return value


def _completed(document: Document, folder: Path, chain: tuple[Path, ...]) -> Document:
    document.data = absolute_paths("", document.data, folder)
    if (parent := document.data.pop("extends", None)) is None:
        return document
    if not isinstance(parent, str) or not Path(parent).is_file():
        raise InputErrors(
            [
                *document.errors,
                document.error(("extends",), f"there is no file {parent}.", "Name one YAML file."),
            ]
        )
    if Path(parent).resolve() in chain:
        raise document.error(("extends",), f"{parent} ends up extending itself.", "Remove one `extends`.")
    base = read_document(
        Path(parent).relative_to(Path.cwd()) if Path(parent).is_relative_to(Path.cwd()) else Path(parent),
        chain,
    )
    return Document(
        _merged(base.data, document.data), base.places | document.places, base.errors + document.errors
    )


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _merged(base.get(key), value) for key, value in own.items()}
