"""Each way to log in to Azure, on a mock. OpenTofu confirms the mock where it can use it.

No test here may set `use_msi` without an endpoint, or give OpenTofu only `msi_endpoint`, which it
ignores. Either would send a request to the machine's real metadata service.
"""

import base64
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import PrivateFormat, pkcs12
from werkzeug import Response

from harness.lab import eventually
from servers.azure_cloud import (
    CLIENT,
    CLIENT_SECRET,
    CLOUDS,
    GROUP,
    HOST_SECRET,
    ID_TOKEN,
    RUNNER_TOKEN,
    SUBSCRIPTION,
    TENANT,
    ZONE_HOST,
)
from servers.azurite import ACCESS_KEY, ACCOUNT, STORAGE_AUDIENCE, bearer_token

from .azure import OnAzure
from .support import APPLY, TIMEOUT, TOFU, TRUEUP

BOTH = (TRUEUP, TOFU)
PRINCIPAL = {"ARM_TENANT_ID": TENANT, "ARM_CLIENT_ID": CLIENT}
SECRET = PRINCIPAL | {"ARM_CLIENT_SECRET": CLIENT_SECRET}
OIDC = PRINCIPAL | {"ARM_USE_OIDC": "true"}
LOOKUP = {"use_azuread_auth": False, "resource_group_name": GROUP}
PASSWORD = "planted-password"

# It stands in for the Azure CLI, which refuses to be given both a tenant and a subscription.
FAKE_CLI = """
import json, sys
from pathlib import Path

given, folder = sys.argv[1:], Path(sys.argv[0]).parent
with (folder / "calls").open("a") as calls:
    print(*given, file=calls)
if "--tenant" in given and "--subscription" in given:
    sys.exit("ERROR: Please specify only one of subscription and tenant, not both")
answers = json.loads((folder / "answers").read_text())
asked = given[given.index("--resource") + 1] if given[1] == "get-access-token" else given[1]
print(json.dumps(answers[asked]))
"""


