"""What the scripts share: pinned tools, an isolated environment, and running commands.

Everything here needs only the standard library, except `conda`, `walkthrough`, `founding` and
`bench`, which run in the tools' own Python.
"""

import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 - an older Python must reach this message
    sys.exit(f"error: the scripts need Python 3.11 or later, and this is {sys.version.split()[0]}")

REPOSITORY = Path(__file__).resolve().parents[2]
