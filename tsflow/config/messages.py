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
        context = errors[0].get("ctx", {})
        if own := [error["ctx"] for error in errors if error["type"] == "mistake"]:
            yield from ((key, mistake["problem"], mistake["repair"]) for mistake in own)
        elif errors[0]["type"] == "missing":
            yield key, "this key is required.", f"Add it. {context.get('help', '')}".strip()
        else:  # the arms of a union each object, and together they say what is allowed
            value, expected = errors[0]["input"], " or ".join(dict.fromkeys(map(_expectation, errors)))
            choices = [
                name
                for error in errors
                for name in re.findall(r"'([^']+)'", str(error.get("ctx", {}).get("expected", "")))
            ]
            nearest = suggest(value, choices) if isinstance(value, str) and choices else ""
            repair = nearest if nearest.startswith("Did") else context.get("help") or "Change the value."
            yield (
                key,
                f"{'an empty value' if value is None else repr(value)[:80]} should be {expected}.",
                repair,
            )


def _expectation(error: Any) -> str:
    if error["type"] in _EXPECTED:
        return _EXPECTED[error["type"]]
    context = error.get("ctx", {})
    if error["type"] in ("too_short", "too_long", "string_too_short"):
        size = (
            f"at least {context['min_length']}"
            if "min_length" in context
            else f"at most {context['max_length']}"
        )
        return f"{size} long"
    return str(error["msg"]).removeprefix("Input should be ").removeprefix("Value error, ")


def _key_in(data: Any, location: Sequence[str | int], is_missing: bool) -> Key:
    """The part of pydantic's location that the user wrote: it also names the arms of unions."""
    key = []
    for index, part in enumerate(location):
        if (isinstance(data, dict) and part in data) or (
            isinstance(data, list) and isinstance(part, int) and part < len(data)
        ):
            key.append(str(part))
            data = data[part]  # type: ignore[index]
        elif is_missing and index == len(location) - 1:
            key.append(str(part))
    return tuple(key)
