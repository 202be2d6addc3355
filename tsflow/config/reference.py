"""The JSON Schema, the list of models and the config reference, all made from the options classes."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, get_origin

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from tsflow.config.experiment import Experiment
from tsflow.core.options import Registry
from tsflow.models.base import Model
from tsflow.models.registry import MODELS
from tsflow.transforms.registry import TRANSFORMS

Schema = dict[str, Any]
_LISTS: Schema = {"type": "object", "additionalProperties": {"type": "array", "minItems": 1}}
_UNVALIDATED: dict[str, Schema] = {  # these keys are dealt with before validation
    "extends": {"type": "string", "description": "A config to start from: mappings merge, lists replace."},
    "sweep": _LISTS | {"description": "Dotted keys with lists of values: one run for each combination."},
}
_GRID: Schema = _LISTS | {"description": "Options with lists of values: one candidate for each combination."}
_NULL: Schema = {"type": "null"}


def _classes(registry: Registry[Any]) -> dict[str, type[BaseModel]]:
    return {name: registry[name] for name in registry.names()}


def json_schema() -> Schema:
    """What editors check a config against."""
    models, transforms = _classes(MODELS), _classes(TRANSFORMS)
    classes: list[type[BaseModel]] = [Experiment, *models.values(), *transforms.values()]
    references, schema = models_json_schema([(cls, "validation") for cls in classes])
    definitions = schema["$defs"]
    by_type = {name: references[cls, "validation"] for name, cls in models.items()}
    for reference in by_type.values():
        properties = definitions[reference["$ref"].rpartition("/")[2]]["properties"]
        properties |= {"type": {"type": "string"}, "grid": _GRID}
    definitions["model"] = {
        "type": ["string", "object", "null"],
        "examples": list(models),
        "properties": {"type": {"type": "string", "examples": list(models)}},
        "allOf": [{"if": _has_type(name), "then": reference} for name, reference in by_type.items()],
    }
    options = {name: {"anyOf": [references[cls, "validation"], _NULL]} for name, cls in transforms.items()}
    definitions["transform"] = {
        "type": ["string", "object"],
        "examples": list(transforms),
        "properties": options,
        "maxProperties": 1,
    }
    root, model = definitions.pop("Experiment"), {"$ref": "#/$defs/model"}
    # Where `type` is left out, the label is the type.
    labelled = {
        name: {"if": {"type": "object", "not": {"required": ["type"]}}, "then": reference, "else": model}
        for name, reference in by_type.items()
    }
    root["properties"]["models"]["anyOf"] = [
        {"type": "object", "properties": labelled, "additionalProperties": model},
        {"type": "array", "items": model},
        _NULL,
    ]
    root["properties"]["forecast"] = {"anyOf": [root["properties"]["forecast"], {"type": "boolean"}]}
    root["properties"] = _UNVALIDATED | root["properties"]
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return _loosened({"$schema": dialect, **root, "$defs": definitions})


def _has_type(name: str) -> Schema:
    return {"type": "object", "properties": {"type": {"const": name}}, "required": ["type"]}


def _loosened(schema: Any) -> Any:
    """Points at the registries, and allows the single value that stands for a list of one."""
    if isinstance(schema, list):
        return [_loosened(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _loosened(value) for key, value in schema.items()}
    if registry := schema.pop("x-registry", None):
        return schema | {"$ref": f"#/$defs/{'transform' if registry == 'transform' else 'model'}"}
    if schema.pop("x-one-or-more", None):
        items = {key: schema.pop(key) for key in ("type", "items", "minItems", "maxItems") if key in schema}
        return schema | {"anyOf": [items, items["items"]]}
    return schema


def summary(cls: type) -> str:
    return (inspect.cleandoc(cls.__doc__ or "").splitlines() or [""])[0]


def own_options(cls: type[BaseModel]) -> list[str]:
    """A model's options without those that every model has."""
    shared = Model.model_fields if issubclass(cls, Model) and cls is not Model else {}
    return [field.alias or name for name, field in cls.model_fields.items() if name not in shared]


def option_rows(cls: type[BaseModel]) -> Iterator[tuple[str, str, str, str]]:
    """Each option's name, values, default and description."""
    schema = cls.model_json_schema()
    for name in own_options(cls):
        option = schema["properties"][name]
        default = option.get("default")
        is_described = "Default:" in option.get("description", "")
        shown = "" if is_described or default in (None, []) else json.dumps(default).replace('"', "")
        is_required = name in schema.get("required", ())
        yield name, _values(option), "required" if is_required else shown, option.get("description", "")


def _values(schema: Schema) -> str:
    if "anyOf" in schema:
        return ", ".join(dict.fromkeys(filter(None, map(_values, schema["anyOf"]))))
    if "enum" in schema or "const" in schema:
        return ", ".join(
            f"`{one}`" if one in (".", ",") else str(one) for one in schema.get("enum") or [schema["const"]]
        )
    if schema.get("type") == "array":
        if "items" in schema:
            return f"list of {_values(schema['items'])}"
        return f"[{', '.join(map(_values, schema['prefixItems']))}]"
    kind = schema.get("x-registry") or ("section" if "$ref" in schema else schema.get("type", "any"))
    return {"null": "", "string": "text", "boolean": "true, false", "object": "mapping"}.get(kind, kind)


def markdown() -> str:
    """The tables of docs/config.md."""
    parts = [_table("## Top level", Experiment, _UNVALIDATED)]
    for name, field in Experiment.model_fields.items():
        for kind in (field.annotation, *getattr(field.annotation, "__args__", ())):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                is_by_name = get_origin(field.annotation) is dict
                parts.append(_table(f"## `{name}.NAME`" if is_by_name else f"## `{name}`", kind, {}))
    parts.append(_table("## Models", Model, {"grid": _GRID}))
    parts += [_table(f"### `{name}`", cls, {}) for name, cls in _classes(MODELS).items()]
    parts.append("## Transforms\n")
    parts += [_table(f"### `{name}`", cls, {}) for name, cls in _classes(TRANSFORMS).items()]
    return "\n".join(parts)


def _table(title: str, cls: type[BaseModel], more: dict[str, Schema]) -> str:
    rows = [*option_rows(cls), *((name, _values(one), "", one["description"]) for name, one in more.items())]
    about = "Every model but `ensemble` and `given` takes these." if cls is Model else summary(cls)
    lines = [
        f"| `{key}` | {values} | {default} | {text.replace('|', '/')} |"
        for key, values, default, text in rows
    ]
    table = ["| key | values | default | meaning |", "|---|---|---|---|", *lines, ""] if lines else []
    return "\n".join([title, "", about, "", *table])
