"""How the benchmark measures a run and compares it with the targets. No test depends on speed."""

import sys
import tempfile
import unittest
from pathlib import Path

from devtools import REPOSITORY
from devtools.commands import ScriptError

sys.path.append(str(REPOSITORY / "tests/acceptance"))

from devtools.bench import compare, growth
from devtools.bench.measure import Cost, measure
from devtools.bench.workloads import COMPARISONS

WORKLOADS = {it.name: it for it in COMPARISONS}


class Judging(unittest.TestCase):
    def test_the_faster_peer_is_the_one_to_beat(self) -> None:
        peers = [Cost(20, 15, 2, 0), Cost(9, 8, 2, 0)]
        verdicts = compare.judge(WORKLOADS["plan-2000"], peers, Cost(2, 1, 2, 0), Cost(3, 1, 2, 0))
        self.assertEqual(
            [(it.figure, it.met) for it in verdicts], [(4.5, False), (3, True), (0.5, True)]
        )

    def test_cpu_counts_the_providers_too(self) -> None:
        ours = Cost(100, 1, 1, 0)
        warm, _ = compare.judge(WORKLOADS["runner-multi"], [Cost(1, 8, 2, 0)], ours, ours)
        self.assertEqual(str(warm), "warm speed-up: 5.00x (at least 5x): met")

    def test_growth_and_memory_have_bounds(self) -> None:
        verdicts = growth.judge({"plan": Cost(1, 0, 0, 50)}, {"plan": Cost(12.5, 0, 0, 401)})
        self.assertEqual([it.met for it in verdicts], [False, False])


@unittest.skipUnless(sys.platform == "linux", "the benchmark reads /proc")
class Measuring(unittest.TestCase):
    def cost(self, program: str) -> Cost:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "engine.py").write_text(program)
        return measure(Path(sys.executable), ["engine.py"], folder, {})

    def test_a_child_is_not_charged_to_the_engine(self) -> None:
        child = "import time; held = b'x' * 300_000_000\nwhile time.process_time() < 1: pass"
        cost = self.cost(
            f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
        )
        self.assertGreater(cost.provider_cpu, 0.9)
        self.assertLess(cost.own_cpu, cost.provider_cpu)
        self.assertTrue(0 < cost.megabytes < 300)

    def test_a_failed_run_gives_no_figure(self) -> None:
        with self.assertRaisesRegex(ScriptError, "exited with 1:\nno good"):
            self.cost("raise SystemExit('no good')")
