"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path, typer.Argument(help="The experiment's YAML file.")]
RunName = Annotated[str, typer.Argument(help="A path, a unique part of a name under runs/, or latest.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=YAML", help="Override a dotted key. Repeatable.")
]
CacheFolder = Annotated[
    Path | None, typer.Option("--cache", metavar="DIR", help="The cache. Default: runs/.cache.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", help="Worker processes. Default: all cores.")
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="A new or empty directory. Default: runs/<UTC time>-<name>."),
]
NoReport = Annotated[bool, typer.Option("--no-report", help="Write no report.html.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only results and warnings.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
