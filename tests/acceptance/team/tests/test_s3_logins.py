"""Profiles, `aws login` and the instance metadata service, beside the other engines."""

import base64
import hashlib
import json
import threading
from pathlib import Path
from typing import Any

from werkzeug import Request, Response

from servers import Authority, Relay

from .support import APPLY, TOFU, TRUEUP, Checkout
from .test_s3_credentials import CONFIG, FAR, NO_KEYS, ROLE, AtHome, issuer
from .test_terraform import TERRAFORM

START = "https://start.test"
SIGN_ON = "sso_account_id = 111111111111\nsso_role_name = admin\n"
KEYS = "aws_access_key_id = own-key\naws_secret_access_key = s\n"
SESSION = "arn:aws:iam::111111111111:user/me"
TOKEN_HEADER = "X-Aws-Ec2-Metadata-Token"


class Profiles(AtHome):
    def having(self, engine: str, profile: str, name: str = "p") -> Checkout:
        checkout = self.home(engine, profile=name)
        checkout.write(".aws/config", f"{CONFIG}[profile {name}]\n{profile}")
        cached = json.dumps({"accessToken": "cached", "expiresAt": FAR})
        checkout.write(f".aws/sso/cache/{hashlib.sha1(START.encode()).hexdigest()}.json", cached)
        return checkout.setting(AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{self.relay.url}/container")

    def test_each_shape_gives_the_identity_that_it_gives_opentofu(self) -> None:
        session, role = f"sso_session = work\n{SIGN_ON}", f"role_arn = {ROLE}r\n"
        repeated = f"sso_start_url = {START}\nsso_region = us-east-1\n"
        inner = f"source_profile = q\n[profile q]\nrole_arn = {ROLE}inner\n"
        for profile, expected in [
            (session + repeated, "sso+admin"),
            (session + role, "sso+admin+r"),
            (session + role + "source_profile = p\n", "sso+admin+r"),
            (session + "credential_process = false\n", "sso+admin"),
            (SIGN_ON + repeated + role, "sso+admin+r"),
            (role + inner + session, "sso+admin+inner+r"),
            (role + inner + KEYS, "own-key+inner+r"),
            (role + KEYS + "source_profile = p\n", "own-key+r"),
            (role + KEYS + "credential_source = Environment\n", "own-key+r"),
            (role + "duration_seconds = soon\n", "container-key+r"),
            (KEYS + "role_arn =\n", "own-key"),
            ('  aws_access_key_id: "own-key"\n  aws_secret_access_key=s # ours\nhuh\n', "own-key"),
        ]:
            for engine in (TOFU, TRUEUP):
                with self.subTest(engine=engine, profile=profile):
                    self.expect_identity(self.having(engine, profile), expected)
        for engine in (TOFU, TRUEUP):
            self.expect_identity(self.having(engine, KEYS, name="zoë (prod)"), "own-key")

    def test_a_profile_that_opentofu_refuses_gives_no_identity(self) -> None:
        for profile, words in [
            (f"sso_session = work\n{SIGN_ON}sso_region = eu-west-1\n", "another `sso_region`"),
            (f"sso_session = absent\n{SIGN_ON}", "[sso-session absent]"),
            (SIGN_ON, "has no `sso_start_url`"),
            ("source_profile = named\n", "no `role_arn`"),
            (f"role_arn = {ROLE}r\nsource_profile = p\nlogin_session = x\n", "aws login"),
        ]:
            self.having(TOFU, profile).fails("init")
            self.relay.requests.clear()
            self.having(TRUEUP, profile).fails("init", saying=(words,))
            self.assertEqual(self.relay.requests, [])

    def test_terraforms_own_settings_are_honoured_and_recorded_for_it(self) -> None:
        portal = self.enterContext(Relay(self.shared.aws.url))
        portal.intercept = issuer
        settings = {
            "profile": "signed-on",
            "endpoints": self.endpoints(self.relay.url) | {"sso": portal.url},
            "assume_role": {"role_arn": f"{ROLE}r", "source_identity": "zoe"},
        }
        for engine in (TERRAFORM, TRUEUP):
            portal.requests.clear()
            checkout = self.home(engine, **settings)
            self.expect_identity(checkout, "sso+admin+r", "-backend-config=max_retries=2")
            self.assertEqual(self.relay.requests[0].form["SourceIdentity"], "zoe")
            self.assertEqual({it.path for it in portal.requests}, {"/federation/credentials"})
        checkout.ok(*APPLY)
        checkout.by(TERRAFORM).expect_no_changes()


class Login(AtHome):
    def logged_in(self, engine: str, expiry: str) -> tuple[Checkout, Path]:
        """A home after `aws login`, and the file in which that has cached its token."""
        checkout = self.home(engine, profile="p")
        checkout.write(".aws/config", f"[profile p]\nlogin_session = {SESSION}\n")
        keys = {"accessKeyId": "login-key", "secretAccessKey": "s", "sessionToken": "t"}
        token = {
            "accessToken": keys | {"accountId": "111111111111", "expiresAt": expiry},
            "tokenType": "aws_sigv4",
            "refreshToken": "first",
            "idToken": "id",
            "clientId": "arn:aws:signin:::devtools/same-device",
            "dpopKey": Authority(checkout.folder).bare_key("client"),
        }
        name = f".aws/login/cache/{hashlib.sha256(SESSION.encode()).hexdigest()}.json"
        checkout.write(name, json.dumps(token))
        return checkout.setting(AWS_ENDPOINT_URL_SIGNIN=self.relay.url), checkout.folder / name

    def test_a_cached_login_is_used(self) -> None:
        for engine in (TERRAFORM, TRUEUP):
            self.expect_identity(self.logged_in(engine, FAR)[0], "login-key")

    def test_an_expired_login_is_renewed_with_a_proof_of_its_key_and_saved(self) -> None:
        def sign_in(request: Request) -> Response | None:
            if request.path != "/v1/token":
                return None
            keys = {"accessKeyId": "renewed", "secretAccessKey": "s", "sessionToken": "t"}
            token = {"accessToken": keys, "tokenType": "aws_sigv4", "refreshToken": "second"}
            return Response(json.dumps(token | {"expiresIn": 900}), mimetype="application/json")

        asked = []
        for engine, other in [(TERRAFORM, TRUEUP), (TRUEUP, TERRAFORM)]:
            checkout, cache = self.logged_in(engine, "2001-01-01T00:00:00Z")
            self.relay.intercept = sign_in
            self.expect_identity(checkout, "renewed")
            request = self.relay.requests[0]
            claims = json.loads(
                base64.urlsafe_b64decode(request.headers["DPoP"].split(".")[1] + "==")
            )
            asked.append((json.loads(request.data), claims["htm"], claims["htu"]))
            self.assertEqual(json.loads(cache.read_text())["refreshToken"], "second")
            self.expect_identity(checkout.by(other), "renewed")
        self.assertEqual(asked[0], asked[1])


class Instance(AtHome):
    def on_instance(
        self, engine: str, token: int | None, needs_token: bool, **more: Any
    ) -> Checkout:
        """`token` is the status that answers a request for a token. With None, none comes."""
        ended = threading.Event()
        self.addCleanup(ended.set)

        def metadata(request: Request) -> Response | None:
            if request.path == "/latest/api/token":
                if token is None:
                    ended.wait()
                return Response("token", token, {f"{TOKEN_HEADER}-Ttl-Seconds": "300"})
            if not request.path.startswith("/latest/"):
                return None
            version = 2 if request.headers.get(TOKEN_HEADER) == "token" else 1
            if needs_token and version == 1:
                return Response(status=401)
            keys = {"AccessKeyId": f"v{version}", "SecretAccessKey": "s", "Token": "t"}
            answer = json.dumps(keys | {"Code": "Success", "Expiration": FAR})
            return Response(answer if request.path.endswith("/builder") else "builder")

        checkout = self.home(engine, shared_credentials_files=["absent"], **more)
        self.relay.intercept = metadata
        return checkout.setting(AWS_EC2_METADATA_DISABLED="false", **NO_KEYS)

    def test_version_1_serves_where_no_token_can_be_had(self) -> None:
        for token, expected in [(200, "v2"), (403, "v1"), (404, "v1"), (None, "v1")]:
            for engine in (TOFU, TRUEUP):
                with self.subTest(engine=engine, token=token):
                    self.expect_identity(self.on_instance(engine, token, False), expected)

    def test_version_1_can_be_switched_off(self) -> None:
        for engine in (TOFU, TRUEUP):
            checkout = self.on_instance(engine, 403, False)
            checkout.setting(AWS_EC2_METADATA_V1_DISABLED="true").fails("init")
            checkout.write(".aws/config", "[default]\nec2_metadata_v1_disabled = true\n")
            checkout.fails("init")
            self.assertEqual({it.method for it in self.relay.requests}, {"PUT"})

    def test_a_token_that_is_needed_and_never_arrives_is_put_down_to_the_hop_limit(self) -> None:
        self.on_instance(TRUEUP, None, True).fails("init", saying=("hop limit",))

    def test_the_setting_goes_before_the_variable(self) -> None:
        for engine in (TOFU, TRUEUP):
            checkout = self.on_instance(engine, 200, True, skip_metadata_api_check=False)
            self.expect_identity(checkout.setting(AWS_EC2_METADATA_DISABLED="true"), "v2")
