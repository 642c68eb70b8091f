"""None of the user's cloud settings gets into the isolated environment."""

import os
import socket
import sys
import unittest
import urllib.error
import urllib.request
from pathlib import Path
from unittest import mock

from devtools.isolation import isolated
from devtools.tools import Tools

TOOLS = Tools(Path("/tools"))
PRIVATE = dict.fromkeys(
    (
        *("AWS_PROFILE", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL_IAM", "AWS_CONFIG_FILE"),
        *("AWS_CONTAINER_CREDENTIALS_FULL_URI", "KUBECONFIG", "KUBERNETES_SERVICE_HOST"),
        *("TF_CLI_ARGS", "TF_CLI_CONFIG_FILE", "TF_VAR_name", "TF_PLUGIN_CACHE_DIR"),
        *("HTTPS_PROXY", "all_proxy", "NO_PROXY", "HOME", "XDG_CONFIG_HOME", "TRUEUP_CACHE_DIR"),
        *("GCE_METADATA_HOST", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_OAUTH_ACCESS_TOKEN"),
        *("CARGO_REGISTRY_TOKEN", "SOME_FUTURE_CLOUD_TOKEN"),
    ),
    "/private",
)


class Isolation(unittest.TestCase):
    def test_settings_are_hidden_and_then_restored(self) -> None:
        rust = {"CARGO_HOME": "/cargo", "RUSTUP_HOME": "/rustup", "CARGO_TARGET_DIR": "/target"}
        with mock.patch.dict(os.environ, PRIVATE | rust, clear=True):
            with isolated(TOOLS) as scratch:
                self.assertEqual([k for k, v in os.environ.items() if v == "/private"], [])
                self.assertLessEqual(rust.items(), os.environ.items())
                self.assertRegex(os.environ["GCE_METADATA_HOST"], r"^127\.0\.0\.1:\d+$")
                self.assertEqual(list(Path.home().iterdir()), [])
                self.assertTrue(Path(os.environ["TRUEUP_CACHE_DIR"]).is_relative_to(scratch))
            self.assertEqual(dict(os.environ), PRIVATE | rust)
            self.assertFalse(scratch.exists())

    @unittest.skipUnless(sys.platform == "linux", "macOS has only one loopback address")
    def test_a_request_to_another_host_never_arrives(self) -> None:
        # A second loopback address of our own stands in for the outside world.
        with socket.create_server(("127.0.0.2", 0)) as outside, isolated(TOOLS):
            outside.setblocking(False)
            for scheme in ("http", "https"):
                url = f"{scheme}://127.0.0.2:{outside.getsockname()[1]}"
                with self.assertRaises(urllib.error.URLError):
                    urllib.request.build_opener().open(url, timeout=2)
                with self.assertRaises(BlockingIOError):
                    outside.accept()
