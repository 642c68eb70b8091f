"""Each case of founding.py in one language. slow_founding.py has the others."""

from . import founding
from .support import Project


class TypeScript(Project):
    language = "typescript"

    def test_mapping_before_policy(self) -> None:
        founding.mapping_waits_for_its_policy(self)

    def test_phantom_update(self) -> None:
        founding.nothing_is_planned_for_a_phantom(self)

    def test_late_failure(self) -> None:
        founding.cluster_applies_or_is_refused_early(self, "index.ts line 20")


class Python(Project):
    language = "python"

    def test_function_before_policy_and_console_edit(self) -> None:
        founding.grant_goes_first_and_a_console_edit_is_undone(self)
