"""Read the Rust code that goes into the product: no comments, literals or tests."""

import re
from pathlib import Path

_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\[^']+|\\'|[^'\\])'""",
    re.DOTALL,
)
# rustfmt closes an item at the indentation that opened it.
_TEST_ITEM = re.compile(
    r"^( *)#\[cfg\(test\)\]\n(?:\1#.*\n)*(?:.*[;,}]\n|(?s:.*?)^\1\};?\n)", re.MULTILINE
)
_NOT_PRODUCT = {"tests", "tests.rs", "benches", "testkit"}


def product_files(folder: Path) -> list[Path]:
    files = folder.rglob("*.rs")
    return sorted(it for it in files if _NOT_PRODUCT.isdisjoint(it.relative_to(folder).parts))


def product_code(text: str) -> str:
    """`text` without its comments and test items. Each line of a literal becomes `_`."""

    def replace(match: re.Match[str]) -> str:
        return "" if match[0].startswith("/") else "\n".join("_" for _ in match[0].split("\n"))

    return _TEST_ITEM.sub("", _COMMENT_OR_LITERAL.sub(replace, text))


def count_lines(folder: Path) -> int:
    texts = (product_code(file.read_text()) for file in product_files(folder))
    return sum(1 for text in texts for line in text.splitlines() if line.strip())
