"""pydantic's errors in a user's words, one for each value at fault."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from tsflow.config.parsing import Key
from tsflow.core.errors import suggest

_EXPECTED = {
    "model_type": "a mapping of keys to values",
    "dict_type": "a mapping of keys to values",
    "tuple_type": "a list",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text",
    "string_pattern_mismatch": "in the documented form",
}


def explain(invalid: ValidationError, data: Any) -> Iterator[tuple[Key, str, str]]:
    """Each key at fault, with the problem and the repair."""
    by_key: dict[Key, list[Any]] = defaultdict(list)
    for error in invalid.errors(include_url=False):
        by_key[_key_in(data, error["loc"], error["type"] == "missing")].append(error)
    for key, errors in by_key.items():
        if own := [error["ctx"] for error in errors if error["type"] == "mistake"]:
            yield from ((key, mistake["problem"], mistake["repair"]) for mistake in own)
        elif errors[0]["type"] == "missing":
            yield key, "this key is required.", f"Add it. {errors[0].get('ctx', {}).get('help', '')}".strip()
        else:  # the arms of a union each object, and together they say what is allowed
            yield key, *_objection(errors)


def _objection(errors: list[Any]) -> tuple[str, str]:
    value, expected = errors[0]["input"], " or ".join(dict.fromkeys(map(_expectation, errors)))
    contexts = [error.get("ctx", {}) for error in errors]
    choices = re.findall(r"'([^']+)'", " ".join(str(context.get("expected", "")) for context in contexts))
    nearest = suggest(value, choices) if isinstance(value, str) and choices else ""
    repair = nearest if nearest.startswith("Did") else contexts[0].get("help") or "Change the value."
    return f"{'an empty value' if value is None else repr(value)[:80]} should be {expected}.", repair


def _expectation(error: Any) -> str:
    if error["type"] in _EXPECTED:
        return _EXPECTED[error["type"]]
    if error["type"] in ("too_short", "string_too_short"):
        return f"at least {error['ctx']['min_length']} long"
    if error["type"] == "too_long":
        return f"at most {error['ctx']['max_length']} long"
    return str(error["msg"]).removeprefix("Input should be ").removeprefix("Value error, ")


def _key_in(data: Any, location: Sequence[str | int], is_missing: bool) -> Key:
    """The part of pydantic's location that the user wrote: it also names the arms of unions."""
    key = []
    for index, part in enumerate(location):
        if part in (data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()):
            key.append(str(part))
            data = data[part]
        elif is_missing and index == len(location) - 1:
            key.append(str(part))
    return tuple(key)