class Logins(OnAzure):
    def setUp(self) -> None:
        super().setUp()
        del self.shared.settings["access_key"]
        self.shared.settings["use_azuread_auth"] = True

    def file(self, name: str, content: str | bytes) -> str:
        (self.files / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(self.files / name)

    def expect(
        self,
        who: str | None,
        variables: dict[str, str],
        engines: tuple[str, ...] = (TRUEUP,),
        **settings: Any,
    ) -> None:
        """Check that each engine can use the backend, and whose token it presents."""
        for engine in engines:
            self.cloud.callers.clear()
            self.cloud.requests.clear()
            self.folder(engine, **settings).setting(**variables).ok("init")
            self.assertEqual(set(self.cloud.callers), {who} - {None}, engine)
            self.assertTrue(self.blob_requests())

    def refuses(self, words: str, variables: dict[str, str], **settings: Any) -> None:
        ours = self.folder(**settings).setting(TF_LOG="trace", **variables)
        self.assertNotIn("planted", ours.fails("init", saying=(words,)))

    def certificate(self, cipher: pkcs12.PBES) -> bytes:
        """Register a new certificate, and return it with its key in PKCS #12."""
        key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=pipeline")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
        self.cloud.certificate = builder.sign(key, hashes.SHA256())
        is_legacy = cipher == pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC
        lock = PrivateFormat.PKCS12.encryption_builder().kdf_rounds(64).key_cert_algorithm(cipher)
        lock = lock.hmac_hash(hashes.SHA1() if is_legacy else hashes.SHA256())
        parts = (b"pipeline", key, self.cloud.certificate, None)
        return pkcs12.serialize_key_and_certificates(*parts, lock.build(PASSWORD.encode()))

    def cli(self, script: str = FAKE_CLI, **expiry: Any) -> dict[str, str]:
        """Put a fake `az` first on PATH, and return the variables that let an engine use it."""
        Path(self.file("az", f"#!{sys.executable}\n{script}")).chmod(0o755)
        expiry = expiry or {"expires_on": 4102444800}
        answers = {
            audience: {"accessToken": bearer_token(audience, who="cli"), **expiry}
            for audience in (STORAGE_AUDIENCE, CLOUDS["public"][2])
        }
        self.file("answers", json.dumps(answers | {"show": {"id": SUBSCRIPTION}}))
        return {"PATH": f"{self.files}{os.pathsep}{os.environ['PATH']}", "ARM_USE_CLI": "true"}

    def test_a_key_comes_before_a_sas_and_a_sas_before_a_token(self) -> None:
        self.expect(None, SECRET | {"ARM_ACCESS_KEY": ACCESS_KEY, "ARM_SAS_TOKEN": "sig=a"}, BOTH)
        self.expect(None, SECRET | {"ARM_SAS_TOKEN": self.container.sas()}, BOTH)
        self.expect(None, {"ARM_SAS_TOKEN": "?" + self.container.sas()})

    def test_the_order_of_the_other_logins(self) -> None:
        legacy = self.certificate(pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC)
        variables = PRINCIPAL | self.cli()
        identity = {
            "IDENTITY_ENDPOINT": f"{self.cloud.url}/identity",
            "IDENTITY_HEADER": HOST_SECRET,
        }
        pod = {"AZURE_TENANT_ID": TENANT, "AZURE_CLIENT_ID": CLIENT}
        pod["AZURE_FEDERATED_TOKEN_FILE"] = self.file("pod", ID_TOKEN)
        signed = {"ARM_CLIENT_CERTIFICATE_PATH": self.file("a.pfx", legacy)}
        for who, more in (
            ("cli", {}),
            ("oidc", pod | {"ARM_USE_AKS_WORKLOAD_IDENTITY": "true"}),
            (f"app {CLIENT}", identity | {"ARM_USE_MSI": "true"}),
            ("oidc", {"ARM_USE_OIDC": "true", "ARM_OIDC_TOKEN": ID_TOKEN}),
            ("secret", SECRET),
            ("secret", signed),  # Without its password, the certificate is passed over.
            ("certificate", {"ARM_CLIENT_CERTIFICATE_PASSWORD": PASSWORD}),
        ):
            variables |= more
            with self.subTest(who):
                self.expect(who, variables, BOTH)

    def test_a_secret_from_a_file_and_a_wrong_one(self) -> None:
        files = {
            "client_id_file_path": self.file("id", CLIENT + "\n"),
            "client_secret_file_path": self.file("secret", CLIENT_SECRET + "\n"),
        }
        self.expect("secret", {}, tenant_id=TENANT, **files)
        self.refuses("differs from the content", SECRET, **files, client_secret="planted")
        self.refuses("AADSTS7000215", SECRET, client_secret="planted & wrong")
        self.refuses('"tenant_id" is required to log in with a client secret', SECRET, tenant_id="")

    def test_a_certificate_with_todays_ciphers(self) -> None:
        text = base64.b64encode(self.certificate(pkcs12.PBES.PBESv2SHA256AndAES256CBC)).decode()
        variables = PRINCIPAL | {"ARM_CLIENT_CERTIFICATE": text}
        self.expect("certificate", variables, client_certificate_password=PASSWORD)
        self.refuses("does not open with", variables, client_certificate_password="planted")
        self.refuses("is not a PKCS #12", PRINCIPAL, client_certificate_path=self.file("b", "PEM"))

    def test_oidc_on_github_and_azure_devops(self) -> None:
        url = f"{self.cloud.url}/oidc"
        github = OIDC | {"ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}?job=7"}
        self.expect("oidc", github | {"ACTIONS_ID_TOKEN_REQUEST_TOKEN": RUNNER_TOKEN}, BOTH)
        self.refuses("Bad credentials", github | {"ACTIONS_ID_TOKEN_REQUEST_TOKEN": "planted"})
        self.refuses("id-token: write", OIDC)
        devops = OIDC | {"SYSTEM_OIDCREQUESTURI": url, "SYSTEM_ACCESSTOKEN": RUNNER_TOKEN}
        self.expect("oidc", devops, ado_pipeline_service_connection_id="connection")
        self.expect("oidc", devops | {"AZURESUBSCRIPTION_SERVICE_CONNECTION_ID": "connection"})

    def test_a_managed_identity_on_each_kind_of_host(self) -> None:
        url, enabled = f"{self.cloud.url}/identity", {"ARM_USE_MSI": "true"}
        self.expect(f"machine {CLIENT}", enabled, msi_endpoint=url, client_id=CLIENT)
        shell = enabled | {"MSI_ENDPOINT": url}
        self.expect("shell", shell, BOTH)
        self.refuses("cannot choose a managed identity", shell, client_id=CLIENT)
        self.expect(f"ml {CLIENT}", shell | {"MSI_SECRET": HOST_SECRET}, BOTH, client_id=CLIENT)
        hosted = enabled | {"IDENTITY_ENDPOINT": url}
        fabric = {"IDENTITY_HEADER": HOST_SECRET, "IDENTITY_SERVER_THUMBPRINT": "ab"}
        self.expect("fabric", hosted | fabric, BOTH)
        self.refuses("did not name a key in", hosted | {"IMDS_ENDPOINT": url})

    def test_the_cli_gives_the_subscription_for_the_lookup_of_a_key(self) -> None:
        self.expect("cli", self.cli(), BOTH, **LOOKUP)
        (self.files / "calls").unlink()
        # Before version 2.54, the CLI gives only a local time.
        old = self.cli(expiresOn="2099-01-01 00:00:00.000000")
        self.expect("cli", old, tenant_id=TENANT, subscription_id=SUBSCRIPTION)
        self.assertIn(f"--subscription {SUBSCRIPTION}", (self.files / "calls").read_text())
        self.refuses("Please log in", self.cli("raise SystemExit('Please log in')"))
        self.refuses("is not on PATH", {"ARM_USE_CLI": "true", "PATH": str(self.files / "none")})

    def test_a_login_that_never_answers_is_given_up(self) -> None:
        stuck = self.cli("import time; time.sleep(3600)")
        self.refuses("did not answer within 1s", stuck, timeout_seconds=1)
        ended: list[bool] = []
        self.addCleanup(ended.append, True)
        self.cloud.intercept = lambda _: Response(str(eventually(lambda: bool(ended), TIMEOUT)))
        self.refuses("timed out after 1s", SECRET, timeout_seconds=1)

    def test_an_interrupt_ends_the_wait_for_the_cli_and_the_cli_too(self) -> None:
        script = "import os, time; print(os.getpid(), file=open('pid', 'w'), flush=True)"
        ours = self.folder().setting(**self.cli(f"{script}; time.sleep(3600)"))
        running = ours.setting(ARM_TIMEOUT_SECONDS="3600").start("init")
        pid = ours.folder / "pid"
        self.assertTrue(eventually(lambda: pid.exists() and bool(pid.read_text()), TIMEOUT))
        running.interrupt()
        self.assertNotEqual(running.process.wait(TIMEOUT), 0)
        command = Path("/proc", pid.read_text().strip(), "cwd")
        self.assertTrue(eventually(lambda: not command.exists(), TIMEOUT))

    def test_the_key_is_looked_up_in_every_cloud(self) -> None:
        variables = SECRET | {"ARM_SUBSCRIPTION_ID": SUBSCRIPTION}
        for name, (login, manager, _, suffix) in CLOUDS.items():
            is_custom = name == "custom"
            place = {"metadata_host": manager} if is_custom else {"environment": name}
            # OpenTofu asks the public cloud about an authority that it does not know.
            for engine in (TRUEUP,) if is_custom else BOTH:
                self.expect("secret", variables, (engine,), **LOOKUP, **place)
                hosts = {it.host for it in self.cloud.requests}
                self.assertEqual(hosts, {login, manager, f"{ACCOUNT}.blob.{suffix}"})
        self.expect("secret", variables, **LOOKUP, lookup_blob_endpoint=True)
        self.assertEqual({it.host for it in self.blob_requests()}, {ZONE_HOST})
        self.refuses("could not be found", variables, **LOOKUP | {"resource_group_name": "other"})
        self.refuses('"subscription_id" is required', SECRET, **LOOKUP)

    def test_a_long_run_renews_its_token_from_a_file_that_has_changed(self) -> None:
        self.cloud.lifetime = 0
        ours = self.folder(oidc_token_file_path=self.file("token", ID_TOKEN))
        ours = ours.setting(**OIDC)
        ours.ok("init")
        with ours.held_at_gate():
            self.cloud.id_tokens.add("planted-later-token")
            Path(self.file("next", "planted-later-token")).replace(self.files / "token")
        logins = [it for it in self.cloud.requests if it.path.endswith("/token")]
        assertions = [it.form["client_assertion"] for it in logins]
        self.assertEqual((assertions[0], assertions[-1]), (ID_TOKEN, "planted-later-token"))

    def test_a_token_is_kept_and_a_busy_issuer_is_tried_again(self) -> None:
        ours = self.folder().setting(**SECRET)
        ours.ok("init")
        self.cloud.requests.clear()
        self.cloud.intercept = lambda _: (
            Response(status=503) if len(self.cloud.requests) < 2 else None
        )
        ours.ok(*APPLY)
        self.assertEqual(sum(it.path.endswith("/token") for it in self.cloud.requests), 2)
