"""Run one workload with trueup, OpenTofu and Terraform in turn, and check the speed-ups."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from strict_aws import REGION, StrictAws

from ..commands import note
from .measure import Cost, measure, median
from .verdicts import Verdict
from .workloads import APPLY, LEAST_COLD_SPEEDUP, Comparison, Source

_STATE = "terraform.tfstate"
_BUCKET = "states"
_BACKEND = f"""
terraform {{
  backend "s3" {{
    bucket         = "{_BUCKET}"
    key            = "{_STATE}"
    region         = "{REGION}"
    use_path_style = true
    use_lockfile   = true
  }}
}}
"""


@dataclass
class Series:
    """The runs of one engine, with one kind of cache."""

    label: str
    engine: Path
    root: Path
    cold: bool = False
    costs: list[Cost] = field(default_factory=list)
    cloud_calls: int = 0

    def run(self, command: Sequence[str], aws: StrictAws) -> Cost:
        aws.trail.clear()
        with tempfile.TemporaryDirectory() as empty:
            cache = {"TRUEUP_CACHE_DIR": empty} if self.cold else {}
            cost = measure(self.engine, command, self.root, {"AWS_ENDPOINT_URL": aws.url, **cache})
        self.cloud_calls = len(aws.trail)
        return cost


def compare(
    workload: Comparison, source: Source, engine: Path, peers: list[Path], runs: int, scratch: Path
) -> list[Verdict]:
    others = [Series(peer.name, peer, source(scratch / peer.name)) for peer in peers]
    warm = Series("trueup, warm", engine, source(scratch / "engine"))
    cold = Series("trueup, cold", engine, warm.root, cold=True)
    series = [*others, warm, cold]
    with StrictAws(propagation=0) as aws:
        aws.latency = {}
        if workload.on_s3:
            # A write takes no longer than the network's latency, as a read does.
            aws.latency = dict.fromkeys(("PutObject", "DeleteObject"), 0)
            aws.client("s3").create_bucket(Bucket=_BUCKET)
            for each in series:
                (each.root / "backend.tf").write_text(_BACKEND)
        _prepare(workload, warm, others, aws)
        aws.network_latency = workload.latency
        for turn in range(runs):
            note(f"  round {turn + 1} of {runs}")
            # The order rotates, so that a change in the machine's speed favours no engine.
            first = turn % len(series)
            for each in series[first:] + series[:first]:
                if workload.on_s3:
                    aws.client("s3").delete_object(Bucket=_BUCKET, Key=_STATE)
                elif not workload.applied:
                    (each.root / _STATE).unlink(missing_ok=True)
                each.costs.append(each.run(workload.command, aws))
    _print_table(series)
    peer_costs = [median(each.costs) for each in others]
    return list(judge(workload, peer_costs, median(warm.costs), median(cold.costs)))


def _prepare(workload: Comparison, ours: Series, peers: list[Series], aws: StrictAws) -> None:
    """Give every engine the same state, and warm up the caches, including the emulator's."""
    for each in (ours, *peers):
        each.run(["init"], aws)
    if workload.applied:
        ours.run(APPLY, aws)
        state = (ours.root / _STATE).read_text()
        for peer in peers:
            host = "terraform.io" if peer.label == "terraform" else "opentofu.org"
            (peer.root / _STATE).write_text(state.replace("opentofu.org", host))
    ours.run(workload.command, aws)


def judge(workload: Comparison, peers: list[Cost], warm: Cost, cold: Cost) -> Iterator[Verdict]:
    def speedup(ours: Cost) -> float:
        if workload.in_cpu:
            return min(peer.cpu for peer in peers) / ours.cpu
        return min(peer.seconds for peer in peers) / ours.seconds

    yield Verdict("warm speed-up", speedup(warm), "x", least=workload.speedup)
    yield Verdict("cold speed-up", speedup(cold), "x", least=LEAST_COLD_SPEEDUP)
    if workload.most_own_share is not None:
        share = warm.own_cpu / warm.provider_cpu
        yield Verdict("own CPU over the provider's", share, "x", most=workload.most_own_share)


def _print_table(series: list[Series]) -> None:
    print(f"  {'':12}   median      min      max   own CPU  providers   memory  cloud calls")
    for each in series:
        middle, seconds = median(each.costs), [it.seconds for it in each.costs]
        times = " ".join(f"{it:6.2f} s" for it in (middle.seconds, min(seconds), max(seconds)))
        cpu = f"{middle.own_cpu:7.2f} s {middle.provider_cpu:8.2f} s"
        memory = max(it.megabytes for it in each.costs)
        print(f"  {each.label:12} {times} {cpu} {memory:5.0f} MB {each.cloud_calls:12}")
