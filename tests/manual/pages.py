"""The manual's pages, taken apart."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


class Excerpt(NamedTuple):
    page: Path
    line: int
    text: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def blocks(*languages):
    for page in PAGES:
        text = page.read_text()
        for found in _FENCE.finditer(text):
            if found[2] in languages:
                yield Excerpt(page, text.count("\n", 0, found.start()) + 2, textwrap.dedent(found[3]))


def prose(page):
    """The page with its blocks emptied. Lines keep their numbers."""
    return _FENCE.sub(lambda found: "\n" * found[0].count("\n"), page.read_text())


def in_prose(pattern):
    for page in PAGES:
        text = prose(page)
        for found in re.finditer(pattern, text):
            yield Excerpt(page, text.count("\n", 0, found.start()) + 1, found[1])


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
