"""On each backend, trueup and OpenTofu share one state, and its lock."""

import json
import re

from .backends import S3, Azure, Backend, Gcs, Http, Pg
from .support import APPLY, SIMPLE, TIMEOUT, TOFU, TRUEUP, Checkout, Team

ENCRYPTION = """
terraform {
  encryption {
    key_provider "pbkdf2" "team" {
      passphrase = "a passphrase that is long enough"
      iterations = 200000
    }
    method "aes_gcm" "team" { keys = key_provider.pbkdf2.team }
    state { method = method.aes_gcm.team }
  }
}
"""


class Sharing:
    """The tests that every backend passes."""

    encryption = ""
    names_holder = True
    lock_id = "[0-9a-f-]{36}"

    def backend(self) -> Backend:
        raise NotImplementedError

    def setUp(self) -> None:
        self.shared = self.backend()

    def joins(self, engine: str, main: str = SIMPLE) -> Checkout:
        return self.checkout(engine, self.shared.block(), self.encryption, main)

    def test_the_engines_take_turns(self) -> None:
        ours, theirs = self.joins(TRUEUP), self.joins(TOFU)
        headers = []
        for turn, (writer, reader) in enumerate([(ours, theirs), (theirs, ours)] * 2):
            word = f"planted-{turn}"
            writer.ok(*APPLY, f"-var=word={word}")
            self.assertEqual(reader.word(), word)
            reader.expect_no_changes(f"-var=word={word}")
            self.assertEqual(word.encode() in self.shared.stored(), not self.encryption)
            headers.append(self.shared.state())
        self.assertEqual(len({it["lineage"] for it in headers}), 1)
        serials = [it["serial"] for it in headers]
        self.assertEqual(serials, sorted(set(serials)))
        # Each accepts the other's .terraform folder as it is.
        ours.by(TOFU).expect_no_changes("-var=word=planted-3")
        theirs.by(TRUEUP).ok("destroy", "-auto-approve")
        self.assertEqual(ours.by(TOFU).ok("state", "list"), "")
        self.assertFalse((ours.folder / "terraform.tfstate").exists())

    def test_each_engine_is_kept_out_by_the_other(self) -> None:
        ours, theirs = self.joins(TRUEUP), self.joins(TOFU)
        for holder, other in [(theirs, ours), (ours, theirs)]:
            with holder.held_at_gate("-var=word=held"):
                for command in [("plan",), (*APPLY, "-var=word=intruder")]:
                    said = other.fails(*command, saying=("Error acquiring the state lock",))
                    if self.names_holder:
                        self.assertRegex(said, rf"ID: +{self.lock_id} .*Who: +\S+@")
            self.assertEqual(other.word(), "held")
            other.ok(*APPLY)

    def test_eight_applies_at_once_lose_no_update(self) -> None:
        keys = [f"k{n}" for n in range(8)]
        main = f'resource "terraform_data" "each" {{ for_each = toset({json.dumps(keys)}) }}\n'
        first = self.joins(TRUEUP, main)
        checkouts = [first, *(self.joins(TRUEUP, main) for _ in keys[1:])]
        addresses = [f'terraform_data.each["{key}"]' for key in keys]
        applies = [
            checkout.start(*APPLY, f"-target={address}", f"-lock-timeout={TIMEOUT}s")
            for checkout, address in zip(checkouts, addresses, strict=True)
        ]
        made = {re.search(r"complete.*\[id=(.+)\]", running.wait())[1] for running in applies}
        resource = first.by(TOFU).json("state", "pull")["resources"][0]
        self.assertEqual({it["attributes"]["id"] for it in resource["instances"]}, made)
        self.assertEqual(len(made), 8)


class S3LockFile(Sharing, Team):
    def backend(self) -> Backend:
        return S3(self)


class S3Table(Sharing, Team):
    def backend(self) -> Backend:
        return S3(self, lock_file=False, table=True)


class S3BothLocksEncrypted(Sharing, Team):
    encryption = ENCRYPTION

    def backend(self) -> Backend:
        return S3(self, table=True)


class GoogleBucket(Sharing, Team):
    lock_id = r"\d+"

    def backend(self) -> Backend:
        return Gcs(self)


class GoogleBucketEncrypted(GoogleBucket):
    encryption = ENCRYPTION
    # Encryption has no bearing on the lock.
    test_each_engine_is_kept_out_by_the_other = test_eight_applies_at_once_lose_no_update = None


class Postgres(Sharing, Team):
    # A Postgres advisory lock cannot store OpenTofu's lock info.
    names_holder = False

    def backend(self) -> Backend:
        return Pg(self)


class PostgresEncrypted(Postgres):
    encryption = ENCRYPTION


class AzureBlob(Sharing, Team):
    def backend(self) -> Backend:
        return Azure(self)


class AzureBlobEncrypted(AzureBlob):
    encryption = ENCRYPTION
    # Encryption has no bearing on the lease.
    test_each_engine_is_kept_out_by_the_other = test_eight_applies_at_once_lose_no_update = None


class HttpServer(Sharing, Team):
    def backend(self) -> Backend:
        return Http(self)


class HttpServerEncrypted(HttpServer):
    encryption = ENCRYPTION
