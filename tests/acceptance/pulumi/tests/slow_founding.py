"""The cases of founding.py, in the languages that test_founding.py leaves out."""

from . import founding
from .support import Project


class TypeScript(Project):
    language = "typescript"

    def test_function_before_policy_and_console_edit(self) -> None:
        founding.grant_goes_first_and_a_console_edit_is_undone(self)


class Python(Project):
    language = "python"

    def test_mapping_before_policy(self) -> None:
        founding.mapping_waits_for_its_policy(self)

    def test_phantom_update(self) -> None:
        founding.nothing_is_planned_for_a_phantom(self)


class Go(Project):
    language = "go"

    def test_late_failure(self) -> None:
        founding.cluster_applies_or_is_refused_early(self, "main.go line 43")
