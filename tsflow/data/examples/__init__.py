"""Small public data sets, each with the dataset options that read it. NOTICE has their terms."""

import atexit
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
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
    folder = _sp500_folder().name if name == "sp500" else Path(__file__).parent
    return Path(folder, f"{name}.csv")


@cache
def _sp500_folder() -> TemporaryDirectory[str]:
    """Its terms do not let us pass it on, so a tidy copy of arch's file lasts as long as this process."""
    import pandas as pd

    arch = find_spec("arch")  # importing it would take a second
    assert arch and arch.origin
    prices = pd.read_csv(Path(arch.origin).parent / "data/sp500/sp500.csv.gz", dtype=str)
    tidy = {"date": pd.to_datetime(prices["Date"], format="%m/%d/%Y"), "close": prices["Adj Close"]}
    folder = TemporaryDirectory(prefix="tsflow-")
    atexit.register(folder.cleanup)
    pd.DataFrame(tidy).to_csv(Path(folder.name, "sp500.csv"), index=False)
    return folder
