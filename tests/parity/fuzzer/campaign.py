"""Judge many seeds, and report each difference as a parity case."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from .generate import generate
from .judge import Judge, Verdict
from .render import case_text
from .shrink import Shrinker

_SHOWN = 6


@dataclass
class Campaign:
    judge: Judge
    tries: int  # the most histories to run while shrinking one difference
    shrunk_per_kind: int
    findings: Path | None
    kinds: Counter[str] = field(default_factory=Counter)

    def run(self, seeds: Sequence[int], workers: int) -> bool:
        """Print each difference and a summary, and say whether all seeds agree."""
        began, errors, allowed = time.monotonic(), list[str](), Counter[str]()
        pool = ThreadPoolExecutor(workers)
        try:
            for verdict, report in pool.map(self._examine, seeds):
                print(report, end="", flush=True)
                errors += verdict.errors
                allowed.update(verdict.allowed)
        finally:
            pool.shutdown(cancel_futures=True)
        pace = (time.monotonic() - began) / len(seeds)
        print(f"{len(seeds)} seeds, of which {self.kinds.total()} differ, at {pace:.2f} s a seed")
        print(f"{len(errors)} steps, of which {sum(map(bool, errors))} fail in OpenTofu")
        for label, counts in (("differ in", self.kinds), ("differ on purpose:", allowed)):
            for name, number in counts.most_common():
                print(f"{number:6} {label} {name}")
        return not self.kinds

    def _examine(self, seed: int) -> tuple[Verdict, str]:
        history = generate(seed)
        verdict = self.judge.judge(history)
        if not verdict.faults:
            return verdict, ""
        self.kinds[verdict.kind] += 1
        is_shrunk = self.tries > 0 and self.kinds[verdict.kind] <= self.shrunk_per_kind
        once = replace(self.judge, repeats=0)
        shrinker = Shrinker(once.judge, history, verdict, self.tries if is_shrunk else 0)
        shrinker.shrink()
        faults = shrinker.verdict.faults[:_SHOWN]
        case = case_text(f"seed-{seed}", shrinker.history, shrinker.verdict.errors)
        if self.findings:
            self.findings.mkdir(parents=True, exist_ok=True)
            # The parity runner ignores the text before a file's first case.
            text = "\n".join([*faults, "", case])
            (self.findings / f"seed-{seed}.cases").write_text(text, "utf-8")
        lines = "".join(f"    {fault}\n" for fault in faults)
        shown = case if is_shrunk and not self.findings else ""
        return verdict, f"FAIL seed {seed}, step {len(verdict.errors)}\n{lines}{shown}"
