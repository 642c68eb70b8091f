"""Logs each job that arrives on the queue."""

import json
from typing import Any


def handle(event: dict[str, Any], _context: object) -> dict[str, list[dict[str, str]]]:
    """Report the malformed messages, so that only those return to the queue."""
    failures = []
    for message in event["Records"]:
        try:
            print("received", json.loads(message["body"]))
        except ValueError:
            failures.append({"itemIdentifier": message["messageId"]})
    return {"batchItemFailures": failures}
