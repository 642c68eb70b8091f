"""A `code` asset pins a function's code, but a stub is put back only on request."""

import contextlib
import os
import pty
import subprocess

from harness import zip_bytes

from .support import Project


class Stub(Project):
    def up_at_a_terminal(self, typed: str) -> str:
        outer, inner = pty.openpty()
        self.addCleanup(os.close, outer)
        os.write(outer, typed.encode())
        process = subprocess.Popen(
            [self.lab.engine.binary, "up"],
            cwd=self.folder,
            env={**os.environ, "AWS_ENDPOINT_URL": self.lab.engine.endpoint},
            stdin=inner,
            stdout=inner,
            stderr=inner,
        )
        os.close(inner)
        shown = b""
        # A read fails once the other end of the terminal is closed.
        with process, contextlib.suppress(OSError):
            while more := os.read(outer, 4096):
                shown += more
        self.assertEqual(process.returncode, 0, shown.decode())
        return shown.decode()

    def test_a_stub_is_restored_only_by_an_answer(self) -> None:
        lab, application = self.lab, zip_bytes("application" * 1000)
        function = f"""
            const index = new pulumi.asset.StringAsset("// stub");
            new aws.lambda.Function("worker", {{
                name: "worker", role: "{lab.use_outside_role()}", handler: "index.handler",
                runtime: "nodejs20.x", code: new pulumi.asset.AssetArchive({{"index.js": index}}),
            }});
        """
        self.program(function, "aws")
        self.up()
        stub = lab.function("worker")["CodeSha256"]
        lab.ship(application, "worker")
        self.assert_says(self.up(), "looks like a stub", "-repair=")
        lab.expect_code(application, "an unattended run", "worker")

        shown = self.up_at_a_terminal("restore\nyes\n")
        self.assert_says(shown, "Restore the declared content", "will be repaired", "1 changed")
        self.assertEqual(lab.function("worker")["CodeSha256"], stub)
