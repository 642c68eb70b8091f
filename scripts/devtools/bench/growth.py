"""Run one kind of configuration at two sizes, and check how the cost grows."""

from collections.abc import Iterator
from pathlib import Path

from ..commands import note
from .measure import Cost, measure, median
from .shapes import Shape
from .verdicts import Verdict
from .workloads import APPLY, DESTROY, MOST_GROWTH, MOST_MEGABYTES, PLAN, Growth, written

_LIFECYCLE = {"apply": APPLY, "plan": PLAN, "destroy": DESTROY}

Costs = dict[str, Cost]  # by command


def grow(workload: Growth, engine: Path, runs: int, scratch: Path) -> list[Verdict]:
    roots = {size: _prepared(workload.shape, size, engine, scratch) for size in workload.sizes}
    # The sizes take turns, so that a change in the machine's speed favours neither.
    rounds = [
        {size: _run_lifecycle(engine, root) for size, root in roots.items()} for _ in range(runs)
    ]
    small, large = (
        {command: median([costs[size][command] for costs in rounds]) for command in _LIFECYCLE}
        for size in roots
    )
    print(f"  {'':14}      time    own CPU  providers   memory")
    for command in _LIFECYCLE:
        for size, cost in zip(roots, (small[command], large[command]), strict=True):
            times = (cost.seconds, cost.own_cpu, cost.provider_cpu)
            figures = " ".join(f"{it:8.2f} s" for it in times)
            print(f"  {command:7} {size:6,}{figures} {cost.megabytes:5.0f} MB")
    return list(judge(small, large))


def _prepared(shape: Shape, size: int, engine: Path, scratch: Path) -> Path:
    root = written(shape, size, scratch / str(size))
    for command in ("init", "validate"):  # these fill the caches
        measure(engine, [command], root, {})
    return root


def _run_lifecycle(engine: Path, root: Path) -> Costs:
    note(f"  {root.name} resources")
    return {name: measure(engine, command, root, {}) for name, command in _LIFECYCLE.items()}


def judge(small: Costs, large: Costs) -> Iterator[Verdict]:
    for command, cost in large.items():
        growth = cost.seconds / small[command].seconds
        yield Verdict(f"growth of {command}", growth, "x", most=MOST_GROWTH)
    memory = max(cost.megabytes for cost in large.values())
    yield Verdict("peak memory", memory, " MB", most=MOST_MEGABYTES)
