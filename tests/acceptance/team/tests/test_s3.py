"""The s3 backend's layout, locks, digest and connections. Most tests run both engines."""

import base64
import hashlib
import json
import re
import shlex
import threading
from pathlib import Path
from typing import Any

from werkzeug import Request, Response
from werkzeug.serving import make_ssl_devcert

from servers import Relay, Tunnel

from .backends import S3
from .support import APPLY, SIMPLE, TIMEOUT, TOFU, TRUEUP, Checkout, Team
from .test_init import record

DENIED = Response("<Error><Code>AccessDenied</Code><Message>no</Message></Error>", 403)
DIGEST = {"LockID": {"S": f"{S3.BUCKET}/{S3.KEY}-md5"}}


class Watched(Team):
    """A backend with both locks, whose requests pass through `self.relay`."""

    def setUp(self) -> None:
        self.shared = S3(self, table=True)
        self.relay = self.enterContext(Relay(self.shared.aws.url))
        self.shared.settings["endpoints"] = self.endpoints(self.relay.url)

    def endpoints(self, url: str) -> dict[str, str]:
        return dict.fromkeys(self.shared.settings["endpoints"], url)

    def joins(self, engine: str, init: bool = True, **settings: Any) -> Checkout:
        return self.checkout(engine, self.shared.block(**settings), SIMPLE, init=init)


def is_state_write(request: Request) -> bool:
    return request.method == "PUT" and request.path.endswith(S3.KEY)


