"""A stack that has no trueup state is planned only if it is known to be new."""

import json
import os
from unittest import mock

from .support import Project

ELSEWHERE = "Stack may exist in Pulumi's backend"
CLOUD = "https://pulumi.example.test"


class NewStacks(Project):
    def setUp(self) -> None:
        super().setUp()
        self.environment(PULUMI_HOME=str(self.folder / "home"))
        self.program('new random.RandomPet("pet");')

    def log_in(self, **credentials: object) -> None:
        self.write("home/credentials.json", json.dumps(credentials))

    def assert_stops(self, evidence: str) -> None:
        said = self.refusal("up", "-auto-approve")
        self.assert_says(said, ELSEWHERE, evidence, "state import-pulumi", "-new-stack")
        self.assertNotIn("planted", said)

    def test_each_sign_of_a_remote_backend_stops_it_until_it_is_called_new(self) -> None:
        self.write("other/credentials.json", json.dumps({"current": "gs://states"}))
        for name, value, evidence in (
            ("PULUMI_BACKEND_URL", "postgres://me:planted@localhost/db", "postgres backend"),
            ("PULUMI_ACCESS_TOKEN", "planted", "PULUMI_ACCESS_TOKEN"),
            ("PULUMI_CREDENTIALS_PATH", str(self.folder / "other"), "gs backend"),
        ):
            with mock.patch.dict(os.environ, {name: value}):
                self.assert_stops(evidence)
        self.write("home/credentials.json", '{"planted')
        self.assert_stops("cannot be read")
        self.log_in(current="file://~", accessTokens={CLOUD: "planted"})
        self.assert_stops("names Pulumi Cloud")
        self.log_in(current=CLOUD)
        self.assert_stops("names Pulumi Cloud")
        self.settings(backend={"url": "s3://states?token=planted"})
        self.assert_stops("s3 backend")
        self.assertIn(ELSEWHERE, self.refusal("destroy", "-auto-approve"))

        self.lab.succeed("plan", "-new-stack", "-out=saved.plan")
        self.assertIn("1 added", self.up("-verify", "saved.plan"))
        self.lab.succeed("destroy", "-auto-approve")
        self.assertEqual(self.actions(), {"random_pet.pet": "create"})

    def test_a_file_backend_is_looked_into(self) -> None:
        self.log_in(current=f"file://{self.folder}/kept")
        self.assertEqual(self.actions(), {"random_pet.pet": "create"})
        pet = {"urn": "urn:pulumi:dev::app::random:index/randomPet:RandomPet::pet", "custom": True}
        for stack, resources in (("dev", [pet]), ("empty", [])):
            checkpoint = {"version": 3, "checkpoint": {"latest": {"resources": resources}}}
            self.write(f"kept/.pulumi/stacks/app/{stack}.json", json.dumps(checkpoint))
        self.assertIn("Stack not imported", self.refusal("plan", "-new-stack"))
        self.lab.succeed("plan", "-stack=empty")
        self.log_in(current=CLOUD)
        self.settings(backend={"url": "file://./fresh"})
        self.lab.succeed("plan")

    def test_a_configuration_in_the_same_folder_is_not_passed_over_in_silence(self) -> None:
        self.write("main.tf", 'resource "terraform_data" "a" {}')
        self.assert_says(self.refusal(), "Two projects in one folder", "main.tf", "-new-stack")
        self.assertEqual(self.actions("-new-stack"), {"random_pet.pet": "create"})

    def test_a_name_that_nothing_knows_is_taken_for_a_mistake(self) -> None:
        self.configure({}, "prod")
        self.configure({}, "staging")
        said = self.refusal("up", "-auto-approve", "-stack=prdo")
        self.assert_says(said, "Unknown stack", "prod, staging", 'Did you mean "prod"?')
        self.assertIn("The stack dev has no Pulumi.dev.yaml", self.refusal())
        with mock.patch.dict(os.environ, PULUMI_STACK="prdo"):
            self.assertIn("Unknown stack", self.refusal("destroy", "-auto-approve"))
        self.lab.succeed("plan", "-stack=prod")
        self.up("-stack=qa", "-new-stack")
        self.assertEqual(self.actions("-stack=qa"), {})
