"""YAML text to plain data, with the line of every key, and with limits on what aliases may expand to."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from tsflow.config.yaml12 import Loader
from tsflow.core.errors import InputError

# Nested aliases multiply, so a short file could otherwise fill the memory or the stack.
MOST_NODES = 1_000_000
MOST_DEPTH = 40

Key = tuple[str, ...]


def parse_yaml(
    source: str | bytes, name: str, outer: Key = ()
) -> tuple[Any, dict[Key, str], list[InputError]]:
    """The data, each key's place, and an error for each repeated key. `outer` is `--set`'s key."""
    walk = _NodeChecker(name, has_lines=not outer)
    try:
        loader = Loader(source)
        if (root := loader.get_single_node()) is None:
            return None, {}, []
        walk.expanded_size(root, 0)
        walk.note_places(root, outer)
        return plain(loader.construct_document(root)), walk.places, walk.errors
    except yaml.MarkedYAMLError as error:
        repair = "Indent with spaces, and quote text that holds any of : # % * [ ] { }."
        where = walk.place(error.problem_mark)
        raise InputError(f"invalid YAML: {error.problem}.", repair, where=where) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        problem = f"invalid YAML: {str(error).splitlines()[0]}."
        raise InputError(problem, "Save the config as plain UTF-8 text.", where=name) from None


def plain(value: Any) -> Any:
    """A deep copy with text keys and lists, as YAML would give."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


class _NodeChecker:
    """Walks a parsed file to limit its size, note each key's line and find repeated keys."""

    def __init__(self, name: str, has_lines: bool) -> None:
        self._name, self._has_lines = name, has_lines
        self._sizes: dict[int, int] = {}
        self.places: dict[Key, str] = {}
        self.errors: list[InputError] = []

    def place(self, mark: Any) -> str:
        return f"{self._name}:{mark.line + 1}" if mark and self._has_lines else self._name

    def expanded_size(self, node: yaml.Node, depth: int) -> int:
        if id(node) not in self._sizes and depth <= MOST_DEPTH:
            sizes = (self.expanded_size(child, depth + 1) for *_, child in _children(node))
            self._sizes[id(node)] = 1 + sum(sizes)
        if depth > MOST_DEPTH or self._sizes[id(node)] > MOST_NODES:
            raise InputError(
                f"with aliases expanded, a config may have {MOST_NODES:,} values, {MOST_DEPTH} deep.",
                "Remove the alias that repeats or contains itself.",
                where=self.place(node.start_mark),
            )
        return self._sizes[id(node)]

    def note_places(self, node: yaml.Node, outer: Key) -> None:
        if outer[:2] == ("dataset", "where") and node.tag.endswith((":int", ":float")):
            node.tag = "tag:yaml.org,2002:str"  # the id 007 is not the id 7
        lines: dict[str, int] = {}
        for name, mark, child in _children(node):
            key = (*outer, name)
            if name in lines:
                problem = f"this key is already on line {lines[name]}."
                repair = "Merge the two, or rename one."
                self.errors.append(InputError(problem, repair, key=".".join(key), where=self.place(mark)))
            lines[name], self.places[key] = mark.line + 1, self.place(mark)
            self.note_places(child, key)


def _children(node: yaml.Node) -> Iterator[tuple[str, Any, yaml.Node]]:
    """Each child's key, where that starts, and its value."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield key.value if isinstance(key.value, str) else "?", key.start_mark, value
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield str(index), item.start_mark, item
