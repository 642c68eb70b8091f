"""Pulumi programs, run by the binary that TRUEUP_ENGINE names. `scripts/test pulumi` runs these."""

import sys
from pathlib import Path

_REPOSITORY = Path(__file__).parents[4]
sys.path += [str(_REPOSITORY / "scripts"), str(_REPOSITORY / "tests/acceptance")]
