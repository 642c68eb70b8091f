"""Terragrunt drives trueup as it drives OpenTofu."""

import json

from .backends import S3
from .support import TOFU, TRUEUP, Team

UNITS = {
    "network/terragrunt.hcl": 'include "root" { path = find_in_parent_folders("root.hcl") }\n',
    "network/main.tf": """
        resource "random_pet" "network" {}
        output "name" { value = random_pet.network.id }
    """,
    "app/terragrunt.hcl": """
        include "root" { path = find_in_parent_folders("root.hcl") }
        terraform { source = "../modules//app" }
        dependency "network" { config_path = "../network" }
        inputs = { network = dependency.network.outputs.name }
    """,
    "modules/app/main.tf": """
        variable "network" { type = string }
        resource "terraform_data" "app" { input = var.network }
    """,
}


class Terragrunt(Team):
    def test_two_units_are_applied_and_destroyed(self) -> None:
        backend = S3(self)
        stack = self.checkout("terragrunt", init=False)
        stack = stack.setting(TG_TF_PATH=TRUEUP, TG_NON_INTERACTIVE="true", TG_NO_COLOR="true")
        (stack.folder / "main.tf").unlink()
        block = backend.block(key="${path_relative_to_include()}.tfstate")
        generate = f'path = "backend.tf"\nif_exists = "overwrite"\ncontents = <<EOT\n{block}EOT'
        stack.write("root.hcl", f'generate "backend" {{\n{generate}\n}}\n')
        for name, text in UNITS.items():
            stack.write(name, text)

        def resources(unit: str) -> list[dict[str, object]]:
            stored = backend.s3.get_object(Bucket=backend.BUCKET, Key=f"{unit}.tfstate")["Body"]
            return [it["instances"][0]["attributes"] for it in json.load(stored)["resources"]]

        stack.ok("run", "--all", "apply")
        self.assertEqual(resources("app")[0]["output"]["value"], resources("network")[0]["id"])
        for engine in (TRUEUP, TOFU):
            same = stack.setting(TG_TF_PATH=engine)
            same.ok("run", "--all", "--", "plan", "-detailed-exitcode")
        stack.ok("run", "--all", "destroy")
        self.assertEqual(resources("app") + resources("network"), [])
