"""The numbers behind a page's charts and tables, packed for assets/data.js to unpack."""

import base64
import dataclasses
import json
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
from markupsafe import Markup
from numpy.typing import NDArray

from tsflow.core.arrays import Bools, Floats
from tsflow.report.blocks import Block, Bullets, Chart, PerSeries, TableBlock

FINE_BITS = 26  # about eight digits, so that rounding again to the four on show almost never differs
COARSE_BITS = 15  # the fewest that keep any four digits; a value then takes under two bytes
_SCRIPT_SAFE = str.maketrans({"<": "\\u003c", ">": "\\u003e", "&": "\\u0026"})
_ONLY_IN_HTML = ("title", "note", "wide", "names_series", "size", "columns", "rows", "text_columns")


class PageData:
    """What the script needs of each block. All arrays go into one compressed stream, and equal ones once."""

    def __init__(self) -> None:
        self._blocks: list[dict[str, Any]] = []
        self._numbers: dict[bytes, int] = {}  # where each starts in the stream
        self._size = 0
        self._arrays: list[dict[str, Any]] = []
        self._known: dict[int, tuple[Any, int]] = {}  # by identity, keeping each array alive

    def add(self, block: Block) -> int:
        fields = vars(block) if isinstance(block, Chart | TableBlock) else {"needs": block.needs}
        wanted = {key: value for key, value in fields.items() if key not in _ONLY_IN_HTML}
        lists = {"lists": True} if isinstance(block, Bullets) and block.needs else {}
        self._blocks.append(self._plain(wanted | lists | {"when": block.when}))
        return len(self._blocks) - 1

    def _plain(self, value: Any) -> Any:
        """As JSON, with each array's number in its place, and without the fields that are empty."""
        if value is None or type(value) in (str, bool, int):  # most values, so they go first
            return value
        if isinstance(value, PerSeries):
            return {"array": self._array(value.values, value), "offsets": self._array(value.offsets)}
        if isinstance(value, np.ndarray):
            return {"array": self._array(value)}
        if dataclasses.is_dataclass(value):
            value = vars(value)
        if isinstance(value, dict):
            items = ((key, self._plain(item)) for key, item in value.items())
            return {key: item for key, item in items if item is not False and item not in (None, "", [])}
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        if isinstance(value, np.datetime64):
            return str(value.astype("datetime64[s]"))
        if isinstance(value, float) and not np.isfinite(value):
            return None
        return value.item() if isinstance(value, np.generic) else value

    def _array(self, array: np.ndarray, of: PerSeries | None = None) -> int:
        if id(array) not in self._known:
            coarse = of is not None and of.coarse is not None and of.coarse.repeat(np.diff(of.offsets))
            numbers, entry = _as_numbers(array, coarse)
            start = self._numbers.setdefault(numbers.astype("<f8").tobytes(), self._size)
            self._size = max(self._size, start + numbers.size)
            self._known[id(array)] = array, len(self._arrays)
            self._arrays.append(entry | {"start": start, "size": numbers.size})
        return self._known[id(array)][1]

    def script_text(self, **facts: Any) -> Markup:
        # The first byte of every number, then the second...: zeros and exponents then lie in long runs.
        planes = np.frombuffer(b"".join(self._numbers), np.uint8).reshape(-1, 8).T
        packer = zlib.compressobj(strategy=zlib.Z_RLE)  # as small as a full search here, and far quicker
        stream = b"".join([*(packer.compress(plane.tobytes()) for plane in planes), packer.flush()])
        data = facts | {"blocks": self._blocks, "arrays": self._arrays}
        described = json.dumps(data, separators=(",", ":")).translate(_SCRIPT_SAFE)
        return Markup(f'{described[:-1]},"stream":"{base64.b64encode(stream).decode()}"}}')


def _as_numbers(array: np.ndarray, coarse: Bools | bool) -> tuple[Floats, dict[str, Any]]:
    """Times, counts and the codes of texts go as steps from one to the next, which mostly repeat."""
    entry: dict[str, Any] = {"steps": True}
    if array.dtype.kind == "f":
        return _rounded(array, np.where(coarse, np.int32(COARSE_BITS), FINE_BITS)), {}
    if array.dtype.kind == "M":
        array, entry["dated"] = array.astype("datetime64[s]"), True
    elif array.dtype.kind in "OU":
        coded = pa.array(array, pa.string()).dictionary_encode()
        array, entry["texts"] = coded.indices.to_numpy(), coded.dictionary.to_pylist()
    return np.diff(array.astype(np.int64), prepend=0).astype(np.float64), entry


def _rounded(values: Floats, bits: NDArray[np.int32]) -> Floats:
    """To `bits` binary digits, or more where a high level hides small moves, and never past whole units."""
    finite = values[np.isfinite(values)]
    if finite.size and (spread := np.ptp(finite)) > 0:
        bits += max(int(np.log2(np.abs(finite).max() / spread)), 0)
    shift = np.maximum(bits - np.frexp(values)[1], 0)
    return np.ldexp(np.rint(np.ldexp(values, shift)), -shift)
