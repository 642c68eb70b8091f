"""Run one shape at two sizes, and judge how the cost grows."""

from collections.abc import Iterator
from pathlib import Path

from ..commands import note
from .measure import Cost, measure, median
from .shapes import Shape
from .verdicts import Verdict
from .workloads import APPLY, DESTROY, LARGE, MOST_GROWTH, MOST_MEGABYTES, PLAN, SMALL, written

_LIFE = {"apply": APPLY, "plan": PLAN, "destroy": DESTROY}

Costs = dict[str, Cost]  # by command


def grow(shape: Shape, engine: Path, runs: int, scratch: Path) -> list[Verdict]:
    # A large run lasts as long as ten small ones, which evens out as much noise.
    small = _lives(shape, SMALL, engine, runs, scratch)
    large = _lives(shape, LARGE, engine, 1, scratch)
    print(f"  {'':14}      time    own CPU  providers   memory")
    for command in _LIFE:
        for size, cost in ((SMALL, small[command]), (LARGE, large[command])):
            times = (cost.seconds, cost.own_cpu, cost.provider_cpu)
            figures = " ".join(f"{it:8.2f} s" for it in times)
            print(f"  {command:7} {size:6,}{figures} {cost.megabytes:5.0f} MB")
    return list(judge(small, large))


def _lives(shape: Shape, size: int, engine: Path, runs: int, scratch: Path) -> Costs:
    note(f"  {size:,} resources")
    root = written(shape, size, scratch / str(size))
    for command in ("init", "validate"):  # these fill the caches
        measure(engine, [command], root, {})
    lives = [
        {name: measure(engine, it, root, {}) for name, it in _LIFE.items()} for _ in range(runs)
    ]
    return {name: median([life[name] for life in lives]) for name in _LIFE}


def judge(small: Costs, large: Costs) -> Iterator[Verdict]:
    for command, cost in large.items():
        growth = cost.seconds / small[command].seconds
        yield Verdict(f"growth of {command}", growth, "x", most=MOST_GROWTH)
    memory = max(cost.megabytes for cost in large.values())
    yield Verdict("peak memory", memory, " MB", most=MOST_MEGABYTES)
