"""A page of blocks as one HTML file that needs no network."""

import json
import math
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tsflow import __version__
from tsflow.engine.files import replacing
from tsflow.report.blocks import Chart, Page, Values

ASSETS = Path(__file__).with_name("assets")
MOST_BYTES = 9_500_000
_ARRAYS = ("x", "y", "upper", "labels")
_SCRIPT_SAFE = str.maketrans({"<": "\\u003c", ">": "\\u003e", "&": "\\u0026"})


def _array_json(values: Values) -> str:
    """Numbers keep about six digits of their range. Times go as seconds, for the script to spell."""
    array = np.asarray(values)
    if array.dtype.kind == "M":
        return f'{{"seconds":{array.astype("datetime64[s]").astype(np.int64).tolist()}}}'.replace(" ", "")
    if array.dtype.kind != "f":
        return json.dumps(array.tolist(), separators=(",", ":"))
    finite = array[np.isfinite(array)]
    offset = np.abs(finite).max() / np.ptp(finite) if finite.size and np.ptp(finite) > 0 else 1
    spec = f".{6 + max(round(math.log10(offset)), 0)}g"
    return (
        f"[{','.join(format(value, spec) if math.isfinite(value) else 'null' for value in array.tolist())}]"
    )


def _place(x: Any) -> Any:
    return str(x.astype("datetime64[s]")) if isinstance(x, np.datetime64) else np.asarray(x).item()


class ChartData:
    """The charts of a page as JSON. An array that several charts draw is stored once."""

    def __init__(self) -> None:
        self._arrays: dict[str, int] = {}
        self._charts: list[dict[str, Any]] = []

    def add(self, chart: Chart) -> int:
        marks = [
            {key: value for key, value in vars(mark).items() if key in _ARRAYS or value}
            for mark in chart.marks
        ]
        for mark in marks:
            for key in _ARRAYS:
                if (values := mark.pop(key)) is not None:
                    mark[key] = self._arrays.setdefault(_array_json(values), len(self._arrays))
        settings = ("x_name", "y_name", "levels", "targets", "slider", "log_x", "log_y", "from_zero")
        self._charts.append(
            {key: value for key in settings if (value := getattr(chart, key))}
            | {
                "marks": marks,
                "spans": [[_place(span.start), _place(span.end), span.label] for span in chart.spans],
                "recent": None if chart.recent is None else _place(chart.recent),
            }
        )
        return len(self._charts) - 1

    def script_text(self) -> Markup:
        charts = json.dumps(self._charts, separators=(",", ":"))
        return Markup(f'{{"arrays":[{",".join(self._arrays)}],"charts":{charts}}}'.translate(_SCRIPT_SAFE))


def _plotly_script() -> bytes:
    """The library as the plotly package ships it. Importing that package would cost more than the report."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("The report needs the plotly package.")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def write_sampled_page(build: Callable[[float], Page], path: Path) -> None:
    """`build` takes the share of its usual sample to draw. That shrinks until the file fits in an email."""
    for share in (1.0, 0.5, 0.25):
        write_page(build(share), path)
        if path.stat().st_size < MOST_BYTES:
            break


def write_page(page: Page, path: Path) -> None:
    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page.sections = [section for section in page.sections if section.blocks]
    pickers = [*page.pickers, *(section.picker for section in page.sections if section.picker)]
    body = environment.get_template("page.html").render(
        page=page,
        data=ChartData(),
        chosen={picker.key: picker.chosen for picker in pickers},
        style=Markup((ASSETS / "report.css").read_text(encoding="utf-8")),
        version=__version__,
    )
    # Scripts come last, so that the answer shows at once, and in a mail preview that runs none.
    scripts = [_plotly_script(), (ASSETS / "charts.js").read_bytes(), (ASSETS / "page.js").read_bytes()]
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(body.encode(errors="replace"))
        for script in scripts:
            file.writelines([b"\n<script>", script, b"</script>"])
        file.write(b"\n</body>\n</html>\n")
