"""Runs what the docs show. A page's blocks share one directory, in order.

`REFRESH_DOCS=1 pytest tests/test_docs.py` rewrites the output that the pages show.
"""

import os
import re
import shlex
import shutil
from difflib import SequenceMatcher
from pathlib import Path

import pytest

from tsflow.config.reference import markdown

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```\n(?:\n```text\n(.*?)^```)?', re.MULTILINE | re.DOTALL
)


def paragraphs(text):
    return re.sub(r" +$", "", text, flags=re.MULTILINE).strip("\n").split("\n\n")


def nearest_passage(shown, printed):
    """The consecutive paragraphs of `printed` that have the most of `shown`'s words, in their order."""
    size, parts = len(paragraphs(shown)), paragraphs(printed)
    passages = ["\n\n".join(parts[start : start + size]) + "\n" for start in range(len(parts))]

    def likeness(passage):
        matcher = SequenceMatcher(None, shown.split(), passage.split(), autojunk=False)
        return sum(block.size for block in matcher.get_matching_blocks()), matcher.ratio()

    return max(passages, key=likeness)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_config_command_and_program_runs_and_prints_what_is_shown(page, cli, capsys):
    """A block with a title is a file, an untitled config is run, and `$ ` starts a command.

    A text block right after one of those is a passage of its output.
    """
    shutil.copytree(ROOT / "configs", "configs")
    for language, title, text, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        commands, printed = [], []
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, {})
            printed.append(capsys.readouterr().out)
        elif language == "yaml":
            Path("shown.yaml").write_text(text, encoding="utf-8")
            commands = ["run shown.yaml --no-report"]
        elif language == "console":
            commands = re.findall(r"^\$ tsflow (.*)", text, re.MULTILINE)
        for command in commands:
            done = cli(*shlex.split(command))
            assert done.status == 0, f"{command}\n{text}\n{done.err}"
            printed.append(done.out)
        if shown and printed:
            passage = nearest_passage(shown, "\n".join(printed))
            if os.environ.get("REFRESH_DOCS"):
                page.write_text(page.read_text(encoding="utf-8").replace(shown, passage), encoding="utf-8")
            else:
                assert passage == shown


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
