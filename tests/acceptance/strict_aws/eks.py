"""EKS access entries, which moto lacks, and the EKS settings that moto reports wrongly."""

import json
import re
import time
from typing import Any

from werkzeug import Request, Response

from .calls import Call
from .faults import error_reply

_ACCESS = re.compile(r"/clusters/([^/]+)/access-entries(?:/(.+?))?(/access-policies(?:/(.+))?)?")
# Settings to return as they were sent: the action, the object's key in replies, and the setting.
_ECHOED = (
    ("CreateCluster", "cluster", "accessConfig"),
    ("CreateNodegroup", "nodegroup", "remoteAccess"),
)


class Eks:
    def __init__(self) -> None:
        self.entries: dict[tuple[str, str], dict[str, Any]] = {}  # by cluster and principal
        self.policies: dict[tuple[str, str], dict[str, Any]] = {}  # the same, then by ARN
        self._sent: dict[str, Any] = {}  # by the ARN of a cluster or node group

    def serve_access(self, call: Call, request: Request) -> Response | None:
        if call.service != "eks" or not (found := _ACCESS.fullmatch(request.path)):
            return None
        cluster, principal, of_policies, policy = found.groups()
        body = request.get_json(force=True, silent=True) or {}
        key, now = (cluster, principal or body.get("principalArn", "")), time.time()
        if not principal and request.method == "POST":
            if key in self.entries:
                return error_reply(call, "ResourceInUseException", "the entry exists")
            made = {"clusterName": cluster, "createdAt": now, "modifiedAt": now, "username": key[1]}
            self.entries[key], self.policies[key] = made | body, {}
        elif key not in self.entries:
            return error_reply(call, "ResourceNotFoundException", "no such entry")
        elif of_policies and request.method == "POST":
            self.policies[key][body["policyArn"]] = body | {"associatedAt": now, "modifiedAt": now}
        elif of_policies and request.method == "DELETE":
            self.policies[key].pop(policy, None)
        elif request.method == "POST":
            self.entries[key] |= body
        elif request.method == "DELETE":
            del self.entries[key], self.policies[key]
        policies = list(self.policies.get(key, {}).values())
        reply = {"accessEntry": self.entries.get(key), "associatedAccessPolicies": policies}
        return Response(json.dumps(reply), mimetype="application/json")

    def correct(self, call: Call, request: Request, reply: Response) -> None:
        body = json.loads(reply.get_data() or "{}") if call.service == "eks" else {}
        for action, kind, setting in _ECHOED:
            if described := body.get(kind):
                arn = described.get("arn") or described["nodegroupArn"]
                if call.action == action:
                    self._sent[arn] = json.loads(request.get_data()).get(setting)
                described[setting] = self._sent.get(arn)
                reply.set_data(json.dumps(body))
