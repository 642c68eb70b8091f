"""trueup shares a state and a working folder with a teammate who uses Terraform."""

import re
import shutil

from .backends import S3, Azure, Backend, Gcs, Http, Pg
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Checkout, Team

TERRAFORM = "terraform"
RANDOM = 'resource "random_id" "r" { byte_length = 2 }\n'
LOCK_FILE = ".terraform.lock.hcl"
NULL = 'resource "null_resource" "n" {}\n'


def hosts(checkout: Checkout) -> set[str]:
    text = checkout.ok("state", "pull") + (checkout.folder / LOCK_FILE).read_text()
    return set(re.findall(r"(registry\.\w+\.\w+)/hashicorp/", text))


def as_fresh_clone(checkout: Checkout, *more: str) -> None:
    """Remove the data directory, and the files that `more` names."""
    shutil.rmtree(checkout.folder / ".terraform")
    for name in more:
        (checkout.folder / name).unlink()


class Terraform(Team):
    def share(self, shared: Backend, given_to_init: str) -> None:
        flag = f"-backend-config={given_to_init}={shared.settings.pop(given_to_init)}"
        theirs = self.checkout(TERRAFORM, shared.block(), SIMPLE, init=False)
        ours = theirs.by(TRUEUP)
        theirs.ok("init", flag)
        theirs.ok(*APPLY)
        ours.expect_no_changes()
        ours.ok("init", flag)
        for holder, other in [(theirs, ours), (ours, theirs)]:
            with holder.held_at_gate("-var=word=held"):
                other.fails("plan", saying=("Error acquiring the state lock",))
            self.assertEqual(other.word(), "held")
            other.ok(*APPLY)

        # trueup notices a change from Terraform's backend record, and Terraform can use trueup's.
        ours.write("main.tf", shared.block(**{given_to_init: "other"}) + SIMPLE)
        ours.fails("plan", saying=("Backend initialization required",))
        ours.write("main.tf", shared.block() + SIMPLE)
        ours.ok("init", "-reconfigure", flag)
        theirs.expect_no_changes()

    def test_s3(self) -> None:
        self.share(S3(self, table=True), "key")

    def test_gcs(self) -> None:
        self.share(Gcs(self), "prefix")

    def test_pg(self) -> None:
        self.share(Pg(self), "conn_str")

    def test_azurerm(self) -> None:
        self.share(Azure(self), "key")

    def test_azurerm_with_a_setting_that_opentofu_lacks(self) -> None:
        block = Azure(self).block(lookup_blob_endpoint=False)
        self.checkout(TERRAFORM, block, SIMPLE).by(TRUEUP).ok(*APPLY)

    def test_with_their_lock_file_a_new_provider_takes_their_registry(self) -> None:
        theirs = self.checkout(TERRAFORM, RANDOM)
        ours = theirs.by(TRUEUP)
        ours.write("more.tf", NULL)
        ours.ok("init")
        ours.ok(*APPLY)
        self.assertEqual(hosts(ours), {"registry.terraform.io"})
        theirs.expect_no_changes()

    def test_without_a_lock_file_their_state_shows_their_registry(self) -> None:
        theirs = self.checkout(TERRAFORM, RANDOM)
        theirs.ok(*APPLY)
        ours = theirs.by(TRUEUP)
        ours.write("more.tf", NULL)
        for flags in (("-backend=false",), ()):
            as_fresh_clone(ours, LOCK_FILE)
            ours.ok("init", *flags)
            theirs.ok("plan")
        ours.ok(*APPLY)
        self.assertEqual(hosts(ours), {"registry.terraform.io"})
        theirs.expect_no_changes()

    def test_so_does_another_workspace_if_the_default_one_is_empty(self) -> None:
        shared = S3(self)
        flag = f"-backend-config=key={shared.settings.pop('key')}"
        theirs = self.checkout(TERRAFORM, shared.block(), RANDOM, init=False)
        for line in (("init", flag), ("workspace", "new", "prod"), APPLY):
            theirs.ok(*line)
        as_fresh_clone(theirs, LOCK_FILE)
        theirs.write("more.tf", NULL)
        for line in (("init", flag), ("workspace", "select", "prod"), APPLY):
            theirs.by(TRUEUP).ok(*line)
        theirs.expect_no_changes()

    def test_a_written_host_stays_in_their_lock_file(self) -> None:
        theirs = self.checkout(TERRAFORM, RANDOM)
        entry = 'null = { source = "registry.opentofu.org/hashicorp/null" }'
        theirs.write("more.tf", f"terraform {{\n required_providers {{\n {entry}\n }}\n}}\n{NULL}")
        theirs.by(TRUEUP).ok("init")
        theirs.by(TRUEUP).ok(*APPLY)
        theirs.expect_no_changes()

    def test_either_engine_can_use_a_backend_that_trueup_set_up(self) -> None:
        for shared in (S3(self), Pg(self), Http(self)):
            ours = self.checkout(TRUEUP, shared.block(), SIMPLE)
            for engine in (TERRAFORM, TRUEUP, TOFU):
                ours.by(engine).ok("plan")

    def test_a_project_that_trueup_began_can_be_handed_over(self) -> None:
        ours = self.checkout(TRUEUP, RANDOM)
        ours.ok(*APPLY)
        old, new = (f"registry.{it}/hashicorp/random" for it in ("opentofu.org", "terraform.io"))
        theirs = ours.by(TERRAFORM)
        theirs.ok("state", "replace-provider", "-auto-approve", old, new)
        theirs.ok("init")
        theirs.expect_no_changes()
        ours.ok(*APPLY, "-replace=random_id.r")
        self.assertEqual(hosts(ours), {"registry.terraform.io"})
