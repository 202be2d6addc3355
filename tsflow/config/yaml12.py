"""PyYAML with YAML 1.2 scalars: `1e-3` is a number, and `NO`, `12:30` and dates are text."""

import re
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class Loader(yaml.SafeLoader):
    """Reads scalars by the rules of YAML 1.2 alone."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Quotes whatever either version of YAML would not read as text. Not every PyYAML has the C dumper."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _integer(loader: Loader, node: yaml.ScalarNode) -> int:
    return int(node.value, 0 if node.value.startswith(("0o", "0x")) else 10)


def _sequence(dumper: Any, items: list[Any]) -> yaml.Node:
    is_flat = not any(isinstance(item, dict) for item in items)
    return dumper.represent_sequence(f"{_TAG}seq", items, flow_style=is_flat)


for _name, _pattern in _SCALARS.items():
    Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)
    Dumper.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)
Loader.add_constructor(f"{_TAG}int", _integer)
Dumper.add_representer(list, _sequence)


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=110)
