"""A page of blocks as one HTML file that needs no network."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tsflow import __version__
from tsflow.core.errors import InputError
from tsflow.engine.files import replacing
from tsflow.report import text
from tsflow.report.blocks import Block, Page, values_of
from tsflow.report.packing import PageData

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("data.js", "charts.js", "tables.js", "page.js")
MOST_BYTES = 15_000_000  # grows by a third in an email, where 20 MB is a common limit
_MARKER = b"<footer>Made with tsflow "  # in every report since the first release


def check_replaceable(path: Path) -> None:
    """Only an earlier report may be written over."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(MOST_BYTES)
        if not start or (start.lstrip().startswith(b"<!doctype html>") and _MARKER in start):
            return
    raise InputError(f"{path} exists, and is not a tsflow report.", "Name another file, such as report.html.")


def write_page(build: Callable[[float], Page], path: Path) -> None:
    """`build` takes the share of its usual points to draw. That shrinks until the file fits in an email."""
    check_replaceable(path)
    for share in (1.0, 0.6, 0.3, 0.1):
        if len(content := render(build(share))) < MOST_BYTES:
            break
    try:
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write {path}: {error.strerror}.", "Name another file.") from None


def render(page: Page) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # the template is used once, and optimising it costs more than it saves
    )
    for section in page.sections:
        section.blocks = [one for one in section.blocks if one.needs is None or one.needs.values.size]
    page.sections = [section for section in page.sections if section.blocks]
    pickers = [*page.pickers, *(section.picker for section in page.sections if section.picker)]
    chosen = {picker.key: picker.chosen for picker in pickers}
    series, names = chosen.get("series", 0), {picker.key: picker.choices for picker in pickers}

    def is_shown(block: Block) -> bool:
        has_rows = block.needs is None or block.needs.of(series).size > 0
        return has_rows and all(chosen[key] == choice for key, choice in block.when.items())

    body = environment.get_template("page.html").render(
        page=page,
        data=PageData(),
        choices=names,
        series_name=names["series"][series] if len(names.get("series", ())) > 1 else "",
        is_shown=is_shown,
        opening=lambda values: values_of(values, series),
        short_names=text.short_names,
        style=Markup((ASSETS / "report.css").read_text(encoding="utf-8")),
        version=__version__,
    )
    # Scripts come last, so that the answer shows at once, and in a mail preview that runs none.
    scripts = [(ASSETS / name).read_bytes() for name in SCRIPTS]
    scripts.insert(1, _plotly_script())
    tags = (part for script in scripts for part in (b"\n<script>", script, b"</script>"))
    return b"".join([body.encode(errors="replace"), *tags, b"\n</body>\n</html>\n"])


def _plotly_script() -> bytes:
    """The library as the plotly package ships it. Importing that package would cost more than the report."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("The report needs the plotly package.")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
