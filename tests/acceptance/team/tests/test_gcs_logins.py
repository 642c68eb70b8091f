"""The logins of the `gcs` backend, on a mock of Google's services. OpenTofu makes each one too."""

import json
import os
import time
from pathlib import Path
from typing import Any

from werkzeug import Request, Response

from harness.lab import eventually
from servers.google_cloud import refusal

from .google import OnGoogle
from .support import APPLY, SIMPLE, TOFU, TRUEUP, Checkout

GCLOUD_FILE = ".config/gcloud/application_default_credentials.json"
JWT = "urn:ietf:params:oauth:token-type:jwt"
PROGRAMS = {"GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES": "1"}


def impersonation_url(account: str, host: str = "iamcredentials.googleapis.com") -> str:
    return f"https://{host}/v1/projects/-/serviceAccounts/{account}:generateAccessToken"


def federation(source: dict[str, Any], **more: str) -> dict[str, Any]:
    pool = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p"
    return {
        "type": "external_account",
        "audience": f"{pool}/providers/ci",
        "subject_token_type": JWT,
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": source,
        **more,
    }


class GoogleLogins(OnGoogle):
    def joins(self, engine: str, variables: dict[str, str], **settings: Any) -> Checkout:
        checkout = self.checkout(engine, self.shared.block(**settings), SIMPLE, init=False)
        return checkout.setting(**self.environment, **variables)

    def expect(
        self, who: str, variables: dict[str, str], project: str | None = None, **settings: Any
    ) -> None:
        """Both engines reach the bucket as `who`, and bill the same project."""
        for engine in (TOFU, TRUEUP):
            self.google.callers.clear()
            self.assertNotIn("planted", self.joins(engine, variables, **settings).ok("init"))
            self.assertEqual(set(self.google.callers), {(who, project)}, engine)

    def refused(self, saying: tuple[str, ...], variables: dict[str, str], **settings: Any) -> None:
        said = self.joins(TRUEUP, variables, **settings).fails("init", saying=saying)
        self.assertNotIn("planted", said)

    def default(self, content: Any) -> dict[str, str]:
        return {"GOOGLE_APPLICATION_CREDENTIALS": self.file("default.json", content)}

    def key(self, account: str) -> dict[str, str]:
        names = {"project_id": "p", "private_key_id": "1", "client_email": account}
        return {"type": "service_account", "private_key": self.logins.private_key, **names}

    def program(self, body: str, **more: Any) -> dict[str, Any]:
        path = self.file("program", f"#!/bin/sh\n{body}\n")
        Path(path).chmod(0o755)
        return {"executable": {"command": f"{path} planted-argument", **more}}

    def test_each_source_yields_to_those_before_it(self) -> None:
        variables = {"GCE_METADATA_HOST": f"127.0.0.1:{self.metadata.port}"}
        self.expect("machine", variables)
        self.file(GCLOUD_FILE, self.user(quota_project_id="billed"))
        self.expect("user", variables, "billed")
        variables |= self.default(self.key("default@x"))
        self.expect("default@x", variables)
        variables["GOOGLE_CREDENTIALS"] = json.dumps(self.key("provider@x"))
        self.expect("provider@x", variables)
        variables["GOOGLE_BACKEND_CREDENTIALS"] = self.file("b.json", self.key("backend@x"))
        self.expect("backend@x", variables)
        self.file("written.json", self.key("written@x"))
        self.expect("written@x", variables, credentials="~/written.json")
        variables["GOOGLE_OAUTH_ACCESS_TOKEN"] = self.logins.issue("variable")
        self.expect("variable", variables, credentials="~/written.json")
        variables["GOOGLE_CLOUD_QUOTA_PROJECT"] = "other"
        self.expect("token", variables, "other", access_token=self.logins.issue("token"))

    def test_impersonation(self) -> None:
        self.expect(
            "token > a@x > b@x > c@x",
            {"GOOGLE_IMPERSONATE_SERVICE_ACCOUNT": "unused@x"},
            access_token=self.logins.issue("token"),
            impersonate_service_account="c@x",
            impersonate_service_account_delegates=["a@x", "b@x"],
        )
        variables = self.default(self.user(quota_project_id="billed"))
        variables["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"] = "provider@x"
        self.expect("user > provider@x", variables)
        self.expect("user", variables, "billed", impersonate_service_account="")
        variables["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT"] = "backend@x"
        self.expect("user > backend@x", variables)
        stored = {
            "type": "impersonated_service_account",
            "source_credentials": self.user(),
            "delegates": ["projects/-/serviceAccounts/a@x"],
            "service_account_impersonation_url": impersonation_url("b@x"),
        }
        self.expect("user > a@x > b@x", self.default(stored))

    def test_federation_from_a_file_or_a_url(self) -> None:
        subject, in_json = self.logins.subject_token, {"type": "json"}
        in_json["subject_token_field_name"] = "value"
        self.expect("ci", self.default(federation({"file": self.file("jwt", f"{subject}\n")})))
        file = {"file": self.file("jwt.json", {"value": subject}), "format": in_json}
        url = {
            "url": f"{self.metadata.url}/subject?audience=a",
            "headers": {"Authorization": "Bearer planted-runner-token"},
            "format": in_json,
        }
        private = impersonation_url("a@x", "iamcredentials-private.googleapis.com")
        usual = impersonation_url("a@x")
        for source, address in [(file, usual), (file, private), (url, usual)]:
            account = federation(source, service_account_impersonation_url=address)
            self.expect("ci > a@x", self.default(account))

    def test_federation_from_aws_and_for_a_workforce(self) -> None:
        check = "https://sts.{region}.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15"
        source = {"environment_id": "aws1", "regional_cred_verification_url": check}
        kind = "urn:ietf:params:aws:token-type:aws4_request"
        self.expect("aws", self.default(federation(source, subject_token_type=kind)))
        person = self.user(
            type="external_account_authorized_user",
            audience="//iam.googleapis.com/locations/global/workforcePools/p/providers/staff",
            token_url="https://sts.googleapis.com/v1/oauthtoken",
        )
        self.expect("user", self.default(person))

    def test_federation_from_a_program(self) -> None:
        answer = {"version": 1, "success": True, "token_type": JWT}
        answer |= {"id_token": self.logins.subject_token, "expiration_time": 1 << 40}
        seen, kept = self.files / "seen", self.files / "kept"
        body = f"env | grep GOOGLE_EXTERNAL | sort >> {seen}; echo '{json.dumps(answer)}'"
        source = self.program(body, timeout_millis=20000, output_file=str(kept))
        url = impersonation_url("a@x")
        variables = self.default(federation(source, service_account_impersonation_url=url))
        self.refused(("ALLOW_EXECUTABLES is 1",), variables)
        self.expect("ci > a@x", variables | PROGRAMS)
        given = seen.read_text().splitlines()
        self.assertEqual((len(set(given)), given[:6]), (6, given[-6:]))
        seen.unlink()
        kept.write_text(json.dumps(answer))
        self.expect("ci > a@x", variables | PROGRAMS)
        self.assertFalse(seen.exists())

    def test_a_program_that_hangs_is_stopped(self) -> None:
        pid = self.files / "pid"
        source = self.program(f"echo $$ > {pid}; exec sleep 600", timeout_millis=2000)
        self.refused(("it ran for 2s",), self.default(federation(source)) | PROGRAMS)
        status = Path(f"/proc/{int(pid.read_text())}/cmdline")
        self.assertTrue(eventually(lambda: not os.path.exists(status) or not status.read_text(), 9))

    def test_a_failed_login_names_its_cause_and_no_secret(self) -> None:
        self.refused(("No Google Cloud credentials", "application-default login"), {})
        self.refused(("401", "Invalid Credentials", "new access token"), {}, access_token="planted")
        self.refused(("not one line",), {}, access_token="planted\nb")
        self.refused(("neither JSON nor the path",), {"GOOGLE_CREDENTIALS": "{planted"})
        variable = "GOOGLE_APPLICATION_CREDENTIALS"
        self.refused((variable, "No such file"), {variable: '{"private_key": "planted"}'})
        forbidden = {"impersonate_service_account": "forbidden@x"}
        words = ("as forbidden@x", "getAccessToken' denied", "serviceAccountTokenCreator")
        self.refused(words, self.default(self.user()), **forbidden)
        for content, words in [
            (self.user(refresh_token="planted"), ("invalid_grant: It has expired", "login` again")),
            (self.key("a@x") | {"private_key": "planted"}, ("private key",)),
            (self.key("a@x") | {"universe_domain": "u.test"}, ('"u.test"', "universe_domain")),
            ({"type": "authorized_user"}, ("missing field",)),
            ({"type": "gdch_service_account"}, ("does not support the type",)),
            (federation({"certificate": {}}), ("does not support", "X.509")),
            (federation({"file": "absent"}), ("absent cannot be read",)),
            (federation({"file": self.file("jwt", "planted")}), ("sts.google", "invalid_grant")),
            (federation({"url": f"{self.metadata.url}/subject?key=planted"}), ("answered 403",)),
            (federation(self.program("echo planted; exit 3")), ("exit status: 3",)),
        ]:
            self.refused(words, self.default(content) | PROGRAMS)

    def test_the_metadata_server_needs_no_certificates_to_be_missed(self) -> None:
        ours = self.joins(TRUEUP, {}).setting(SSL_CERT_FILE=self.file("empty.crt", ""))
        self.assertNotIn("bug", ours.fails("init", saying=("metadata server",)))

    def test_an_untrusted_login_service_names_the_variables_that_would_trust_it(self) -> None:
        ours = self.joins(TRUEUP, self.default(self.user()))
        ours = ours.setting(SSL_CERT_FILE=str(self.files / "stranger.crt"))
        ours.fails("init", saying=("UnknownIssuer", "SSL_CERT_DIR"))
        ours.setting(SSL_CERT_DIR=str(self.files)).ok("init")

    def test_a_metadata_server_that_never_answers_is_given_up(self) -> None:
        self.metadata.intercept = lambda _: time.sleep(60)
        variables = {"GCE_METADATA_HOST": f"127.0.0.1:{self.metadata.port}"}
        self.refused(("No Google Cloud credentials", "no token arrived"), variables)

    def test_a_run_outlives_its_tokens(self) -> None:
        ours = self.joins(TRUEUP, self.default(self.user()), impersonate_service_account="a@x")
        ours.ok("init")
        outages = [refusal(503, "Later.")]

        def fail_once(request: Request) -> Response | None:
            return outages.pop() if outages and request.path == "/token" else None

        with ours.held_at_gate("-var=word=renewed"):
            self.logins.grants.clear()
            self.google.intercept = fail_once
        self.assertEqual((outages, ours.word()), ([], "renewed"))

    def test_a_token_is_renewed_before_it_expires(self) -> None:
        ours = self.joins(TRUEUP, self.default(self.user()))
        ours.ok("init")
        # The library renews a token four minutes before its end.
        self.logins.lifetime = 241
        with ours.held_at_gate():
            known = set(self.logins.grants)
            self.assertTrue(eventually(lambda: len(self.logins.grants) > len(known) + 1, 60))
            self.google.requests.clear()
        used = {it.headers.get("Authorization", "")[7:] for it in self.google.requests}
        self.assertTrue(used - known - {""})
        self.assertEqual(ours.word(), "one")
        ours.ok(*APPLY)