class Layout(Watched):
    def test_both_engines_record_the_same_settings_and_hash(self) -> None:
        role = {"role_arn": "arn:aws:iam::123456789012:role/r", "tags": {"a": "b"}}
        more = {"assume_role": role, "shared_config_files": ["b", "a"], "max_retries": 2}
        theirs, ours = (record(self.joins(engine, **more)) for engine in (TOFU, TRUEUP))
        self.assertEqual(theirs, ours)

    def test_workspaces_are_found_beyond_the_first_page(self) -> None:
        def two_at_a_time(request: Request) -> None:
            uri = request.environ["RAW_URI"]
            request.environ["RAW_URI"] = uri.replace("max-keys=1000", "max-keys=2")

        self.relay.intercept = two_at_a_time
        for prefix, stored_at in [("a b/c", f"a b/c/w2/{S3.KEY}"), ("", f"w2/{S3.KEY}")]:
            ours = self.joins(TRUEUP, workspace_key_prefix=prefix)
            self.shared.s3.put_object(Bucket=S3.BUCKET, Key=f"{prefix}/other/x".strip("/"))
            for number, engine in enumerate([TRUEUP, TOFU, TRUEUP]):
                ours.by(engine).ok("workspace", "new", f"w{number}")
            self.shared.s3.head_object(Bucket=S3.BUCKET, Key=stored_at)
            ours.ok("workspace", "delete", "w1")
            for engine in (TRUEUP, TOFU):
                self.relay.requests.clear()
                listed = ours.by(engine).ok("workspace", "list").split()
                self.assertEqual(listed, ["default", "w0", "*", "w2"])
                self.assertTrue(any("continuation-token" in it.args for it in self.relay.requests))

    def test_a_missing_bucket_or_a_refusal_is_not_an_empty_state(self) -> None:
        ours = self.joins(TRUEUP)
        ours.ok(*APPLY)
        self.relay.intercept = lambda it: DENIED if it.path.endswith(S3.KEY) else None
        ours.fails("plan", saying=(f"Allow s3:GetObject on s3://{S3.BUCKET}/{S3.KEY}",))
        self.relay.intercept = lambda _: None
        self.shared.s3.delete_object(Bucket=S3.BUCKET, Key=S3.KEY)
        self.shared.s3.delete_bucket(Bucket=S3.BUCKET)
        ours.fails("plan", "-lock=false", saying=("NoSuchBucket",))

    def test_workspaces_need_no_listing(self) -> None:
        teammate = self.joins(TOFU)
        teammate.ok("workspace", "new", "prod")
        teammate.ok(*APPLY, "-var=word=prod")
        self.relay.intercept = lambda it: DENIED if "list-type" in it.args else None
        for number, engine in enumerate((TOFU, TRUEUP)):
            checkout = self.joins(engine)
            checkout.ok(*APPLY)
            checkout.ok("workspace", "select", "default")
            self.assertIn("* default", checkout.ok("workspace", "list"))
            checkout.fails("workspace", "select", "absent", saying=("doesn't exist",))
            checkout.setting(TF_WORKSPACE="prod").ok("init")
            checkout.ok("workspace", "select", "-or-create", f"w{number}")
            checkout.ok("workspace", "select", "-or-create", "prod")
            self.assertEqual(checkout.word(), "prod")

        # OpenTofu's `init` would switch to the default workspace here.
        checkout.ok("init")
        self.assertRegex(checkout.ok("workspace", "list"), r"(?s)may not list.*\* prod")
        checkout.ok("workspace", "delete", "w0")
        checkout.write("main.tf", SIMPLE)
        self.assertIn("sees only default and prod", checkout.ok("init", "-force-copy"))
        self.assertEqual(checkout.word(), "prod")

    def test_a_store_may_refuse_conditions_with_400(self) -> None:
        def refuse(request: Request) -> Response | None:
            # A lock file cannot be taken without its condition, by either engine.
            is_creation = "If-None-Match" in request.headers and request.path.endswith(".tflock")
            if is_creation or not {"If-Match", "If-None-Match"} & set(request.headers.keys()):
                return None
            return Response("<Error><Code>InvalidArgument</Code></Error>", 400)

        self.relay.intercept = refuse
        ours = self.joins(TRUEUP)
        for number, engine in enumerate([TRUEUP, TOFU, TRUEUP]):
            ours.by(engine).ok(*APPLY, f"-var=word={number}")
            self.assertEqual(self.shared.state()["outputs"]["word"]["value"], str(number))
        self.joins(TOFU).expect_no_changes("-var=word=2")

    def test_both_engines_write_with_the_same_headers(self) -> None:
        def asked(request: Request) -> tuple[str, frozenset[tuple[str, str]]]:
            names = ("x-amz-server-side", "x-amz-acl", "x-amz-tagging", "content-type")
            headers = ((name.lower(), value) for name, value in request.headers)
            # The journal's pieces must have the headers of the state.
            path = request.path.partition(".journal/")[0]
            return path, frozenset(it for it in headers if it[0].startswith(names))

        own_key = base64.b64encode(bytes(range(32))).decode()
        for settings, sent in [
            ({"encrypt": True, "acl": "private", "state_tags": {"a": "b/c"}}, "AES256"),
            ({"encrypt": True, "kms_key_id": "alias/a", "lock_tags": {"d": "e"}}, "alias/a"),
            ({"encrypt": True, "sse_customer_key": own_key}, own_key),
            ({"kms_key_id": "alias/unused", "skip_s3_checksum": True}, "application/json"),
        ]:
            ours, writes = self.joins(TRUEUP, **settings), []
            for number, engine in enumerate([TRUEUP, TOFU]):
                self.relay.requests.clear()
                ours.by(engine).ok(*APPLY, f"-var=word={number}")
                writes.append({asked(it) for it in self.relay.requests if it.method == "PUT"})
            self.assertEqual(writes[0], writes[1])
            self.assertIn(sent, str(writes[0]))


class Locks(Watched):
    def test_each_engine_frees_the_locks_of_the_other(self) -> None:
        ours = self.joins(TRUEUP).setting(USER="r&d <one>")
        for holder, other in [(ours, ours.by(TOFU)), (ours.by(TOFU), ours)]:
            with holder.held_at_gate("-replace=terraform_data.gate[0]", code=None) as running:
                running.kill()
            lock = re.findall(r"ID: (\S+)", other.fails("plan", saying=("Lock Info",)))[-1]
            other.fails("force-unlock", "-force", "another-id")
            other.ok("force-unlock", "-force", lock)
            holder.ok("plan")

    def test_an_engine_with_one_lock_keeps_out_an_engine_with_both(self) -> None:
        ours = self.joins(TRUEUP)
        with self.joins(TOFU, use_lockfile=False).held_at_gate():
            ours.fails("plan", saying=("Error acquiring the state lock",))
        ours.ok("plan")


