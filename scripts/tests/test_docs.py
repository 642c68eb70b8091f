"""The links and paths in the documentation and in comments lead to something that exists."""

import re
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from devtools import REPOSITORY, sources

FENCED_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`\n]*`")
LINK = re.compile(r"\]\(([^)\s]+)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
PROJECT_PATH = re.compile(r"(?<![\w/.-])(?:crates|docs)/[\w./*{<-]*")
# A path with a wildcard or a placeholder such as NAME is checked up to that component.
PLACEHOLDER = re.compile(r"/[^/]*(?:[*{<]|[A-Z]{3}).*")
COMMENT_MARKERS = {".rs": "//", ".js": "//", ".proto": "//", ".py": "#", ".toml": "#", ".yml": "#"}


def anchors(markdown: str) -> set[str]:
    """The anchors that GitHub gives to the headings. A repeated heading gets a number."""
    headings = HEADING.findall(FENCED_BLOCK.sub("", markdown))
    slugs = Counter(re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def relative_links(markdown: str) -> list[str]:
    prose = CODE_SPAN.sub("", FENCED_BLOCK.sub("", markdown))
    return [link for link in LINK.findall(prose) if not re.match(r"[a-z]+:", link)]


def is_broken(link: str, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return True
    return bool(anchor) and target.suffix == ".md" and anchor not in anchors(target.read_text())


def named_paths(file: Path) -> Iterator[str]:
    """The paths in a Markdown file. In source files, only comments and names of pages count."""
    marker = COMMENT_MARKERS.get(file.suffix)
    if marker is None and file.suffix != ".md":
        return
    for line in file.read_text(errors="replace").splitlines():
        for found in PROJECT_PATH.finditer(line):
            path = found[0].rstrip(".")
            if marker is None or marker in line[: found.start()] or path.endswith(".md"):
                yield PLACEHOLDER.sub("", path)


class Docs(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.files = sorted(sources.all_files(REPOSITORY))
        self.pages = [file for file in self.files if file.suffix == ".md"]

    def test_relative_links_and_anchors_resolve(self) -> None:
        broken = [
            f"{page.relative_to(REPOSITORY)}: {link}"
            for page in self.pages
            for link in relative_links(page.read_text())
            if is_broken(link, page)
        ]
        self.assertEqual(broken, [])

    def test_named_paths_exist(self) -> None:
        missing = [
            f"{file.relative_to(REPOSITORY)}: {path}"
            for file in self.files
            for path in named_paths(file)
            if not (REPOSITORY / path).exists()
        ]
        self.assertEqual(missing, [])

    def test_the_table_in_the_readme_lists_every_page(self) -> None:
        lines = (REPOSITORY / "README.md").read_text().splitlines()
        listed = relative_links("\n".join(line for line in lines if line.startswith("|")))
        pages = (page.relative_to(REPOSITORY).as_posix() for page in self.pages)
        self.assertEqual([it for it in pages if it.startswith("docs/") and it not in listed], [])

    def test_anchors_are_made_as_on_github(self) -> None:
        markdown = "# `apply -verify`\n## Pulumi's names\n```sh\n# comment\n```\n## A\n### A\n"
        self.assertEqual(anchors(markdown), {"apply--verify", "pulumis-names", "a", "a-1"})
