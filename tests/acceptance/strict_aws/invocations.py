"""Answers a function's invocation without running its code, which moto would do."""

from werkzeug import Response

from .calls import Call
from .faults import error_reply
from .rules import Rules, find_function


def invoke(call: Call, rules: Rules) -> Response:
    """The function fails if its role lacks a permission that it needs."""
    function = find_function(call.params.get("FunctionName", ""))
    if function is None:
        return error_reply(call, "ResourceNotFoundException", "Function not found")
    if any(workload == f"function {function.function_name}" for workload, _ in rules.unmet()):
        headers = {"X-Amz-Function-Error": "Unhandled"}
        return Response('{"errorType": "AccessDeniedException"}', headers=headers)
    return Response("null")
