"""Each of trueup's clients trusts the certificates that OpenTofu's does."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from servers import Authority, Postgres, Relay

from .backends import S3, Http
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Team
from .test_encryption import encryption, kms, target
from .test_init import backend

DAMAGED = "-----BEGIN CERTIFICATE-----\n!\n-----END CERTIFICATE-----\n"
OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")


class Trust(Team):
    def setUp(self) -> None:
        if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"]).returncode:
            self.skipTest("the system's certificates can be replaced only in a mount namespace")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.made = Authority(self.folder)
        self.tls = (self.made.path("server.crt"), self.made.path("server.key"))
        for name in ("ca", "stranger"):
            (self.folder / name).mkdir()
            (self.folder / name / "ca-certificates.crt").write_text(self.made.text(f"{name}.crt"))

    def on_system(self, engine: str, authority: str) -> str:
        """A program that runs the engine where the system trusts only this authority."""
        mount = f"mount --bind {shlex.quote(self.made.path(authority))} /etc/ssl/certs"
        command = [*OWN_MOUNTS, "sh", "-c", f'{mount} && exec "$@"', "sh", engine]
        program = self.folder / "engine"
        program.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        program.chmod(0o755)
        return str(program)

    def expect(self, main: str, cases: list[tuple[str, dict[str, str], bool]]) -> None:
        """A case is the system's authority, variables that name files, and whether it connects."""
        for system, files, is_trusted in cases:
            variables = {name: self.made.path(file) for name, file in files.items()}
            for engine in (TOFU, TRUEUP):
                with self.subTest(engine=engine, system=system, files=files):
                    checkout = self.checkout(self.on_system(engine, system), main, init=False)
                    if is_trusted:
                        checkout.setting(**variables).ok("init")
                    else:
                        checkout.setting(**variables).fails("init", saying=("certificate",))

    def test_each_variable_of_go_replaces_half_of_the_systems_certificates(self) -> None:
        shared = Http(self)
        address = self.enterContext(Relay(shared.server.url, self.tls)).url + Http.PATH
        cases = [
            ("ca", {}, True),
            ("stranger", {}, False),
            ("ca", {"SSL_CERT_FILE": "stranger.crt"}, True),
            ("ca", {"SSL_CERT_FILE": "absent"}, True),
            ("ca", {"SSL_CERT_DIR": "stranger"}, True),
            ("ca", {"SSL_CERT_FILE": "stranger.crt", "SSL_CERT_DIR": "stranger"}, False),
            ("stranger", {"SSL_CERT_FILE": "ca.crt"}, True),
            ("stranger", {"SSL_CERT_DIR": "ca"}, True),
        ]
        self.expect(shared.block(address=address, retry_max=0), cases)

    def test_postgres(self) -> None:
        files = {"ssl_cert_file": self.tls[0], "ssl_key_file": self.tls[1]}
        url = self.enterContext(Postgres(ssl="on", **files)).url().partition("?")[0]
        cases = [("ca", {"SSL_CERT_FILE": "stranger.crt"}, True), ("stranger", {}, False)]
        self.expect(backend("pg", f'conn_str = "{url}?sslmode=verify-full"'), cases)

    def test_an_aws_bundle_replaces_the_systems_certificates(self) -> None:
        shared = S3(self)
        url = self.enterContext(Relay(shared.aws.url, self.tls)).url
        (self.folder / "bundle").write_text(DAMAGED + self.made.text("ca.crt"))
        cases = [
            ("ca", {"SSL_CERT_FILE": "stranger.crt"}, True),
            ("ca", {"AWS_CA_BUNDLE": "stranger.crt"}, False),
            ("stranger", {"AWS_CA_BUNDLE": "bundle"}, True),
        ]
        block = shared.block(endpoints={"s3": url, "sts": url}, max_retries=1)
        self.expect(block, cases)

    def test_kms(self) -> None:
        aws = S3(self).aws
        url = self.enterContext(Relay(aws.url, self.tls)).url
        key = kms("main", aws.client("kms").create_key()["KeyMetadata"]["KeyId"])
        main = encryption(key, target("state", "main")) + SIMPLE
        for system, variable, file in [
            ("ca", "SSL_CERT_FILE", "stranger.crt"),
            ("stranger", "AWS_CA_BUNDLE", "ca.crt"),
        ]:
            for engine in (TOFU, TRUEUP):
                checkout = self.checkout(self.on_system(engine, system), main, init=False)
                checkout.setting(AWS_ENDPOINT_URL=url, **{variable: self.made.path(file)}).ok(
                    *APPLY
                )
