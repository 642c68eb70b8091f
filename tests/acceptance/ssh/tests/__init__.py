"""Tests of provisioners over SSH, on the binary in TRUEUP_ENGINE. See `scripts/test ssh`."""

import sys
from pathlib import Path

_REPOSITORY = Path(__file__).parents[4]
sys.path += [str(_REPOSITORY / "scripts"), str(_REPOSITORY / "tests/acceptance")]
