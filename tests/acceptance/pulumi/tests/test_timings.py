"""`-timings` follows a program's references, also to what is announced during apply."""

import json
from itertools import groupby

from .support import Project


class Timings(Project):
    def paths(self, output: str) -> list[list[str]]:
        """The names of the pets on each critical path."""
        (message,) = (json.loads(it) for it in output.splitlines() if '"type":"timings"' in it)
        paths = []
        for path in message["timings"]["critical_paths"]:
            subjects = (step.get("subject", "") for step in path["steps"])
            pets = (it.partition(".")[2] for it in subjects if it.startswith("random_pet."))
            paths.append([name for name, _ in groupby(pets)])
        return paths

    def test_the_critical_paths_hold_the_chain_and_then_the_removal(self) -> None:
        self.program('new random.RandomPet("old");')
        self.up()
        self.program("""
            const first = new random.RandomPet("first");
            const second = new random.RandomPet("second", { prefix: first.id });
            second.id.apply(() => new random.RandomPet("late", { prefix: second.id }));
        """)
        planned, applied = self.paths(self.up("-json", "-timings"))
        self.assertEqual(planned, ["first", "second", "old"])
        self.assertEqual(applied, ["first", "second", "late", "old"])
