"""What the benchmark runs, and the targets."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import REPOSITORY
from . import shapes

PLAN = ("plan", "-detailed-exitcode")
APPLY = ("apply", "-auto-approve")
DESTROY = ("destroy", "-auto-approve")

SMALL, LARGE = 2_000, 20_000
MOST_GROWTH = 12
MOST_MEGABYTES = 400
LEAST_COLD_SPEEDUP = 1

# Fills an empty folder with a configuration, and returns the path of its root module.
Source = Callable[[Path], Path]


@dataclass(frozen=True)
class Comparison:
    """One command, run by trueup and by its peers, which are OpenTofu and Terraform."""

    name: str
    description: str
    source: Source | None  # None if the configuration comes from the clones in --repos
    command: tuple[str, ...]
    speedup: float | None  # the lowest acceptable speed-up over the faster peer
    applied: bool = True  # if False, each run starts with no state
    in_cpu: bool = False  # compare CPU time instead of elapsed time
    most_own_share: float | None = None  # the limit on trueup's CPU divided by the providers'
    latency: float = 0  # seconds on each call to the cloud
    on_s3: bool = False  # keep the state on the emulator, which needs `applied` to be False


def written(shape: shapes.Shape, size: int, folder: Path) -> Path:
    for name, text in shape(size).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def _five_resources(folder: Path) -> Path:
    return shutil.copytree(REPOSITORY / "scripts/workloads/five-aws-resources", folder)


_PAIRS = partial(written, shapes.pairs, SMALL)

COMPARISONS = (
    Comparison(
        "five-aws-resources",
        "a plan with no changes, of five AWS resources and an archive",
        _five_resources,
        PLAN,
        speedup=8,
    ),
    Comparison(
        "validate",
        "validate, on those five",
        _five_resources,
        ("validate",),
        speedup=8,
        applied=False,
    ),
    Comparison(
        "runner-multi",
        "the first plan of a real root with many modules, judged by CPU",
        None,
        ("plan",),
        speedup=5,
        applied=False,
        in_cpu=True,
    ),
    Comparison(
        "plan-2000",
        "a plan with no changes, of 1,000 null resources that each read one of 1,000 others",
        _PAIRS,
        PLAN,
        speedup=5,
        most_own_share=0.5,
    ),
    Comparison(
        "apply-2000",
        "the apply that creates those 2,000",
        _PAIRS,
        APPLY,
        speedup=20,
        applied=False,
        most_own_share=0.5,
    ),
    Comparison(
        "apply-2000-s3",
        "the same apply with its state on S3, with 30 ms on each call",
        _PAIRS,
        APPLY,
        speedup=None,
        applied=False,
        latency=0.03,
        on_s3=True,
    ),
    Comparison(
        "far-cloud",
        "a plan that refreshes 500 log groups, with 100 ms on each call",
        partial(written, shapes.log_groups, 500),
        PLAN,
        speedup=None,
        latency=0.1,
    ),
)


@dataclass(frozen=True)
class Growth:
    """One kind of configuration, at a small size and at ten times that."""

    shape: shapes.Shape
    sizes: tuple[int, int] = (SMALL, LARGE)


GROWTH = {
    "growth-pairs": Growth(shapes.pairs),
    "growth-splat": Growth(shapes.splat),
    "growth-modules": Growth(shapes.modules),
    # Each link lists all those before it, so the state of a chain is quadratic in size.
    "growth-chain": Growth(shapes.chain, sizes=(200, 2_000)),
    "growth-wide": Growth(shapes.wide),
}
NAMES = (*(it.name for it in COMPARISONS), *GROWTH)
