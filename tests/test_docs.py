"""Runs what the docs show. A page's blocks share one directory, in order."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tsflow.config.reference import markdown

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_config_command_and_program_runs(page, cli):
    """A block with a title is a file, an untitled config is run, and `$ ` starts a command."""
    shutil.copytree(ROOT / "configs", "configs")
    commands = []
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, {})
        elif language == "yaml":
            Path("shown.yaml").write_text(text, encoding="utf-8")
            commands = ["run shown.yaml --no-report"]
        elif language == "console":
            commands = re.findall(r"^\$ tsflow (.*)", text, re.MULTILINE)
        while commands:
            done = cli(*shlex.split(command := commands.pop(0)))
            assert done.status == 0, f"{command}\n{text}\n{done.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_config_reference_is_current():
    assert markdown().strip() in (ROOT / "docs/config.md").read_text(encoding="utf-8")
