"""From a file or a dict to validated experiments, with all of its mistakes reported at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tsflow.config.checks import mistakes_across_sections, texts
from tsflow.config.document import Document, GridPoint, absolute_paths, document_of, read_document
from tsflow.config.expansion import MOST_CANDIDATES, expand_grids, expand_sweep, override
from tsflow.config.experiment import DEFAULT_MODELS, Experiment
from tsflow.config.messages import explain
from tsflow.config.parsing import Key, parse_yaml, plain
from tsflow.config.plugins import Plugin, PluginClass, PluginFile, using
from tsflow.core.errors import InputError, InputErrors, suggest
from tsflow.core.options import compact

ConfigSource = str | PathLike[str] | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]
MOST_ERRORS = 50  # a grid can repeat one mistake thousands of times


@dataclass(frozen=True)
class Config:
    """A validated experiment, with the document that it came from and the plugins that it names."""

    experiment: Experiment
    document: Document
    plugins: tuple[Plugin, ...]
    swept: dict[str, Any]  # this run's values of the keys under `sweep`

    @property
    def grids(self) -> dict[str, GridPoint]:
        return self.document.grids

    @property
    def combination(self) -> str:
        return " ".join(f"{key}={compact(value)}" for key, value in self.swept.items())


def load_configs(
    source: ConfigSource, overrides: Overrides = (), has_frame: bool = False, classes: Sequence[type] = ()
) -> list[Config]:
    """One config, or one for each combination of a sweep. `classes` are plugins on top of its files."""
    if isinstance(source, Mapping):
        document = document_of(source)
    else:
        document = read_document(Path(source))
        if document.data.get("name") is None:
            document.data["name"] = Path(source).stem
    for dotted, value in _settings(overrides):
        override(document, dotted, absolute_paths(dotted, value, Path()), f"--set {dotted}")
        if isinstance(sweep := document.data.get("sweep"), dict):
            sweep.pop(dotted, None)  # a value given by hand ends the sweep over that key
    passed = tuple(map(PluginClass, dict.fromkeys(classes)))
    configs, candidates = [], 0
    failures: dict[str, tuple[InputError, list[str]]] = {}
    variants = list(expand_sweep(document))
    for swept, variant in variants:
        if config := _validated(variant, swept, has_frame, passed):
            configs.append(config)
            candidates += len(config.experiment.models or DEFAULT_MODELS)
        for error in variant.errors:
            failures.setdefault(str(error), (error, []))[1].append(compact(swept))
        if candidates > MOST_CANDIDATES:
            problem = f"its runs have more than {MOST_CANDIDATES:,} candidates in all, which is the limit."
            raise document.error(("sweep",), problem, "Try fewer values.")
    for error, combinations in failures.values():
        if len(set(combinations)) < len(variants):
            error.problem += f" (In the sweep's {combinations[0]}.)"
    if failures:
        raise InputErrors(sorted((error for error, _ in failures.values()), key=_line)[:MOST_ERRORS])
    return configs


def _line(error: InputError) -> tuple[str, int]:
    file, _, line = error.where.rpartition(":")
    return (file, int(line)) if line.isdecimal() else (error.where, 0)


def _settings(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        yield from plain(overrides).items()
        return
    for setting in overrides:
        dotted, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"{setting!r} has no value.", "Write --set dotted.key=value.", key="--set")
        value, _, errors = parse_yaml(text, f"--set {dotted}", tuple(dotted.split(".")))
        if errors:
            raise InputErrors(errors)
        yield dotted.strip(), value


def _validated(
    document: Document, swept: dict[str, Any], has_frame: bool, passed: tuple[Plugin, ...]
) -> Config | None:
    """Mistakes are added to `document.errors`."""
    # An empty key, such as `transforms:` with its items commented out, means the default.
    fields = Experiment.model_fields
    data = {key: value for key, value in document.data.items() if value is not None or key not in fields}
    document.data = data
    plugins, experiment = _read_plugins(document) + passed, None
    expand_grids(document)
    with using(plugins):
        labels = data["models"] if isinstance(data.get("models"), dict) else ()
        written = {name: name for name in labels} | {name: one.label for name, one in document.grids.items()}
        for mistake in mistakes_across_sections(data, written, has_frame):
            document.complain(*mistake)
        try:
            experiment = Experiment.model_validate(data)
        except ValidationError as invalid:
            for key, problem, repair in explain(invalid, data):
                if key == ("extends",):
                    repair = "It belongs in a config file, not in an override or a sweep."
                elif len(key) == 1 and key[0] not in fields:
                    other = suggest(key[0], ("extends", "sweep", *fields))
                    repair = other if other.startswith("Did") else repair
                document.complain(_as_written(key, document.grids), problem, repair)
    return Config(experiment, document, plugins, swept) if experiment and not document.errors else None


def _as_written(key: Key, grids: Mapping[str, GridPoint]) -> Key:
    """A grid's candidate has a label, and values, that the file spells elsewhere."""
    if key[:1] != ("models",) or len(key) < 2 or key[1] not in grids:
        return key
    label, values = grids[key[1]]
    swept = next((name for name in values if key[2:][: name.count(".") + 1] == tuple(name.split("."))), None)
    return ("models", label, "grid", swept) if swept else ("models", label, *key[2:])


def _read_plugins(document: Document) -> tuple[Plugin, ...]:
    plugins = []
    for path in dict.fromkeys(texts(document.data.get("plugins"))):
        try:
            plugins.append(PluginFile(path, Path(path).read_bytes()))
        except OSError as error:
            problem = f"cannot read {path}: {error.strerror}."
            raise document.error(("plugins",), problem, "Check the path.") from None
    return tuple(plugins)