class Digest(Watched):
    def digest(self) -> str:
        item = self.shared.dynamodb.get_item(TableName=S3.TABLE, Key=DIGEST)["Item"]
        return str(item["Digest"]["S"])

    def test_a_mismatch_is_refused_and_its_hint_mends_it(self) -> None:
        ours = self.joins(TRUEUP)
        ours.ok(*APPLY)
        self.assertEqual(self.digest(), hashlib.md5(self.shared.stored()).hexdigest())
        self.shared.s3.put_object(Bucket=S3.BUCKET, Key=S3.KEY, Body=self.shared.stored() + b"\n")
        said = ours.fails("plan", saying=("does not match its digest", self.digest()))
        command = shlex.split(re.findall(r"aws dynamodb delete-item .*'", said)[0])
        self.assertEqual(command[4], S3.TABLE)
        self.shared.dynamodb.delete_item(TableName=S3.TABLE, Key=json.loads(command[6]))
        ours.expect_no_changes()

    def test_a_kill_between_object_and_digest_leaves_a_state_that_both_read(self) -> None:
        ours, landed, killed = self.joins(TRUEUP), threading.Event(), threading.Event()
        ours.ok(*APPLY)

        def stall_after_the_write(request: Request) -> Response | None:
            if not is_state_write(request) or b"second" not in request.get_data():
                return None
            answer = self.relay.serve(request)
            landed.set()
            killed.wait(TIMEOUT)
            return answer

        self.relay.intercept = stall_after_the_write
        running = ours.start(*APPLY, "-var=word=second")
        self.assertTrue(landed.wait(TIMEOUT), running.output)
        running.kill()
        killed.set()
        for engine in (TOFU, TRUEUP):
            self.assertIn("second", self.joins(engine).ok("state", "pull"))


class Connections(Watched):
    def test_a_private_certificate_is_trusted_only_when_the_settings_say_so(self) -> None:
        folder = self.checkout(TRUEUP, init=False).folder
        certificate, key = make_ssl_devcert(str(Path(folder, "store")), host="store.test")
        secured = self.enterContext(Relay(self.shared.aws.url, tls=(certificate, key)))
        proxy = self.enterContext(Tunnel(secured.port))
        behind_proxy = {
            "endpoints": self.endpoints("https://store.test"),
            "https_proxy": proxy.url.replace("://", "://user:hush@"),
        }
        said = self.joins(TRUEUP, init=False, **behind_proxy).fails("init")
        self.assertIn("custom_ca_bundle", said)
        self.assertNotIn("hush", said)
        self.assertEqual(secured.requests, [])
        self.joins(TRUEUP, **behind_proxy, custom_ca_bundle=certificate).ok(*APPLY)
        self.assertRegex(proxy.heads[-1], r"^CONNECT store.test:443 (?s:.*)Basic dXNlcjpodXNo")

        misnamed = {"endpoints": self.endpoints(secured.url), "custom_ca_bundle": certificate}
        self.joins(TRUEUP, init=False, **misnamed).fails("init", saying=("certificate",))
        self.joins(TRUEUP, **misnamed, insecure=True).expect_no_changes()

    def test_endpoints_come_from_old_settings_and_the_environment(self) -> None:
        url = self.relay.url
        old = {"endpoint": url, "dynamodb_endpoint": url, "sts_endpoint": url}
        services = ("S3", "DYNAMODB", "STS")
        for settings, variables in [
            (old | {"use_path_style": None, "force_path_style": True}, {}),
            ({}, {f"AWS_{it}_ENDPOINT": url for it in services}),
            ({}, {f"AWS_ENDPOINT_URL_{it}": url for it in services}),
            ({}, {"AWS_ENDPOINT_URL": url}),
        ]:
            ours = self.joins(TRUEUP, init=False, endpoints=None, **settings).setting(**variables)
            ours.ok("init")
            ours.ok(*APPLY)
            ours.by(TOFU).expect_no_changes()
