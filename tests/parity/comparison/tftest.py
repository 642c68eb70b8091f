"""What the `test` command reports, without the wording that is each engine's own."""

import json
import re
from typing import Any

_RESULTS = ("test_abstract", "test_file", "test_run", "test_cleanup", "test_summary")
_RESULT_LINE = re.compile(r"^(?:.*\.\.\. (?:pass|fail|skip)|(?:Success|Failure)! .*)$", re.M)


def of_text(stdout: str) -> list[str]:
    return _RESULT_LINE.findall(re.sub(r"\x1b\[[\d;]*m", "", stdout))


def of_stream(stdout: str) -> dict[str, Any]:
    """Each result in order, each error with its run, and the objects that -verbose shows."""
    messages = [json.loads(line) for line in stdout.splitlines()]
    errors = {
        (it.get("@testfile", ""), it.get("@testrun", ""), it["diagnostic"]["summary"])
        for it in messages
        if "diagnostic" in it and it["@level"] == "error"
    }
    return {
        "results": [{it["type"]: it[it["type"]]} for it in messages if it.get("type") in _RESULTS],
        "diagnostics": [
            {"file": file, "run": run, "summary": summary} for file, run, summary in sorted(errors)
        ],
        "changes": [
            it["test_plan"].get("resource_changes") for it in messages if "test_plan" in it
        ],
        "states": [it["test_state"].get("values") for it in messages if "test_state" in it],
    }
