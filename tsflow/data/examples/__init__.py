"""Small public data sets, each with the dataset options that read it. docs/data.md credits them."""

from pathlib import Path
from typing import Any

EXAMPLES: dict[str, dict[str, Any]] = {
    "air_passengers": {"target": "passengers"},
    "seatbelts": {"target": "drivers"},
    "electricity": {"target": "demand"},
    "gasoline": {"target": "barrels"},
    "sp500": {"target": "close"},
    "us_macro": {"target": "realgdp"},
    "sunspots": {"target": "sunspots"},
    "intermittent": {"target": "sold", "id": ("item",)},
    "tourism": {"target": "nights", "id": ("state", "zone")},
}


def example_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.csv")
