"""Shared state and other tools, with TRUEUP_ENGINE. `scripts/test team` runs these."""

import sys
from pathlib import Path

_REPOSITORY = Path(__file__).parents[4]
sys.path += [str(_REPOSITORY / "scripts"), str(_REPOSITORY / "tests/acceptance")]
