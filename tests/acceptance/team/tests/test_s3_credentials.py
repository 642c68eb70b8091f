"""With the same settings, files and environment, both engines act as the same identity."""

import hashlib
import json
import re
from typing import Any

from werkzeug import Request, Response

from strict_aws import ACCOUNT

from .backends import S3
from .support import TOFU, TRUEUP, Checkout
from .test_s3 import Watched

ROLE = "arn:aws:iam::111111111111:role/"
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
FAR = "2201-01-01T00:00:00Z"

CREDENTIALS = """
[default]
aws_access_key_id = default-key
aws_secret_access_key = s
[named]
aws_access_key_id = named-key
aws_secret_access_key = s
"""

CONFIG = f"""
[profile first]
role_arn = {ROLE}first
source_profile = named
[profile second]
role_arn = {ROLE}second
source_profile = first
[profile program]
credential_process = echo touch your key >&2; cat process.json
[profile signed-on]
sso_session = work
sso_account_id = 111111111111
sso_role_name = admin
[sso-session work]
sso_region = us-east-1
sso_start_url = https://start.test
"""


def signer(request: Request) -> str:
    return "".join(re.findall(r"Credential=([^/]+)/", request.headers.get("Authorization", "")))


def issuer(request: Request) -> Response | None:
    """Issues keys whose id tells who asked, and for what."""
    form = request.form
    if request.path == "/federation/credentials":
        key = f"sso+{request.args['role_name']}"
        keys = {"accessKeyId": key, "secretAccessKey": "s", "sessionToken": "t"}
        return Response(json.dumps({"roleCredentials": keys | {"expiration": 7_000_000_000_000}}))
    if request.path == "/container":
        keys = {"AccessKeyId": "container-key", "SecretAccessKey": "s", "Token": "t"}
        return Response(json.dumps(keys | {"Expiration": FAR}), mimetype="application/json")
    if not (action := form.get("Action", "")).startswith("AssumeRole"):
        return None
    key = f"{signer(request) or form['WebIdentityToken']}+{form['RoleArn'].removeprefix(ROLE)}"
    return Response(
        f"<{action}Response><{action}Result><Credentials><AccessKeyId>{key}</AccessKeyId>"
        f"<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
        f"<Expiration>{FAR}</Expiration></Credentials></{action}Result></{action}Response>"
    )


class AtHome(Watched):
    def home(self, engine: str, **settings: Any) -> Checkout:
        """A folder that is also a home, with every kind of profile."""
        self.relay.intercept = issuer
        checkout = self.joins(engine, init=False, **settings)
        checkout.write(".aws/credentials", CREDENTIALS)
        checkout.write(".aws/config", CONFIG)
        checkout.write("other", CREDENTIALS.replace("-key", "-other").replace("\n", "\r\n"))
        checkout.write("token", "jwt")
        keys = {"Version": 1, "AccessKeyId": "program-key", "SecretAccessKey": "s"}
        checkout.write("process.json", json.dumps(keys))
        cached = f".aws/sso/cache/{hashlib.sha1(b'work').hexdigest()}.json"
        checkout.write(cached, json.dumps({"accessToken": "cached", "expiresAt": FAR}))
        return checkout.setting(
            HOME=str(checkout.folder),
            AWS_CONFIG_FILE="",
            AWS_SHARED_CREDENTIALS_FILE="",
            AWS_ENDPOINT_URL_SSO=self.relay.url,
            AWS_EC2_METADATA_SERVICE_ENDPOINT=self.relay.url,
        )

    def expect_identity(self, checkout: Checkout, expected: str, *flags: str) -> None:
        self.relay.requests.clear()
        checkout.ok("init", *flags)
        of_s3 = (it for it in self.relay.requests if S3.BUCKET in it.path)
        self.assertEqual({signer(it) for it in of_s3}, {expected})


class Credentials(AtHome):
    def test_each_source_has_its_place_in_the_order(self) -> None:
        web = {"role_arn": f"{ROLE}web", "web_identity_token_file": "token"}
        web_variables = {"AWS_ROLE_ARN": f"{ROLE}pod", "AWS_WEB_IDENTITY_TOKEN_FILE": "token"}
        container = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.relay.url}/container"}
        cases: list[tuple[dict[str, Any], dict[str, str], str]] = [
            ({}, {"AWS_PROFILE": "named"}, "fake"),
            ({}, NO_KEYS, "default-key"),
            ({}, NO_KEYS | {"AWS_PROFILE": "named"}, "named-key"),
            ({"profile": "named"}, {}, "named-key"),
            ({"profile": "named", "access_key": "written", "secret_key": "s"}, {}, "written"),
            ({"shared_credentials_files": ["absent", "~/other"]}, NO_KEYS, "default-other"),
            ({"profile": "second"}, {}, "named-key+first+second"),
            ({"profile": "program"}, {}, "program-key"),
            ({"profile": "signed-on", "role_arn": f"{ROLE}old"}, {}, "sso+admin+old"),
            ({"assume_role_with_web_identity": web}, {}, "jwt+web"),
            ({}, NO_KEYS | web_variables, "jwt+pod"),
            ({"shared_credentials_files": ["absent"]}, NO_KEYS | container, "container-key"),
        ]
        for settings, variables, expected in cases:
            for engine in (TOFU, TRUEUP):
                with self.subTest(engine=engine, expected=expected):
                    checkout = self.home(engine, **settings).setting(**variables)
                    self.expect_identity(checkout, expected)

    def test_a_role_is_asked_for_in_the_same_words(self) -> None:
        role = {
            "role_arn": f"{ROLE}deploy",
            "duration": "1h30m",
            "external_id": "outside",
            "session_name": "pipeline",
            "policy": ' {"Version": "2012-10-17"} ',
            "policy_arns": ["arn:aws:iam::aws:policy/ReadOnlyAccess"],
            "tags": {"team": "a b"},
            "transitive_tag_keys": ["team"],
        }
        asked = []
        for engine in (TOFU, TRUEUP):
            self.relay.requests.clear()
            self.home(engine, assume_role=role, sts_region="eu-west-1").ok("init")
            self.assertIn("/eu-west-1/sts/", self.relay.requests[0].headers["Authorization"])
            asked.append(self.relay.requests[0].form.to_dict())
        self.assertEqual(asked[0], asked[1])
        self.assertEqual(asked[1]["DurationSeconds"], "5400")

    def test_a_broken_profile_never_falls_back_on_another_identity(self) -> None:
        for profile, broken, words in [
            ("absent", "token", 'no profile "absent"'),
            ("program", "process.json", "credential_process"),
            ("signed-on", f".aws/sso/cache/{hashlib.sha1(b'work').hexdigest()}.json", "sso login"),
            ("first", ".aws/credentials", 'no profile "named"'),
        ]:
            ours = self.home(TRUEUP, profile=profile)
            ours.write(broken, "[hush\n")
            self.assertNotIn("hush", ours.fails("init", saying=(words,)))
        self.assertEqual(self.relay.requests, [])

    def test_a_program_can_speak_to_the_user(self) -> None:
        self.assertIn("touch your key", self.home(TRUEUP, profile="program").ok("init"))

    def test_the_account_must_be_allowed(self) -> None:
        for settings in ({"allowed_account_ids": ["1"]}, {"forbidden_account_ids": [ACCOUNT]}):
            ours = self.joins(TRUEUP, init=False, skip_credentials_validation=True, **settings)
            ours.fails("init", saying=("Wrong AWS account", ACCOUNT))
        self.joins(TRUEUP, allowed_account_ids=["1", ACCOUNT])
