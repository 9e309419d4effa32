"""The manual's links lead somewhere, and its commands are ones that `faces` takes."""

import re
import shlex

import pytest

from face_app.commands import arguments
from tests.samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    assert page.name in PAGES[0].read_text() or page == PAGES[0]
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text := page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
    for path in re.findall(
        r"`((?:benchmarks|configs|examples|face_\w+|fm_jax|reference|s2f_jax|tests)/[\w/.]*)`", text
    ):
        assert (ROOT / path).exists(), path


def test_the_commands_parse():
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    lines = [line for line in re.findall(r"^faces (.*)", text, re.MULTILINE) if "-" in line and "{" not in line]
    for line in lines:
        words = shlex.split(re.sub(r"\[.*\]", "", line), comments=True)
        assert arguments.parse(words).command == words[0]
    assert len(lines) > 40
