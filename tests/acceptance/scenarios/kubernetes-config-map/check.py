"""A ConfigMap is created, updated in place and deleted through a protocol 6 provider."""

import json

from harness import Lab, expect

ADDRESS, KEY = "kubernetes_config_map_v1.settings", ("shop", "settings")
FIRST = {"mode": "test", "banner": "Grüße\n" * 40, "legacy": "yes"}
SECOND = {"mode": "live", "banner": FIRST["banner"], "pool.size": "8"}


def variables(lab: Lab, settings: dict[str, str], labels: dict[str, str]) -> None:
    values = {"host": lab.aws.url, "settings": settings, "labels": labels}
    lab.path("terraform.tfvars.json").write_text(json.dumps(values))


def expect_one_write(lab: Lab, method: str) -> None:
    writes = [(call.action, call.error) for call in lab.aws.trail if call.is_write]
    expect(writes == [(method, None)], f"expected one successful {method}, and saw {writes}")
    lab.aws.trail.clear()


def converge(lab: Lab, method: str, settings: dict[str, str], labels: dict[str, str]) -> None:
    variables(lab, settings, labels)
    lab.apply()
    expect_one_write(lab, method)
    stored = lab.aws.config_maps.stored
    expect(list(stored) == [KEY], f"after {method} the cluster holds {list(stored)}")
    found = stored[KEY].get("data"), stored[KEY]["metadata"].get("labels", {})
    expect(found == (settings, labels), f"after {method} the data and labels are {found}")
    expect(ADDRESS in lab.state_list(), f"after {method} the state lacks the ConfigMap")
    lab.expect_empty_plan(f"after {method}")


def check(lab: Lab) -> str:
    converge(lab, "Post", FIRST, {"tier": "web"})
    converge(lab, "Patch", SECOND, {"app.kubernetes.io/name": "shop"})
    lab.succeed("destroy", "-auto-approve")
    expect_one_write(lab, "Delete")
    expect(not lab.aws.config_maps.stored, "destroy left the ConfigMap in the cluster")
    expect(ADDRESS not in lab.state_list(), "destroy left the ConfigMap in the state")
    return "created, patched and deleted, with the right data stored at each step"
