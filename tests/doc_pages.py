"""Reads a Markdown page's examples, inline code, links and anchors, each with its line."""

import collections
import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

SHELL, PYTHON = ("sh", "bash", "shell"), ("python", "py")


class Quote(NamedTuple):
    """A piece of a page. `kind` is "command", "python", "inline" or "link"."""

    page: Path
    line: int
    kind: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}: {self.text.splitlines()[0]}"


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    """Each command of the shell blocks, and each Python block, in order."""
    for token in _tokens(page):
        language = token.info.strip() if token.type == "fence" else None
        if language in PYTHON:
            yield Quote(page, token.map[0] + 2, "python", token.content)
        elif language in SHELL:
            yield from _commands(page, token.map[0] + 2, token.content)


def _commands(page, first_line, block):
    """A line that ends in a backslash goes on in the next."""
    for match in re.finditer(r"^ *[^#\s](?:.*\\\n)*.*", block, re.MULTILINE):
        line = first_line + block.count("\n", 0, match.start())
        yield Quote(page, line, "command", match[0].replace("\\\n", "").strip())


def mentions(page):
    """The inline code, and the targets of links and pictures."""
    for token in _tokens(page):
        line = token.map[0] + 1 if token.map else 0
        for child in token.children or []:
            if child.type in ("softbreak", "hardbreak"):
                line += 1
            elif child.type == "code_inline":
                yield Quote(page, line, "inline", child.content)
            elif target := child.attrs.get("href") or child.attrs.get("src"):
                yield Quote(page, line, "link", target)


def anchors(page):
    """The headings' anchors, as GitHub makes them."""
    tokens, seen = _tokens(page), collections.Counter()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[position + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1
